// The figures above a chart, which are also its legend.

import { h } from "./dom.js";
import * as format from "./format.js";

export const headline = (label, value, note, tone) =>
  h("div.headline", { "data-key": label },
    h("dt", { class: tone }, tone ? h("span.dot", { class: tone }, label) : label),
    h("dd", h("strong", value), h("span.muted", note)));

export function headlines(counts, ...more) {
  const { passed_per_second: passed, blocked_per_second: blocked, failed_per_second: failed } = counts;
  const perSecond = (n) => [format.rate(n), h("small", "/s")];
  const share = (part, whole, of) => (whole > 0 ? `${format.percent(Math.min(part / whole, 1))} of ${of}` : "none");
  const limit = counts.limit !== undefined && h("small", `/ ${format.count(counts.limit)}`);
  return h("dl.headlines",
    headline("Passed", perSecond(passed), `${format.count(counts.passed)} in all`, "passed"),
    headline("Blocked", perSecond(blocked), share(blocked, passed + blocked, "calls"), "blocked"),
    headline("Failed", perSecond(failed), share(failed, passed, "passed"), "failed"),
    headline("In flight", [format.count(counts.in_flight), limit], `${format.count(counts.waiting)} waiting`),
    more);
}
