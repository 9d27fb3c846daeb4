// The view in which a document is edited: its text, and beside that what saving would do.

import { diffView, newCodeArea } from "./code.js";
import { h, patch } from "./dom.js";
import { openDraft } from "./draft.js";
import * as format from "./format.js";
import { card, empty, name } from "./parts.js";
import { hasViewToken, lockedCard } from "./session.js";

const verdict = (tone, headline, ...more) => h("div.verdict", { class: tone }, h("strong.dot", { class: tone }, headline), more);

const action = (label, onclick, possible = true, style = null) =>
  h("button.button", { class: style, "data-key": label, "aria-disabled": String(!possible), onclick: () => possible && onclick() }, label);

function overtaken(draft, code) {
  const { conflict } = draft;
  const isCurrent = conflict.mine === draft.text; // or merging would drop what was typed since
  const restart = (text) => () => {
    draft.restart(conflict, text);
    code.focus();
  };
  return verdict("blocked", "Someone else has changed this document",
    h("p", "Nothing was written, and your text is as you left it. ",
      conflict.merged === null ? "Their change, below, touches the same lines as yours." : "Their change, below, can be merged with yours."),
    h("div.actions",
      conflict.merged === null
        ? action("Compare mine with theirs", restart(draft.text))
        : action("Merge the two", restart(conflict.merged), isCurrent, "primary"),
      action("Take theirs, drop mine", restart(conflict.text))));
}

function outcome({ version, inForce, replaced, error }) {
  if (replaced) return verdict("blocked", "Saved, and already changed again", h("p", "Reload the page to see what the document holds now."));
  if (inForce) return verdict("good", "Saved and in force", h("p", "Calls now meet version ", h("code", version), "."));
  return verdict("blocked", "Saved, not yet in force",
    h("p", "Waiting for the source to deliver version ", h("code", version), "."),
    error && h("pre.error", error));
}

const faultList = (faults, code) =>
  verdict("failed", `${format.plural(faults.length, "error")}: this cannot be saved`,
    h("ul.faults", faults.map((fault) =>
      h("li", fault.line > 0 && h("button.place", { onclick: () => code.goTo(fault) }, `Line ${fault.line}`), name(fault.message)))));

function standing(draft, code) {
  if (draft.conflict) return overtaken(draft, code);
  if (draft.saved) return outcome(draft.saved);
  if (draft.faults.length > 0) return faultList(draft.faults, code);
  if (draft.problem) {
    return verdict("failed", "That did not work",
      h("p", format.sentence(draft.problem.message), " Your text is as you left it."),
      h("div.actions", action("Check again", () => draft.edit(draft.text, 0))));
  }
  if (!draft.dirty) return verdict("muted", "No changes", h("p", "What you type is checked as you go, and the difference shows here before you save."));
  return draft.review ? verdict("good", "Valid: ready to save") : verdict("muted", "Checking…");
}

export function editor(app) {
  const { source, document: title = "" } = app.params;
  const draft = openDraft(source, title);
  const code = newCodeArea(`Text of ${title}`, (text) => draft.edit(text));
  const review = h("div.review"), buttons = h("div.actions");
  let lastDiff = "";

  const save = () => draft.save().then(app.refresh);
  const discard = () => draft.restart(draft.base, draft.base.text);
  const onkeydown = (e) => {
    if (e.key === "s" && (e.ctrlKey || e.metaKey)) {
      e.preventDefault();
      save();
    }
  };
  // The text area is not made anew for each drawing, which would cost its undo history.
  const element = h("div.editor", { onkeydown },
    card("text", name(title), null, code.element),
    card("review", "Review", buttons, review));

  draft.onchange = () => {
    // The old diff stays until the new one comes, so that the panel does not flicker.
    lastDiff = (draft.conflict ?? draft.saved ?? draft.review)?.diff ?? (draft.dirty ? lastDiff : "");
    code.show(draft.text, draft.faults, draft.saving);
    patch(buttons, action("Discard", discard, draft.dirty && !draft.saving), action("Save", save, draft.canSave, "primary"));
    patch(review, h("div", { "aria-live": "polite" }, standing(draft, code)), lastDiff && diffView(lastDiff));
  };

  return {
    tab: "sources",
    async load() {
      if (app.status.can_edit) await (draft.base ? draft.follow() : draft.open());
    },
    draw() {
      if (!app.status.has_token) return card("locked", "Read-only", null, empty("This dashboard was given no token for editing, so it neither shows nor edits documents."));
      if (hasViewToken(app)) return card("locked", "Read-only", null, empty("Your token may only look. To see or edit documents, sign out and use the token that edits."));
      if (!app.status.can_edit || !draft.base) return lockedCard(app, "Documents hold attribute values, so it takes the token to see them.");
      draft.onchange();
      return element;
    },
    whole: element,
  };
}
