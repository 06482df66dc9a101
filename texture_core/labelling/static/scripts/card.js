// One item's thumbnail and caption.

import { address, request } from "./api.js";
import { $, html, percent, redraw } from "./dom.js";
import { colourOf, current, state } from "./state.js";

/** A label is solid, and a prediction is dashed. */
export function chips(item) {
  const { label, confirmed, prediction, confidence, unsaved } = current(item);
  const chip = (kind, name, note) =>
    html(
      "span",
      { class: `chip ${kind}`, "--colour": colourOf(name) },
      html("span", { class: "clipped" }, name),
      note && html("small", {}, note),
    );
  const isDisputed = state.view.name === "doubtful" && !confirmed && label !== prediction;
  return [
    label &&
      chip(unsaved ? "given unsaved" : "given", label, unsaved ? "unsaved" : confirmed && "✓"),
    prediction &&
      (!label || isDisputed) &&
      chip("guess", label ? `or ${prediction}?` : prediction, confidence && percent(confidence)),
    !label && !prediction && html("span", { class: "chip none" }, unsaved ? "unsaved" : "no label"),
  ].filter(Boolean);
}

function described({ id, label, confirmed, prediction, unsaved }) {
  const guess = prediction && prediction !== label && `looks like ${prediction}`;
  const marks = [confirmed && "confirmed", guess, unsaved && "not saved yet"];
  return [id, label ? `labelled ${label}` : "no label", ...marks].filter(Boolean).join(", ");
}

/** An image element cannot read why it failed, so the first one that does asks again. */
async function explainMissing({ target: image }) {
  image.closest(".card").classList.add("missing");
  if (!$("unseen").hidden) return;
  $("unseen").hidden = false;
  $("unseen").textContent = "Some pictures cannot be shown.";
  await request(image.src).catch(({ message }) => $("unseen").append(` ${message}`));
}

export function newCard(item, index) {
  const reason = ["random", "unfamiliar"].includes(item.reason) && item.reason;
  const image = html("img", {
    alt: "",
    loading: "lazy",
    draggable: "false",
    onerror: explainMissing,
    onload: () => image.closest(".card").classList.remove("missing"),
  });
  return html(
    "div",
    { class: "card", role: "option", title: item.id, "data-index": index },
    html("div", { class: "frame" }, image, reason && html("span", { class: "reason" }, reason)),
    html("div", { class: "chips" }),
  );
}

export function drawCard(card, side) {
  const index = Number(card.dataset.index);
  const item = current(state.page.items[index]);
  const { outline, limits } = state;
  const source = address("thumbnail", {
    id: item.id,
    side,
    outline,
    limits: JSON.stringify(limits),
  });
  const image = card.querySelector("img");
  if (image.getAttribute("src") !== source) image.src = source;
  card.ariaSelected = state.selected.has(item.id);
  card.ariaLabel = described(item);
  card.tabIndex = index === state.cursor ? 0 : -1;
  redraw(card.lastChild, [item, colourOf(item.label), colourOf(item.prediction)], () =>
    chips(item),
  );
}
