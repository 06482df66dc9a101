// Changes wait in the browser's storage until the server says that they are on the disk.
// So they outlive the server, a reload and the tab, and any tab of the job may deliver them.

import { call } from "./api.js";
import { toast } from "./dom.js";
import { effectOf, state, update } from "./state.js";

const prefix = `texture-core/${document.body.dataset.job}/`;
const REFUSED = [400, 413];

let stamp = 0;
let delivery = Promise.resolve();

function waiting() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(prefix));
  return names
    .sort()
    .map((name) => JSON.parse(localStorage.getItem(name)))
    .filter(Boolean);
}

/** A change has `steps`, or `undoes` an earlier one. Its key lets the server do it only once. */
export function send(change) {
  stamp = Math.max(stamp + 1, Date.now());
  const key = `${stamp}-${crypto.randomUUID()}`;
  localStorage.setItem(prefix + key, JSON.stringify({ key, ...change }));
  update({ pending: waiting() });
  deliver();
  return key;
}

/** Resolves when everything has been saved, or has been tried in vain. */
export function deliver() {
  delivery = delivery.then(() => navigator.locks.request(prefix, deliverAll));
  return delivery;
}

export function discard() {
  for (const { key } of waiting()) localStorage.removeItem(prefix + key);
  update({ unsaved: null, pending: [] });
}

async function deliverAll() {
  for (let change = waiting()[0]; change; change = waiting()[0]) {
    try {
      state.job = { ...state.job, ...(await call(change.undoes ? "undo" : "change", change)) };
      for (const step of change.steps ?? []) {
        for (const item of state.page.items) {
          if (step.ids?.includes(item.id)) Object.assign(item, effectOf(step));
        }
      }
    } catch (failure) {
      if (!REFUSED.includes(failure.status))
        return update({ unsaved: failure, pending: waiting() });
      toast(`Not saved: ${failure.message}`, "bad");
    }
    localStorage.removeItem(prefix + change.key);
    update({ pending: waiting() });
    dispatchEvent(new Event("saved"));
  }
  update({ unsaved: null, pending: [] });
}

addEventListener("storage", () => update({ pending: waiting() }));
addEventListener("beforeunload", (event) => state.unsaved?.status === 0 && event.preventDefault());
state.pending = waiting();
