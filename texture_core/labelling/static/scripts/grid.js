// The stage: groups of cards or the map, and what stands there when there are none.

import { drawCard, newCard } from "./card.js";
import { $, clamp, counted, html, number, redraw } from "./dom.js";
import { mapOf, ZOOMS } from "./map.js";
import { startRun } from "./run.js";
import { cards, toggleAll } from "./selection.js";
import { onUpdate, state, update } from "./state.js";
import { load, show, whyEmpty } from "./views.js";

const SIZES = [84, 112, 148, 200, 280];

let built = {};
let followed = null;

export function resize(steps) {
  if (state.page.points) update({ zoom: clamp(state.zoom + steps, 0, ZOOMS.length - 1) });
  else update({ size: clamp(state.size + steps, 0, SIZES.length - 1) });
}

export const focusGrid = () =>
  $("grid").querySelector('.card[tabindex="0"]')?.focus({ preventScroll: true });
export const groupAtCursor = () =>
  state.page.groups.find(({ items }) => items.includes(state.page.items[state.cursor]));

export function openCluster(group = groupAtCursor()) {
  if (group?.size) show("cluster", String(group.number));
}

function groupOf(group, position) {
  const { items, size } = group;
  const title = size ? `Cluster ${position + 1}` : "Images";
  const button = (text, onclick) =>
    html("button", { class: "quiet small", tabindex: -1, onclick }, text);
  return html(
    "section",
    { class: size ? "group cluster" : "group" },
    size &&
      html(
        "div",
        { class: "row" },
        html("h2", {}, title),
        html("span", { class: "faint small" }, counted(size, state.job.noun)),
        button("Select these", () => toggleAll(items)),
        size > items.length && button(`Show all ${number(size)}`, () => openCluster(group)),
      ),
    html(
      "div",
      { class: "cards", role: "listbox", "aria-multiselectable": true, "aria-label": title },
      items.map((item) => newCard(item, state.page.items.indexOf(item))),
    ),
  );
}

function build() {
  const { page, zoom } = state;
  if (built.page === page && built.zoom === zoom) return;
  if (built.page !== page) $("stage").scrollTo(0, 0);
  built = { page, zoom };
  followed = null;
  $("unseen").hidden = true;
  const groups = page.groups.filter(({ items }) => items.length);
  $("grid").replaceChildren(...(page.points?.length ? [mapOf(page.points)] : groups.map(groupOf)));
}

function notice() {
  const { job, loading, error, asked: view, outage } = state;
  const message = (title, text, button) => [
    html("h2", {}, title),
    html("p", { class: "faint" }, text),
    button,
  ];
  const button = (text, onclick) =>
    html("button", { class: "primary", "data-focus": "go", onclick }, text);
  const busy = (text) => [html("span", { class: "spinner" }), html("p", { class: "faint" }, text)];
  if (outage && !job.ready) return message("The page could not open", outage.message);
  if (loading) return busy(view.name === "map" ? "Laying out the map…" : "Loading…");
  if (!job.ready && job.run.state === "running")
    return busy("The job is running. The images appear here when it ends.");
  if (!job.ready) return message("Run the job first", job.problem, button("Run the job", startRun));
  if (error)
    return message(
      "This view could not be loaded",
      error,
      button("Try again", () => load()),
    );
  return message("Nothing to show", whyEmpty());
}

/** Focus follows the cursor, unless the user is at work in a field or a dialog. */
function follow() {
  const card = cards().find((one) => one.tabIndex === 0);
  const isLost = document.activeElement === document.body;
  if (!card || (card === followed && !isLost)) return;
  if (!document.activeElement.closest("input, select, dialog[open]")) focusGrid();
  const place = state.page.points && state.zoom && !followed ? "center" : "nearest";
  if (card !== followed && (followed || state.cursor || state.page.points))
    card.scrollIntoView({ block: place, inline: place });
  followed = card;
}

onUpdate(() => {
  const { job, loading, error, asked: view, outage, page } = state;
  build();
  $("grid").ariaBusy = loading;
  const size = SIZES[state.size] * (state.view.name === "offers" ? 1.1 : 1); // a batch is small
  $("grid").style.setProperty("--side", `${size}px`);
  const side = (page.points ? 64 : size * 1.15) * devicePixelRatio;
  for (const card of cards()) drawCard(card, [96, 192].find((one) => one >= side) ?? 384);
  $("empty").hidden = page.items.length > 0 && !loading;
  $("empty").classList.toggle("waiting", loading);
  const inputs = [
    job.ready,
    job.problem,
    job.run.state,
    loading,
    error,
    view,
    outage?.message,
    state.where,
  ];
  redraw($("empty"), inputs, notice);
  follow();
});
