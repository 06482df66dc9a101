// The views: what each one asks the server for, and how it explains itself.

import { call } from "./api.js";
import { deliver } from "./outbox.js";
import { classes, current, labelCount, state, update } from "./state.js";

const PAGE = 60;
const NO_MODEL = "There is no model yet. Label a few images of two classes first.";

/** Labelling an item takes it out of a view that `drains`. One with a `tab` is shown under it. */
export const VIEWS = {
  offers: {
    title: "Next",
    hint: "The images that would teach the model most, with random ones to measure it by.",
    empty: "Nothing is left to offer. Run the job to use your labels.",
  },
  clusters: {
    title: "Clusters",
    hint: "Each row is a group of similar images. Label a few of each kind, then go on.",
    empty: "Everything here has a label.",
  },
  cluster: { tab: "clusters", hint: "One cluster, the most typical first.", drains: true },
  predicted: {
    title: "Predicted",
    hint: "Unlabelled images that look like this class, the surest first.",
    empty: "No unlabelled image is predicted as this class.",
    drains: true,
    needsModel: true,
  },
  unsure: {
    title: "Least sure",
    hint: "Those that the last run marked for review, and then the least confident.",
    drains: true,
    needsModel: true,
  },
  unfamiliar: {
    title: "Unfamiliar",
    hint: "The least like anything labelled. New classes and faulty images turn up here.",
    drains: true,
  },
  doubtful: {
    title: "Doubtful",
    hint: "Labels that the model disputes. Correct each one, or confirm it.",
    empty: "No label is in doubt.",
    drains: true,
    needsModel: true,
  },
  labelled: {
    title: "Labelled",
    hint: "The newest labels first.",
    empty: "Nothing here has a label yet.",
  },
  similar: { title: "Similar", hint: "The images that are most like the first one." },
  all: { title: "All", hint: "Everything, in the store's order.", empty: "The store is empty." },
  map: {
    title: "Map",
    hint: "Like beside like. A frame is a label, and a bar a prediction. Drag to select, and zoom in for more.",
  },
};

export function whyEmpty() {
  const view = VIEWS[state.view.name] ?? {};
  if (view.needsModel && classes().filter(({ count }) => count).length < 2) return NO_MODEL;
  if (Object.keys(state.where).length) return "Nothing in this view passes the filter.";
  return view.empty ?? "Everything here has a label.";
}

async function fetchPage({ name, of, starts }, where) {
  if (name === "predicted" && !of) return { groups: [], total: 0 };
  if (name === "clusters") return { groups: await call("clusters", { where }) };
  if (name === "map") {
    const points = (await call("map", { where })).map(({ item, x, y }) => ({ ...item, x, y }));
    return { groups: [], points };
  }
  if (name !== "offers") {
    const { items, total } = await call("view", {
      name,
      of,
      where,
      start: starts.at(-1),
      count: PAGE,
    });
    return { groups: [{ items }], total };
  }
  // A wrong prediction stands out among others of its class.
  const { items, total } = await call("offers", { where });
  const order = classes().map((one) => one.name);
  items.sort((a, b) => order.indexOf(a.prediction) - order.indexOf(b.prediction));
  return { groups: [{ items }], total };
}

let latest = 0;

/** Show a page, and drop any answer that is still on its way. */
export function present(view, page, changes = {}) {
  latest += 1;
  sessionStorage.setItem("view", JSON.stringify([view, state.where]));
  update({
    asked: view,
    view,
    page,
    loading: false,
    error: "",
    selected: new Set(),
    cursor: 0,
    ...changes,
  });
}

export async function load(view = state.asked, first = deliver) {
  const own = ++latest;
  update({ asked: view, loading: true });
  try {
    await first();
    const page = await fetchPage(view, state.where);
    page.items = page.points ?? page.groups.flatMap((group) => group.items);
    if (own === latest) present(view, page);
  } catch (failure) {
    if (own === latest) present(view, { groups: [], items: [] }, { error: failure.message });
  }
}

export function show(name, of = "") {
  if (name === "predicted") of ||= classes()[0]?.name ?? "";
  if (name === "similar") of ||= state.page.items[state.cursor]?.id ?? "";
  if (state.job.ready && (of || name !== "similar")) load({ name, of, starts: [0] });
}

export function filter(where) {
  state.where = where;
  show(state.asked.name, state.asked.of);
}

/** The view from before a reload, or else the one that suits a start. */
export function resume() {
  const [view, where] = JSON.parse(sessionStorage.getItem("view")) ?? [];
  const labels = labelCount();
  if (!view) return show(!labels ? "clusters" : labels < state.job.items ? "offers" : "doubtful");
  state.where = where;
  load(view);
}

export const isPaged = () => !["offers", "clusters", "map"].includes(state.view.name);
export const hasMore = () =>
  isPaged() && state.view.starts.at(-1) + state.page.items.length < state.page.total;

function isSettled(item) {
  const { label, confirmed, prediction } = current(item);
  return state.view.name === "doubtful"
    ? confirmed || !label || label === prediction
    : Boolean(label);
}

export const unsettled = () => state.page.items.filter((item) => !isSettled(item));

/** The next page of a view that has one, or else the next batch of offers. */
export function next() {
  const { view, page } = state;
  if (hasMore()) {
    const passed = VIEWS[view.name].drains ? unsettled() : page.items;
    return load({ ...view, starts: [...view.starts, view.starts.at(-1) + passed.length] });
  }
  const ids = view.name === "offers" ? unsettled().map((item) => item.id) : [];
  const passOver = () => deliver().then(() => ids.length && call("skip", { ids }));
  return load({ name: "offers", of: "", starts: [0] }, passOver);
}

export function back() {
  const { view } = state;
  if (view.starts.length > 1) load({ ...view, starts: view.starts.slice(0, -1) });
  else if (view.name === "cluster") show("clusters");
}
