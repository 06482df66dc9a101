// Choosing one of many by typing part of its name.

import { $, clamp, html } from "./dom.js";

const MOST = 200;
const [dialog, input] = [$("picker"), $("picker-text")];

let offer = () => [];
let choices = [];
let active = 0;
let settle = () => {};

function choose(value) {
  dialog.close();
  settle(value);
}

function draw() {
  $("choices").replaceChildren(
    ...choices.map(({ value, colour, note }, k) =>
      html(
        "li",
        {
          id: `choice-${k}`,
          role: "option",
          "aria-selected": k === active,
          onclick: () => choose(value),
        },
        colour && html("span", { class: "swatch dot", "--colour": colour }),
        html("span", { class: "clipped grow" }, value || "(blank)"),
        html("span", { class: "faint small" }, note),
      ),
    ),
  );
  input.setAttribute("aria-activedescendant", choices.length ? `choice-${active}` : "");
  $(`choice-${active}`)?.scrollIntoView({ block: "nearest" });
}

function narrow() {
  const text = input.value.trim();
  const rank = ({ value, isNew }) => {
    const [own, typed] = [value.toLowerCase(), text.toLowerCase()];
    return isNew ? 3 : [own === typed, own.startsWith(typed), own.includes(typed)].indexOf(true);
  };
  choices = offer(text)
    .filter((one) => rank(one) >= 0)
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MOST);
  active = 0;
  draw();
}

/** `choicesFor` takes the typed text. The result is the chosen value, or undefined. */
export function pick(heading, choicesFor) {
  $("picker-heading").textContent = heading;
  [offer, input.value] = [choicesFor, ""];
  dialog.showModal();
  narrow();
  return new Promise((resolve) => (settle = resolve));
}

input.addEventListener("input", narrow);
input.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined || event.isComposing || !choices.length) return;
  event.preventDefault();
  active = clamp(active + step, 0, choices.length - 1);
  if (step) draw();
  else choose(choices[active].value);
});
dialog.addEventListener("cancel", () => settle());
