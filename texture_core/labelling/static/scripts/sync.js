// Keeps up with the server: other tabs' changes, the run, and its coming back after a stop.

import { call } from "./api.js";
import { deliver } from "./outbox.js";
import { state, update } from "./state.js";
import { load, resume } from "./views.js";

const POLL = 1500;
const PAUSE = 700;

let seen;
let resting;
let isCatchingUp = false;

/** Labels are brought up to date. Predictions stay, so that what is accepted is what was seen. */
export async function refreshItems() {
  const { page, job } = state;
  const fresh = await call("items", { ids: page.items.map((item) => item.id) });
  if (job.version !== state.job.version) return;
  const names = new Map(job.classes);
  page.items.forEach((item, k) => {
    const { label, confirmed } = fresh[k];
    const isRenamed = item.prediction && !names.has(item.prediction);
    Object.assign(item, isRenamed ? { ...fresh[k], reason: item.reason } : { label, confirmed });
  });
  update();
}

/** This fits models, so it waits for a pause, and never holds up the next batch. */
function catchUpSoon() {
  clearTimeout(resting);
  resting = setTimeout(async () => {
    if (state.loading || state.pending.length || isCatchingUp) return catchUpSoon();
    const { version } = state.job;
    isCatchingUp = true;
    try {
      await refreshItems().catch((failure) => (failure.status === 400 ? load() : Promise.reject()));
      update({ progress: await call("progress") });
      seen = version;
    } catch {
      // The next poll shows the cause, and tries again.
    }
    isCatchingUp = false;
  }, PAUSE);
}

export async function poll() {
  await deliver();
  const before = state.job;
  try {
    const job = await call("summary");
    const wasOut = state.outage;
    if (state.job !== before) return; // a change was saved meanwhile, and its answer is newer
    update({ job, outage: null, loading: job.ready && (state.loading || !before.ready) });
    if (!job.ready) return;
    if (!before.ready) resume();
    else if (wasOut && state.error) load();
    if (job.version !== seen && !isCatchingUp) catchUpSoon();
  } catch (failure) {
    update({ outage: failure });
  }
}

export async function keepInSync() {
  addEventListener("saved", catchUpSoon);
  document.addEventListener("visibilitychange", () => document.hidden || poll());
  await poll();
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL));
    if (!document.hidden || state.pending.length) await poll();
  }
}

// A restarted server has a new token. The first tab that gets it tells the others.
const tabs = new BroadcastChannel(document.body.dataset.job);
tabs.postMessage(location.search);
tabs.onmessage = ({ data }) => {
  if (data === location.search) return;
  state.unsaved = null;
  call("summary").catch(() => location.replace(data));
};
