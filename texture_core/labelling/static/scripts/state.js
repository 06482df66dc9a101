// All that the page knows. Whoever changes it calls `update`, and every part draws itself again.

export const state = {
  /** The server's last summary: classes, the store and the run. */
  job: { ready: false, classes: [], colours: [], metadata: [], noun: "image", run: {} },
  /** Why the server could not be asked, and why a change could not be saved. */
  outage: null,
  unsaved: null,
  /** Changes that are not on the disk yet, the oldest first. */
  pending: [],
  progress: null,

  /** The view that was last asked for, the one on show, and its items: in groups and in a row. */
  asked: { name: "", of: "", starts: [0] },
  view: { name: "", of: "", starts: [0] },
  where: {},
  page: { groups: [], items: [], total: 0 },
  loading: true,
  error: "",

  selected: new Set(),
  cursor: 0,

  size: 2,
  zoom: 0,
  outline: true,
  /** Each channel's black and white, if all pictures share them. */
  limits: [],
};

const parts = [];

export const onUpdate = (draw) => parts.push(draw);

export function update(changes = {}) {
  Object.assign(state, changes);
  for (const draw of parts) draw();
}

/** What a step of a change does to an item that it names. */
export function effectOf({ action, name }) {
  return {
    give: { label: name, confirmed: false },
    clear: { label: "", confirmed: false },
    confirm: { confirmed: true },
  }[action];
}

export function pendingSteps() {
  const undone = new Set(state.pending.map((change) => change.undoes));
  return state.pending.filter(({ key }) => !undone.has(key)).flatMap(({ steps }) => steps ?? []);
}

/** The item as it will be once everything is saved. `unsaved` says that it is not so yet. */
export function current(item) {
  const own = pendingSteps().filter((step) => step.ids?.includes(item.id));
  return own.length ? Object.assign({ ...item, unsaved: true }, ...own.map(effectOf)) : item;
}

function classesAfter(names, step) {
  if (step.action === "rename_class")
    return new Set([...names].map((name) => (name === step.old ? step.new : name)));
  return ["give", "add_class"].includes(step.action) ? names.add(step.name) : names;
}

/** The classes as they will be. Counts are of saved labels alone. */
export function classes() {
  const saved = new Map(state.job.classes);
  const names = pendingSteps().reduce(classesAfter, new Set(saved.keys()));
  return [...names].map((name, k) => ({
    name,
    count: saved.get(name) ?? 0,
    colour: state.job.colours[k % state.job.colours.length],
    key: k < 10 ? String((k + 1) % 10) : "",
    unsaved: !saved.has(name),
  }));
}

export const colourOf = (name) => classes().find((one) => one.name === name)?.colour;
export const labelCount = () => state.job.classes.reduce((sum, [, count]) => sum + count, 0);
