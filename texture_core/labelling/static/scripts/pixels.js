// An image's own values, and painting them on a canvas between a black and a white.

import { address, request } from "./api.js";

const TYPES = { uint8: Uint8Array, uint16: Uint16Array, int16: Int16Array, float32: Float32Array };

/** The server's description, with an array for each of `layers`, and the `mask` if there is one. */
export async function fetchPixels(query) {
  const [response, body] = await request(address("pixels", query));
  const image = JSON.parse(response.headers.get("X-Picture"));
  const [Type, area] = [TYPES[image.type], image.width * image.height];
  const bytes = area * Type.BYTES_PER_ELEMENT;
  image.layers = image.tints.map((_, k) => new Type(body, k * bytes, area));
  image.mask = image.masked ? new Uint8Array(body, image.layers.length * bytes, area) : null;
  return image;
}

/** `limits` has each channel's black and white, or null to hide it. Colours share one channel. */
export function paint(canvas, image, limits) {
  const { width, height, layers, tints } = image;
  const shown = new ImageData(width, height);
  const { data } = shown;
  layers.forEach((values, k) => {
    const own = limits[image.colour ? 0 : k];
    if (!own) return;
    const [low, span] = [own[0], own[1] - own[0] || Number.MIN_VALUE];
    const [red, green, blue] = tints[k].map((share) => 255 * share);
    for (let at = 0; at < values.length; at += 1) {
      const level = Math.min(Math.max((values[at] - low) / span, 0), 1) || 0;
      data[4 * at] += level * red;
      data[4 * at + 1] += level * green;
      data[4 * at + 2] += level * blue;
    }
  });
  for (let at = 3; at < data.length; at += 4) data[at] = 255;
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(shown, 0, 0);
}

/** The edge of the mask as an SVG path between the pixels, so that it hides none of them. */
export function outlineOf({ mask, width, height }) {
  const inside = (x, y) => x >= 0 && y >= 0 && x < width && y < height && mask[y * width + x] > 0;
  const strokes = [];
  for (let y = 0; y <= height; y += 1) {
    for (let x = 0; x <= width; x += 1) {
      if (inside(x, y) !== inside(x, y - 1)) strokes.push(`M${x} ${y}h1`);
      if (inside(x, y) !== inside(x - 1, y)) strokes.push(`M${x} ${y}v1`);
    }
  }
  return strokes.join("");
}

export function histogram(layers, [low, high], bins) {
  const counts = new Array(bins).fill(0);
  for (const values of layers) {
    const stride = Math.ceil(values.length / 100_000);
    for (let at = 0; at < values.length; at += stride) {
      const bin = Math.min(Math.floor((bins * (values[at] - low)) / (high - low || 1)), bins - 1);
      if (bin >= 0) counts[bin] += 1;
    }
  }
  return counts;
}
