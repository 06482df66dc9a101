// The accuracy so far, its growth with the number of labels, and whether to go on.

import { $, html, number, percent, redraw, svg, write } from "./dom.js";
import { onUpdate, state } from "./state.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [34, 226, 8, 84];

function chart(curve) {
  const floor = Math.min(0.8, Math.floor(10 * Math.min(...curve.map(({ low }) => low))) / 10);
  const [first, last] = [curve[0].labels, curve.at(-1).labels];
  const x = (labels) => LEFT + ((RIGHT - LEFT) * (labels - first)) / (last - first || 1);
  const y = (share) => BOTTOM - ((BOTTOM - TOP) * (share - floor)) / (1 - floor);
  const line = (field) => curve.map((step) => `${x(step.labels)},${y(step[field])}`);
  const words = curve.map((step) => `${percent(step.accuracy)} with ${step.labels} labels`);
  return svg(
    "svg",
    { viewBox: "0 0 232 102", role: "img", "aria-label": words.join(", ") },
    [floor, 1].flatMap((share) => [
      svg("line", { x1: LEFT, x2: RIGHT, y1: y(share), y2: y(share) }),
      svg("text", { x: LEFT - 5, y: y(share) + 3, "text-anchor": "end" }, percent(share)),
    ]),
    svg("polygon", { points: [...line("high"), ...line("low").reverse()].join(" ") }),
    svg("polyline", { points: line("accuracy").join(" ") }),
    curve.map((step, k) =>
      svg(
        "circle",
        { cx: x(step.labels), cy: y(step.accuracy), r: 2.5 },
        svg("title", {}, words[k]),
      ),
    ),
    svg("text", { x: LEFT, y: 98 }, number(first)),
    svg("text", { x: RIGHT, y: 98, "text-anchor": "end" }, `${number(last)} labels`),
  );
}

onUpdate(() => {
  const { curve = [], levelled, message = "Working it out…" } = state.progress ?? {};
  const last = curve.at(-1);
  $("progress").hidden = !state.job.ready;
  redraw(
    $("accuracy"),
    [last],
    () =>
      last && [
        html("b", {}, percent(last.accuracy)),
        html(
          "span",
          { class: "faint small", title: "Its 95% interval" },
          ` ${percent(last.low)} to ${percent(last.high)}`,
        ),
      ],
  );
  redraw($("curve"), curve, () => curve.length > 1 && chart(curve));
  write($("advice"), message);
  $("advice").classList.toggle("levelled", Boolean(levelled));
});
