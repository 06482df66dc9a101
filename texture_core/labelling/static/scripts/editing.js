// The changes that the user can make, and taking them back.

import { counted, toast } from "./dom.js";
import { deliver, send } from "./outbox.js";
import { targets } from "./selection.js";
import { current, onUpdate, state, update } from "./state.js";
import { refreshItems } from "./sync.js";
import { next, present, unsettled } from "./views.js";

const REMEMBERED = 200;

/** This tab's own changes. They outlast a reload, but the pages that they were made on do not. */
const history = JSON.parse(sessionStorage.getItem("history")) ?? [];
const scenes = new Map();

export const lastChange = () => history.at(-1)?.text;

function remember() {
  for (const { key } of history.splice(0, history.length - REMEMBERED)) scenes.delete(key);
  sessionStorage.setItem("history", JSON.stringify(history));
}

export function change(text, ...steps) {
  const key = send({ steps });
  const { view, page, cursor, where } = state;
  history.push({ key, text });
  if (steps[0].ids) scenes.set(key, { view, page, cursor, where });
  remember();
  update();
}

export async function undo() {
  const last = history.pop();
  if (!last) return toast("There is nothing to undo.");
  remember();
  send({ undoes: last.key });
  toast(`Undoing: ${last.text}`);
  if (scenes.has(last.key)) {
    const { view, page, ...rest } = scenes.get(last.key);
    present(view, page, rest);
  }
  await deliver();
  await refreshItems().catch(() => {}); // the next poll shows the cause
}

// A restarted server cannot take back what the one before it saved.
onUpdate(() => {
  const { server } = state.job;
  if (!server || server === sessionStorage.getItem("server")) return;
  sessionStorage.setItem("server", server);
  history.length = 0;
  remember();
});

const idsOf = (items) => items.map((item) => item.id);
const some = (items) => counted(items.length, state.job.noun);

/** The cursor goes on to what is left to do, and a finished batch brings the next. */
function moveOn(items) {
  const { page, cursor, view } = state;
  const left = unsettled().map((item) => page.items.indexOf(item));
  const onward = Math.min(cursor + 1, page.items.length - 1);
  const stays = view.name === "map" || !items.includes(page.items[cursor]);
  update({
    selected: new Set(),
    cursor: stays ? cursor : (left.find((k) => k > cursor) ?? left[0] ?? onward),
  });
  if (view.name === "offers" && !left.length && !state.outage && !state.unsaved) next();
}

function changeItems(items, text, ...steps) {
  if (!items.length) return;
  change(text, ...steps);
  moveOn(items);
}

const giving = (name, items) => ({
  action: "give",
  ids: idsOf(items),
  name,
  view: state.view.name,
});

export function give(name, items = targets()) {
  changeItems(items, `${some(items)} as ${name}`, giving(name, items));
}

export function clear() {
  const items = targets().filter((item) => current(item).label);
  if (!items.length) return;
  change(`unlabelled ${some(items)}`, { action: "clear", ids: idsOf(items) });
  update({ selected: new Set() });
}

export function confirm() {
  const items = targets().filter((item) => current(item).label);
  changeItems(items, `confirmed ${some(items)}`, { action: "confirm", ids: idsOf(items) });
}

/** Those whose prediction is on show. It replaces a label only among the doubtful ones. */
export function acceptable(items) {
  const open = new Set(unsettled());
  return items.filter((item) => item.prediction && open.has(item));
}

/** Not those that each need a look, nor the hundreds of the map and the clusters. */
export function acceptedTogether() {
  return state.loading || ["doubtful", "map", "clusters"].includes(state.view.name)
    ? []
    : state.page.items;
}

export function accept(chosen) {
  const items = acceptable(chosen);
  const steps = [...Map.groupBy(items, (item) => item.prediction)].map((pair) => giving(...pair));
  changeItems(items, `${some(items)} as predicted`, ...steps);
}
