// Every command, with its keys. The buttons, the keyboard and the help all come from this table.

import { addClass, pickClass } from "./classes.js";
import { $, counted, html } from "./dom.js";
import { accept, acceptedTogether, clear, confirm, give, undo } from "./editing.js";
import { focusGrid, groupAtCursor, openCluster, resize } from "./grid.js";
import { startRun } from "./run.js";
import { move, select, step, targets, toggle, toggleAll } from "./selection.js";
import { classes, state, update } from "./state.js";
import { pickFilter, turnTab } from "./toolbar.js";
import { close, look, magnify, stepSlice, toggleWide, turnAxis } from "./viewer.js";
import { back, next, show } from "./views.js";

const ARROWS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };
const DIGITS = [..."1234567890"];
const NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  " ": "Space",
  Escape: "Esc",
};

const isLarge = () => $("viewer").open;
const scale = (steps) => (isLarge() ? magnify : resize)(steps);

function giveNumber(key) {
  const chosen = classes().find((one) => one.key === key);
  if (chosen) give(chosen.name);
}

function pickLabel() {
  const count = targets().length;
  if (count) pickClass(`Label ${counted(count, state.job.noun)} as`);
}

// `only` keeps a command to the grid or to the large view, and `repeats` lets its key be held.
const SECTIONS = {
  Select: {
    move: {
      keys: Object.keys(ARROWS),
      text: "Move",
      only: "grid",
      repeats: true,
      run: (key) => move(...ARROWS[key]),
    },
    extend: {
      keys: Object.keys(ARROWS).map((key) => `Shift+${key}`),
      shown: ["Shift+arrows"],
      text: "Select a range",
      only: "grid",
      repeats: true,
      run: (key) => move(...ARROWS[key.at(-1)], true),
    },
    ends: {
      keys: ["Home", "End"],
      text: "Go to the first or last",
      run: (key) => step(key === "End" ? Infinity : -Infinity),
    },
    toggle: {
      keys: ["Space"],
      text: "Select or deselect",
      only: "grid",
      run: () => targets().length && toggle(),
    },
    all: { keys: ["A", "Ctrl+A"], text: "Select all", only: "grid", run: () => toggleAll() },
    group: {
      keys: ["G"],
      text: "Select the cluster's row",
      only: "grid",
      run: () => toggleAll(groupAtCursor()?.items),
    },
    none: {
      keys: ["Esc"],
      text: "Select nothing",
      only: "grid",
      run: () => (select([]), focusGrid()),
    },
  },
  Label: {
    give: {
      keys: DIGITS,
      shown: ["1", "…", "9", "0"],
      text: "Give one of the first ten classes",
      run: giveNumber,
    },
    pick: { keys: ["L"], text: "Give any class, or a new one, by name", run: pickLabel },
    accept: { keys: ["Y"], text: "Accept the prediction", run: () => accept(targets()) },
    acceptAll: {
      keys: ["Shift+Y"],
      text: "Accept all of a batch or page",
      only: "grid",
      run: () => accept(acceptedTogether()),
    },
    confirm: { keys: ["K"], text: "Confirm a doubtful label", run: confirm },
    clear: { keys: ["Delete", "Backspace"], text: "Remove the label", run: clear },
    add: { keys: ["C"], text: "Add classes", only: "grid", run: addClass },
    undo: { keys: ["Z", "Ctrl+Z"], text: "Undo", run: undo },
  },
  Go: {
    next: { keys: ["N"], text: "Next batch or page", run: () => state.loading || next() },
    back: { keys: ["B"], text: "Back a page", run: back },
    tabs: {
      keys: ["[", "]"],
      text: "Previous or next view",
      only: "grid",
      run: (key) => turnTab(key === "]" ? 1 : -1),
    },
    similar: { keys: ["S"], text: "Show similar images", run: () => (close(), show("similar")) },
    open: {
      keys: ["Shift+G"],
      text: "Show the whole cluster",
      only: "grid",
      run: () => openCluster(),
    },
    filter: { keys: ["F"], text: "Filter by metadata", only: "grid", run: pickFilter },
    run: { keys: ["Shift+R"], text: "Run the job", always: true, run: startRun },
    help: { keys: ["?"], text: "Show these keys", always: true, run: () => $("help").showModal() },
  },
  Look: {
    look: { keys: ["Enter"], text: "Open the large view", only: "grid", run: look },
    close: { keys: ["Esc", "Enter"], text: "Close it", only: "large", run: close },
    before: {
      keys: ["←"],
      text: "Previous image",
      only: "large",
      repeats: true,
      run: () => step(-1),
    },
    after: { keys: ["→"], text: "Next image", only: "large", repeats: true, run: () => step(1) },
    slice: {
      keys: ["↑", "↓"],
      text: "A volume's slices",
      only: "large",
      repeats: true,
      run: (key) => stepSlice(-ARROWS[key][1]),
    },
    axis: { keys: ["T"], text: "Slice it along another axis", only: "large", run: turnAxis },
    wide: {
      keys: ["W"],
      text: "An object's or tile's surroundings",
      only: "large",
      run: toggleWide,
    },
    outline: {
      keys: ["O"],
      text: "Show or hide outlines",
      run: () => update({ outline: !state.outline }),
    },
    larger: { keys: ["+", "="], shown: ["+"], text: "Larger", run: () => scale(1) },
    smaller: { keys: ["-"], text: "Smaller", run: () => scale(-1) },
  },
};
const COMMANDS = Object.assign({}, ...Object.values(SECTIONS));

