// The map: a grid whose cells each show the nearest item of the sample. Zooming makes more cells.

import { newCard } from "./card.js";
import { $, html } from "./dom.js";
import { state } from "./state.js";

export const ZOOMS = [1, 1.5, 2.25, 3.4];
const CELL = 56;
const MARGIN = 32;

export function mapOf(points) {
  const [columns, rows] = [$("stage").clientWidth, $("stage").clientHeight].map((length) =>
    Math.max(4, Math.floor(((length - MARGIN) * ZOOMS[state.zoom]) / CELL)),
  );
  const cells = new Map();
  points.forEach((point, index) => {
    const [x, y] = [point.x * (columns - 1), point.y * (rows - 1)];
    const [column, row] = [Math.round(x), Math.round(y)];
    // The item under the cursor keeps its card at every zoom.
    const distance = index === state.cursor ? -1 : Math.hypot(x - column, y - row);
    const cell = row * columns + column;
    if (!(cells.get(cell)?.distance <= distance)) cells.set(cell, { index, distance, column, row });
  });
  const cards = [...cells]
    .sort(([a], [b]) => a - b)
    .map(([, { index, column, row }]) => {
      const card = newCard(points[index], index);
      card.style.gridArea = `${row + 1} / ${column + 1}`;
      return card;
    });
  const layout = { "--columns": columns, "--rows": rows, "--cell": `${CELL}px` };
  return html(
    "div",
    { id: "map", role: "listbox", "aria-multiselectable": true, "aria-label": "Map", ...layout },
    cards,
  );
}
