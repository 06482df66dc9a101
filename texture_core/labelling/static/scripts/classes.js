// The list of classes: their keys and counts, and adding, renaming, merging and removing them.

import { $, html, number, redraw, toast } from "./dom.js";
import { change, give } from "./editing.js";
import { focusGrid } from "./grid.js";
import { deliver } from "./outbox.js";
import { pick } from "./picker.js";
import { classes, onUpdate, state, update } from "./state.js";
import { refreshItems } from "./sync.js";
import { show } from "./views.js";

let renaming = null;

export const classNamed = (text) =>
  classes().find(({ name }) => name.toLowerCase() === text.toLowerCase());

export async function pickClass(heading) {
  const choices = (text) => [
    ...classes().map(({ name, colour, key }) => ({ value: name, colour, note: key })),
    ...(text && !classNamed(text) ? [{ value: text, note: "new class", isNew: true }] : []),
  ];
  const name = await pick(heading, choices);
  if (name) give(name);
}

async function rename(old, text) {
  const other = classNamed(text);
  const merge = Boolean(other) && other.name !== old;
  const name = merge ? other.name : text;
  if (name === old || (merge && !confirm(`Merge "${old}" into "${name}"?`))) return;
  if (name) change(`renamed ${old} to ${name}`, { action: "rename_class", old, new: name, merge });
  else change(`removed ${old}`, { action: "remove_class", name: old });
  await deliver();
  if (state.view.of === old && !classNamed(old)) show(state.view.name, name);
  else await refreshItems().catch(() => {}); // the next poll shows the cause
}

function editor(name) {
  const finish = (isKept) => {
    if (renaming !== name) return;
    renaming = null;
    if (isKept) rename(name, input.value.trim());
    update();
  };
  const input = html("input", {
    type: "text",
    value: name,
    maxlength: 200,
    "aria-label": `New name for ${name}`,
    onblur: () => setTimeout(finish, 0, true),
    onkeydown: (event) => {
      if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
      event.preventDefault();
      finish(event.key === "Enter");
    },
  });
  return html("li", {}, input);
}

function startRenaming(name) {
  renaming = name;
  update();
  $("classes").querySelector("input").select();
}

function row({ name, count, colour, key, unsaved }, most) {
  const onclick = () => (state.selected.size ? give(name) : show("labelled", name));
  return html(
    "li",
    { "--colour": colour, "--share": count / most },
    html(
      "button",
      {
        class: "quiet class",
        "data-focus": `class ${name}`,
        "aria-keyshortcuts": key || null,
        title: name,
        onclick,
      },
      html("kbd", { class: "swatch", "aria-hidden": true }, key),
      html("span", { class: "clipped grow" }, name),
      html("span", { class: "count" }, unsaved ? "unsaved" : number(count)),
    ),
    html(
      "button",
      {
        class: "quiet rename",
        "data-focus": `rename ${name}`,
        "aria-label": `Rename ${name}`,
        title: "Rename. An empty name removes the class.",
        onclick: () => startRenaming(name),
      },
      "✎",
    ),
  );
}

export const addClass = () => $("new-class").elements.name.focus();

$("new-class").addEventListener("submit", (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("name").trim();
  event.target.reset();
  if (!name) return focusGrid();
  if (classNamed(name)) toast(`There is a class ${classNamed(name).name} already.`);
  else change(`added ${name}`, { action: "add_class", name });
});

onUpdate(() => {
  const all = classes();
  const most = Math.max(1, ...all.map(({ count }) => count));
  $("classes-panel").hidden = !state.job.ready;
  redraw($("classes"), renaming ?? all, () =>
    all.length
      ? all.map((one) => (one.name === renaming ? editor(one.name) : row(one, most)))
      : html(
          "li",
          { class: "faint small" },
          "Name the kinds of image that you see. Each gets a number key.",
        ),
  );
});
