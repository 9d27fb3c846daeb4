// Draws a history of passed, blocked and failed calls. Blocked is stacked on passed, so that the
// top edge is what was asked for. Failed calls are among the passed, and lie over them.

import { h } from "./dom.js";
import * as format from "./format.js";

const tickSeconds = [15, 30, 60];

// plot places a history in a square of 100 units.
function plot(history) {
  const start = Date.parse(history.start), end = Date.parse(history.end);
  const span = Math.max(end - start, 60_000);
  const points = history.passed.map((passed, i) => ({
    time: Math.min(start + (i + 1) * history.step * 1000, end),
    passed,
    blocked: history.blocked[i],
    failed: history.failed[i],
  }));
  if (points.length > 0) points.unshift({ ...points[0], time: start });
  const peak = Math.max(0, ...points.map((p) => p.passed + p.blocked), ...history.failed);
  return { points, span, peak, x: (time) => 100 - ((end - time) / span) * 100 };
}

function areas({ points, x }, top) {
  const trace = (value) => points.map((p) => `${x(p.time).toFixed(2)},${(100 - (value(p) / top) * 100).toFixed(2)}`);
  const layer = (tone, low, high) => {
    const edge = trace(high);
    // An edge is drawn only where its layer has calls, or it would hide the one beneath.
    const shown = (i) => i > 0 && points[i][tone] + points[i - 1][tone] > 0;
    return points.some((p) => p[tone] > 0) && [
      h("path.area", { class: tone, d: `M${edge.join("L")}L${trace(low).reverse().join("L")}Z` }),
      h("path.edge", { class: tone, d: edge.map((at, i) => (shown(i) ? "L" : "M") + at).join("") }),
    ];
  };
  return h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    layer("blocked", (p) => p.passed, (p) => p.passed + p.blocked),
    layer("passed", () => 0, (p) => p.passed),
    layer("failed", () => 0, (p) => p.failed));
}

export function sparkline(history) {
  const placed = plot(history);
  return h("svg.sparkline", { "aria-hidden": "true" }, areas(placed, placed.peak));
}

// gridStep returns a round number of which about four reach peak.
function gridStep(peak) {
  const rough = Math.max(peak, 1) / 4, power = 10 ** Math.floor(Math.log10(rough));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= rough);
}

const multiples = (step, most) => Array.from({ length: Math.floor(most / step + 1e-6) + 1 }, (_, i) => i * step);

function axes(step, top, span) {
  const tick = tickSeconds.find((seconds) => span / 1000 / seconds <= 6);
  const label = (seconds) => (seconds === 0 ? "now" : seconds % 60 ? `−${seconds} s` : `−${seconds / 60} min`);
  return [
    multiples(step, top).map((value) => {
      const y = `${100 - (value / top) * 100}%`;
      return [h("line.grid", { x2: "100%", y1: y, y2: y }), h("text.level", { x: -8, y }, format.rate(value))];
    }),
    multiples(tick, span / 1000).map((seconds) =>
      h("text.tick", { class: seconds === 0 && "last", x: `${100 - (seconds * 1e5) / span}%`, y: "100%", dy: 20 }, label(seconds))),
  ];
}

// milestone marks when the rules last changed, so that the effect can be seen beside it.
function milestone({ points, x }, sources) {
  const time = Math.max(...sources.map((s) => Date.parse(s.applied) || 0));
  if (points.length < 3 || time <= points[1].time) return null; // the first rules change nothing
  const at = Math.min(x(time), 100);
  return [
    h("line.milestone", { x1: `${at}%`, x2: `${at}%`, y1: -14, y2: "100%" }),
    h("text.caption", { class: at > 70 && "last", x: `${at}%`, dx: at > 70 ? -6 : 6, y: -6 }, "rules applied"),
  ];
}

// newChart returns a function that draws a history, and reads out the point under the pointer or
// chosen with the arrow keys.
export function newChart(app) {
  let cursor = null; // from 0 to 100
  const point = (at) => {
    cursor = at;
    app.draw();
  };
  const keys = {
    ArrowLeft: (by) => Math.max((cursor ?? 100) - by, 0),
    ArrowRight: (by) => Math.min((cursor ?? 100) + by, 100),
    Escape: () => null,
  };

  return (history) => {
    const placed = plot(history), { points, span, peak, x } = placed;
    const step = gridStep(peak), top = Math.max(Math.ceil(peak / step), 1) * step;
    const distance = (p) => Math.abs(x(p.time) - cursor);
    const chosen = cursor !== null && points.toSorted((a, b) => distance(a) - distance(b))[0];
    const at = chosen && `${x(chosen.time)}%`;

    return h("div.chart",
      h("svg.plot", {
        role: "img",
        tabindex: 0,
        "aria-label": "Calls a second over the last minutes. The arrow keys read out each point.",
        onpointermove: (e) => {
          const box = e.currentTarget.parentNode.querySelector(".reach").getBoundingClientRect();
          point(((e.clientX - box.left) / box.width) * 100);
        },
        onpointerleave: () => point(null),
        onkeydown: (e) => keys[e.key] && point(keys[e.key]((history.step * 1e5) / span)),
      },
      h("rect.reach", { width: "100%", height: "100%" }),
      axes(step, top, span),
      areas(placed, top),
      chosen ? h("line.cursor", { x1: at, x2: at, y2: "100%" }) : milestone(placed, app.status.sources)),
      h("p.readout", { "aria-live": "polite" }, chosen && [
        h("span.muted", format.clock(chosen.time)),
        ["passed", "blocked", "failed"].map((tone) => h("span.dot", { class: tone }, `${format.rate(chosen[tone])} ${tone}`)),
      ]));
  };
}
