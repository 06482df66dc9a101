// The cursor and the selection, by keys, clicks and dragging.

import { $, clamp } from "./dom.js";
import { state, update } from "./state.js";

const DRAG = 6;

let anchor = 0;

export const cards = () => [...$("grid").querySelectorAll(".card")];
const indexOf = (card) => Number(card.dataset.index);
const idAt = (index) => state.page.items[index].id;

/** The items that have a card. The map has no room for all. */
export const shown = () => cards().map((card) => state.page.items[indexOf(card)]);

/** What a command acts on: the selection, or else the item under the cursor. */
export function targets() {
  if (state.loading) return [];
  const { items } = state.page;
  const chosen = $("viewer").open ? [] : items.filter((item) => state.selected.has(item.id));
  return chosen.length ? chosen : items.slice(state.cursor, state.cursor + 1);
}

export const select = (items) => update({ selected: new Set(items.map((item) => item.id)) });

export function toggleAll(items = shown()) {
  select(items.every((item) => state.selected.has(item.id)) ? [] : items);
}

export function toggle(index = state.cursor) {
  if (!state.selected.delete(idAt(index))) state.selected.add(idAt(index));
  update({ cursor: (anchor = index) });
}

function extend(index) {
  if (!state.selected.size) anchor = state.cursor;
  const order = cards().map(indexOf);
  const [from, to] = [order.indexOf(anchor), order.indexOf(index)].sort((a, b) => a - b);
  const range = state.page.points ? [state.cursor, index] : order.slice(Math.max(from, 0), to + 1);
  for (const k of range) state.selected.add(idAt(k));
  update({ cursor: index });
}

export function moveTo(index, extending = false) {
  if (!extending) return update({ cursor: (anchor = index) });
  // Going back over a range shortens it.
  if (!state.page.points && state.selected.has(idAt(index))) {
    const [from, to] = [index, state.cursor].sort((a, b) => a - b);
    for (let k = from; k <= to; k += 1) if (k !== anchor) state.selected.delete(idAt(k));
  }
  extend(index);
}

/** So many cards onward in reading order. */
export function step(count, extending) {
  const order = cards().map(indexOf);
  if (order.length)
    moveTo(order[clamp(order.indexOf(state.cursor) + count, 0, order.length - 1)], extending);
}

/** To the nearest card in a direction on the screen. */
export function move(across, down, extending) {
  if (across && !state.page.points) return step(across, extending);
  const from = cards()
    .find((card) => indexOf(card) === state.cursor)
    ?.getBoundingClientRect();
  const costs = cards().map((card) => {
    const { x, y } = card.getBoundingClientRect();
    const ahead = (x - from.x) * across + (y - from.y) * down;
    const aside = Math.abs((x - from.x) * down + (y - from.y) * across);
    return [ahead > 1 ? ahead + aside * (state.page.points ? 2 : 0.1) : Infinity, indexOf(card)];
  });
  const [cost, index] = costs.sort(([a], [b]) => a - b)[0] ?? [Infinity];
  if (cost < Infinity) moveTo(index, extending);
}

function drag(start) {
  const before = [...state.selected];
  const stop = new AbortController();
  const follow = (event) => {
    const [left, right] = [start.clientX, event.clientX].sort((a, b) => a - b);
    const [top, bottom] = [start.clientY, event.clientY].sort((a, b) => a - b);
    if ($("band").hidden && right - left + bottom - top < 2 * DRAG) return;
    $("band").hidden = false;
    $("band").style.inset = `${top}px ${innerWidth - right}px ${innerHeight - bottom}px ${left}px`;
    const touched = cards().filter((card) => {
      const box = card.getBoundingClientRect();
      return box.right > left && box.left < right && box.bottom > top && box.top < bottom;
    });
    update({ selected: new Set([...before, ...touched.map((card) => idAt(indexOf(card)))]) });
  };
  const end = () => {
    stop.abort();
    setTimeout(() => ($("band").hidden = true)); // after the click that ends a drag
  };
  addEventListener("pointermove", follow, stop);
  addEventListener("pointerup", end, stop);
}

$("grid").addEventListener("pointerdown", (event) => {
  if (event.pointerType === "mouse" && !event.button && !state.loading) drag(event);
});

$("grid").addEventListener("click", (event) => {
  const card = event.target.closest(".card");
  if (card && $("band").hidden && !state.loading) (event.shiftKey ? extend : toggle)(indexOf(card));
});
