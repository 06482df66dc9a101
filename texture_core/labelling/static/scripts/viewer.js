// The large view of the item under the cursor.

import { chips } from "./card.js";
import { showPixels } from "./contrast.js";
import { $, clamp, html, redraw, write } from "./dom.js";
import { give } from "./editing.js";
import { focusGrid } from "./grid.js";
import { fetchPixels, outlineOf } from "./pixels.js";
import { cards } from "./selection.js";
import { classes, current, onUpdate, state, update } from "./state.js";

const dialog = $("viewer");
const LARGEST_PIXEL = 12;

/** What is wanted of the item, what was last asked for, and the image that came. */
const wanted = { id: null, wide: false, axis: 0, slice: -1 };
let asked;
let image;
let zoom = 1;
let isFetching = false;

export function look() {
  if (!state.page.items.length || state.loading) return;
  dialog.showModal();
  update();
}

export const close = () => dialog.close();

function want(changes) {
  Object.assign(wanted, changes);
  update();
}

export const toggleWide = () =>
  state.job.noun !== "image" && want({ wide: !wanted.wide, slice: -1 });
export const turnAxis = () => image?.slices && want({ axis: (wanted.axis + 1) % 3, slice: -1 });

export function stepSlice(count) {
  if (!image?.slices) return;
  want({
    slice: clamp((wanted.slice < 0 ? image.slice : wanted.slice) + count, 0, image.slices - 1),
  });
}

function fit() {
  if (!image) return;
  const screen = $("screen");
  const [width, height] = [image.width, image.height * image.aspect];
  const scale =
    zoom *
    Math.min((screen.offsetWidth - 32) / width, (screen.offsetHeight - 32) / height, LARGEST_PIXEL);
  Object.assign($("sheet").style, { width: `${width * scale}px`, height: `${height * scale}px` });
  $("sheet").classList.toggle("coarse", zoom > 1 && scale > 4);
}

export function magnify(steps) {
  const screen = $("screen");
  const across = (screen.scrollLeft + screen.clientWidth / 2) / screen.scrollWidth;
  const down = (screen.scrollTop + screen.clientHeight / 2) / screen.scrollHeight;
  zoom = clamp(zoom * 1.5 ** steps, 1, 12);
  fit();
  screen.scrollTo(
    across * screen.scrollWidth - screen.clientWidth / 2,
    down * screen.scrollHeight - screen.clientHeight / 2,
  );
}

function showImage(next) {
  const isSameItem = image?.id === next.id;
  image = next;
  if (!isSameItem) zoom = 1;
  showPixels(image, isSameItem);
  $("edge").setAttribute("viewBox", `0 0 ${image.width} ${image.height}`);
  $("edge").firstElementChild.setAttribute("d", image.mask ? outlineOf(image) : "");
  $("facts").replaceChildren(
    ...image.facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
  write($("screen-note"), image.note);
  fit();
}

/** One request at a time, so that a held key or a dragged slider skips what it passes. */
async function fetchWanted() {
  if (isFetching || asked === JSON.stringify(wanted)) return;
  const query = { ...wanted };
  [asked, isFetching] = [JSON.stringify(query), true];
  try {
    showImage({ ...(await fetchPixels(query)), id: query.id, wide: query.wide });
  } catch (failure) {
    image = null;
    write($("screen-note"), failure.message);
  }
  isFetching = false;
  update();
}

onUpdate(() => {
  const item = state.page.items[state.cursor];
  if (!dialog.open) return;
  if (!item) return close();
  if (item.id !== wanted.id) Object.assign(wanted, { id: item.id, slice: -1 });
  fetchWanted();
  const isOutdated = image?.id !== item.id || image.wide !== wanted.wide;
  $("screen").ariaBusy = state.loading || (isFetching && isOutdated);
  $("sheet").hidden = $("contrast").hidden = $("facts").hidden = !image;
  $("edge").style.display = state.outline ? "" : "none";
  $("outline").hidden = !image?.masked;
  $("outline").ariaPressed = state.outline;
  $("wide").hidden = state.job.noun === "image";
  $("wide").ariaPressed = wanted.wide;
  $("slices").hidden = !image?.slices;
  if (image?.slices && !isFetching) {
    Object.assign($("slice"), { max: image.slices - 1, value: image.slice });
    write($("slice-number"), `${image.slice + 1} of ${image.slices}`);
  }
  write($("viewer-name"), item.id);
  write(
    $("viewer-place"),
    `${cards().findIndex((card) => card.tabIndex === 0) + 1} of ${cards().length}`,
  );
  redraw($("viewer-label"), current(item), () => chips(item));
  redraw($("viewer-classes"), classes(), () =>
    classes().map(({ name, colour, key }) =>
      html(
        "button",
        { class: "small", "data-focus": name, "--colour": colour, onclick: () => give(name) },
        html("kbd", { class: "swatch", "aria-hidden": true }, key),
        html("span", { class: "clipped" }, name),
      ),
    ),
  );
});

$("slice").addEventListener("input", () => want({ slice: $("slice").valueAsNumber }));
$("screen").addEventListener("wheel", (event) => {
  if (zoom > 1 || !image?.slices || event.ctrlKey) return;
  event.preventDefault();
  stepSlice(Math.sign(event.deltaY));
});
$("sheet").addEventListener("pointermove", ({ clientX, clientY }) => {
  const box = $("sheet").getBoundingClientRect();
  const x = clamp(Math.floor((image.width * (clientX - box.x)) / box.width), 0, image.width - 1);
  const y = clamp(Math.floor((image.height * (clientY - box.y)) / box.height), 0, image.height - 1);
  const values = image.layers.map((layer) => +layer[y * image.width + x].toPrecision(6));
  write($("value"), `Under the pointer: ${values.join(", ")}`);
});
$("grid").addEventListener("dblclick", (event) => event.target.closest(".card") && look());
dialog.addEventListener("close", () => {
  asked = null;
  if (!document.querySelector("dialog[open]")) focusGrid();
});
addEventListener("resize", fit);
