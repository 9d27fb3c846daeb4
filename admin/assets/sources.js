// Where the rules come from, and which version of each document is in force.

import { h } from "./dom.js";
import * as format from "./format.js";
import { newList } from "./list.js";
import { badge, card, editLink, empty, name, when } from "./parts.js";
import { hasViewToken } from "./session.js";

const version = (text) => h("code", text || "none");

const nothing = "No rules have been loaded, so every call is admitted.";

export function sourceSummary(app, { full = false } = {}) {
  const { sources, can_edit: canEdit, time } = app.status;
  if (sources.length === 0) return empty(nothing);
  return h("ul.items", sources.map((s) =>
    h("li.source", { "data-key": s.name },
      h("div.spread",
        h("div",
          h("div.subject",
            h("strong", { title: s.name }, name(full ? s.name : format.fileName(s.name))),
            s.error ? badge("error", "failed") : badge("up to date", "good"),
            s.documents > 1 && badge(format.plural(s.documents, "document"))),
          h("div.muted", "version ", version(s.version), s.applied && [", applied ", when(s.applied, time)])),
        canEdit && s.edit && editLink(s.name, s.edit)),
      full && s.error && h("pre.error", s.error))));
}

export function sources(app) {
  const list = newList(app, "documents");
  const columns = [
    {
      title: "Document", style: "subject",
      cell: (d) => [
        name(d.name), d.error && badge("refused", "failed"), d.notes && badge("approximated", "blocked"),
        d.error && h("pre.error", d.error), d.notes && h("pre.notes.muted", d.notes),
      ],
    },
    { title: "Source", style: "text-wide", cell: (d) => h("span", { title: d.source }, name(format.fileName(d.source))) },
    { title: "Version in force", style: "wide", cell: (d) => version(d.version) },
    {
      title: h("span.unseen", "Actions"), style: "number",
      cell: (d) => (d.editable ? app.status.has_token && !hasViewToken(app) && editLink(d.source, d.name) : h("span.muted", "read-only")),
    },
  ];
  return {
    load: list.load,
    draw: () => h("div.column",
      card("sources", "Sources", null, sourceSummary(app, { full: true })),
      card("documents", "Documents", list.search("Search documents"), list.table(columns, (d) => `${d.source}\n${d.name}`, nothing))),
  };
}
