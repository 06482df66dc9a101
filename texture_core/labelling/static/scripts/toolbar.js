// What surrounds the grid: the views' tabs, the filter, and the buttons that suit the selection.

import { call } from "./api.js";
import { $, counted, html, number, redraw, toast, write } from "./dom.js";
import { acceptable, acceptedTogether } from "./editing.js";
import { pick } from "./picker.js";
import { shown, targets } from "./selection.js";
import { classes, current, onUpdate, state } from "./state.js";
import { filter, hasMore, isPaged, show, VIEWS } from "./views.js";

const tabs = () =>
  Object.keys(VIEWS).filter(
    (name) => VIEWS[name].title && (name !== "similar" || state.asked.name === name),
  );
const activeTab = () => VIEWS[state.asked.name]?.tab ?? state.asked.name;

export const turnTab = (step) =>
  show(tabs().at((tabs().indexOf(activeTab()) + step) % tabs().length));

export async function pickFilter() {
  if (!state.job.metadata.length)
    return toast(
      "These images have no metadata. The job's images.pattern or images.tags gives some.",
    );
  const known = call("metadata").catch(({ message }) => toast(message, "bad"));
  const name = await pick("Filter by", () => state.job.metadata.map((value) => ({ value })));
  const values = name && (await known)?.[name];
  if (!values) return;
  // The list holds only the first values, so any other may be typed.
  const value = await pick(`Keep to ${name}`, (text) => [
    ...values.map((one) => ({ value: one })),
    ...(text && !values.includes(text) ? [{ value: text, note: "as typed", isNew: true }] : []),
  ]);
  if (value !== undefined)
    filter({ ...state.where, [name]: [...new Set(state.where[name]).add(value)] });
}

function drawTools() {
  const { asked: view, where, job } = state;
  redraw($("views"), [tabs(), activeTab()], () =>
    tabs().map((name) =>
      html(
        "button",
        {
          "data-focus": name,
          "aria-current": name === activeTab() ? "page" : null,
          onclick: () => show(name),
        },
        VIEWS[name].title,
      ),
    ),
  );
  write($("hint"), VIEWS[view.name]?.hint ?? "");

  const names = [...(view.name === "labelled" ? [""] : []), ...classes().map(({ name }) => name)];
  $("of").hidden = !["predicted", "labelled"].includes(view.name) || !names.length;
  redraw($("of"), names, () =>
    names.map((name) => html("option", { value: name }, name || "Every class")),
  );
  if ($("of").value !== view.of) $("of").value = view.of;

  $("filter").hidden = !job.metadata.length;
  redraw($("filters"), where, () =>
    Object.entries(where).map(([name, values]) => {
      const { [name]: _, ...others } = where;
      const text = `${name}: ${values.join(", ")}`;
      return html(
        "button",
        {
          class: "filter",
          "aria-label": `Remove the filter ${text}`,
          onclick: () => filter(others),
        },
        html("span", { class: "clipped" }, text),
        "×",
      );
    }),
  );
}

function place() {
  const { view, page, job } = state;
  const start = view.starts.at(-1);
  if (!page.items.length) return "";
  if (view.name === "offers") return `${page.items.length} of ${number(page.total)} unlabelled`;
  if (isPaged())
    return `${number(start + 1)} to ${number(start + page.items.length)} of ${number(page.total)}`;
  return page.points
    ? `${shown().length} of ${counted(page.points.length, job.noun)}`
    : counted(page.groups.length, "cluster");
}

function drawActions() {
  const { view, selected, page } = state;
  const isDoubtful = view.name === "doubtful";
  const chosen = targets();
  const some = acceptable(chosen).length;
  const all = selected.size ? 0 : acceptable(acceptedTogether()).length;
  write($("count"), selected.size ? `${number(selected.size)} selected` : place());
  for (const id of ["all", "look", "similar", "pick"]) $(id).hidden = !page.items.length;
  $("clear").hidden = !chosen.some((item) => current(item).label);
  $("confirm").hidden = !isDoubtful || $("clear").hidden;
  $("accept").hidden = !some || all > 0;
  write(
    $("accept").firstChild,
    isDoubtful ? "Take the suggestion" : `Accept ${counted(some, "prediction")}`,
  );
  $("accept-all").hidden = !all;
  write($("accept-all").firstChild, `Accept ${counted(all, "prediction")}`);
  $("back").hidden = view.starts.length < 2 && view.name !== "cluster";
  write($("next").firstChild, hasMore() ? "Next page" : "Next batch");
}

// A list that kept the focus after a click would take the next keys for itself.
let isClicked = false;
for (const type of ["pointerdown", "keydown"])
  $("of").addEventListener(type, () => (isClicked = type !== "keydown"));
$("of").addEventListener("change", () => {
  if (isClicked) $("of").blur();
  show(state.asked.name, $("of").value);
});

onUpdate(() => {
  for (const id of ["views", "tools", "actions"]) $(id).hidden = !state.job.ready;
  drawTools();
  drawActions();
});