function nameOf({ key, code, shiftKey, ctrlKey, metaKey, altKey }) {
  // Some layouts need Shift for a digit, and some need AltGr or Option for a bracket.
  if ("[]".includes(key) && !metaKey) return key;
  if (altKey) return "";
  const isCommand = ctrlKey || metaKey;
  const isPlainDigit = /^Digit/.test(code) && !shiftKey && !isCommand;
  const name = isPlainDigit
    ? code.at(-1)
    : (NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase()));
  return `${isCommand ? "Ctrl+" : ""}${shiftKey && /^[A-Z←-↓]/.test(name) ? "Shift+" : ""}${name}`;
}

/** Whether the focused control has its own use for the key. */
function isTaken(control, key) {
  if (control.closest("#picker, #help")) return true;
  if (control.matches("select, input:is([type=text], [type=number])")) return key !== "Esc";
  if (control.matches("[type=range], pre")) return key in ARROWS || ["Home", "End"].includes(key);
  return control.matches("button, input") && ["Enter", "Space"].includes(key);
}

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || !event.key) return;
  const key = nameOf(event);
  const place = isLarge() ? "large" : "grid";
  const command = Object.values(COMMANDS).find(
    ({ keys, only = place }) => only === place && keys.includes(key),
  );
  if (!command || isTaken(event.target, key) || !(state.job.ready || command.always)) return;
  event.preventDefault();
  if (command.repeats || !event.repeat) command.run(key);
});

for (const button of document.querySelectorAll("[data-command]")) {
  const { keys, text, run } = COMMANDS[button.dataset.command];
  button.title = `${text} (${keys[0]})`;
  const hint = keys[0].replace("Shift+", "⇧").replace("Delete", "Del");
  if (!button.matches(".bare")) button.append(html("kbd", { "aria-hidden": true }, hint));
  button.addEventListener("click", () => run(keys[0]));
}

// After a click, Space and Enter should act on the images again, and not on that button.
addEventListener(
  "click",
  ({ detail, target }) => {
    if (detail && target.closest("button")) isLarge() ? $("screen").focus() : focusGrid();
  },
  { capture: true },
);

$("keys").append(
  ...Object.entries(SECTIONS).map(([title, commands]) =>
    html(
      "section",
      {},
      html("h3", { class: "heading" }, title),
      html(
        "dl",
        {},
        Object.values(commands).flatMap(({ keys, shown: listed = keys, text }) => [
          html(
            "dt",
            {},
            listed.map((key) => (key === "…" ? key : html("kbd", {}, key))),
          ),
          html("dd", {}, text),
        ]),
      ),
    ),
  ),
);
