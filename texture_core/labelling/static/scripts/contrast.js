// Each channel's black and white, in the image's own units, under its histogram.

import { $, html, svg } from "./dom.js";
import { histogram, paint } from "./pixels.js";
import { state, update } from "./state.js";

const BINS = 64;
const hidden = new Set();

let image;
let limits = [];

const isShared = () => state.limits.length === image.channels.length;
const repaint = () =>
  paint(
    $("picture"),
    image,
    limits.map((own, k) => (hidden.has(image.channels[k].name) ? null : own)),
  );

function channel({ name, range }, k) {
  const [min, max] = [Math.min(range[0], ...limits[k]), Math.max(range[1], ...limits[k])];
  const step = image.type === "float32" ? "any" : 1;
  const counts = histogram(image.colour ? image.layers : [image.layers[k]], [min, max], BINS).map(
    Math.log1p,
  );
  const bars = counts.map((count, bin) => `V${1 - count / Math.max(...counts, 1)}H${bin + 1}`);
  const tint =
    image.channels.length > 1 ? `rgb(${image.tints[k].map((share) => 200 * share)})` : null;

  const end = (word, side) => {
    const oninput = ({ target }) => {
      if (Number.isNaN(target.valueAsNumber)) return;
      limits[k][side] = target.valueAsNumber;
      for (const input of inputs)
        if (input !== target) input.value = +limits[k][side].toPrecision(7);
      repaint();
    };
    const shared = {
      step,
      value: +limits[k][side].toPrecision(7),
      "aria-label": `${word} of ${name}`,
      oninput,
    };
    const inputs = [
      html("input", { type: "range", min, max, ...shared }),
      html("input", { type: "number", ...shared }),
    ];
    return html("div", { class: "end" }, html("span", { class: "faint small" }, word), inputs);
  };
  const onchange = () => (hidden.delete(name) || hidden.add(name), repaint());
  return html(
    "div",
    { class: "channel", "--colour": tint ?? "var(--edge)" },
    tint &&
      html(
        "label",
        {},
        html("input", { type: "checkbox", checked: hidden.has(name) ? null : "", onchange }),
        name,
      ),
    svg(
      "svg",
      { viewBox: `0 0 ${BINS} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      svg("path", { d: `M0 1${bars.join("")}V1z` }),
    ),
    end("Black", 0),
    end("White", 1),
  );
}

function setLimits(pairs) {
  limits = structuredClone(pairs);
  $("channels").replaceChildren(...image.channels.map(channel));
  repaint();
}

/** Another slice or a wider field of the same item keeps its contrast. */
export function showPixels(next, isSameItem) {
  const isKept = isSameItem && limits.length === next.channels.length;
  image = next;
  setLimits(isKept ? limits : isShared() ? state.limits : image.channels.map(({ auto }) => auto));
}

const share = () => update({ limits: $("same").checked ? structuredClone(limits) : [] });

$("auto").addEventListener(
  "click",
  () => (setLimits(image.channels.map(({ auto }) => auto)), share()),
);
$("full").addEventListener(
  "click",
  () => (setLimits(image.channels.map(({ range }) => range)), share()),
);
$("contrast").addEventListener("change", share);
