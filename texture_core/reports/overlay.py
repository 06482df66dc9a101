"""An image with its tiles or objects painted by prediction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from texture_core.archive.cut_image import CutImage
from texture_core.archive.outcomes import Outcomes
from texture_core.errors import ImageError, TextureError
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.sources.source import OpenFile
from texture_core.reports.colours import Rgb, as_hex, class_colours, number_colours
from texture_core.reports.thumbnails import channels_of, composed, edges, resized
from texture_core.store.places import places_in, read_planes
from texture_core.store.segments import COLOUR, PIXELS
from texture_core.store.tables import rows

_MOST_PIXELS = 4096**2
"""A level of a pyramid with more pixels than this is too large to be decoded whole."""
_MOST_LEVELS = 16
_TILE = 256
_TILE_OPACITY, _OBJECT_OPACITY = 0.5, 0.25
_PLAIN = 245

Piece = tuple[list[int], NDArray[Any]]
"""A box in pixels of the full resolution, and what it shows."""


@dataclass(frozen=True)
class Overlay:
    picture: Rgb
    legend: list[tuple[str, str, int]]
    """Each class's name, colour and number of parts."""
    span: tuple[float, float] | None
    """For a continuous target, the numbers at the ends of the colour scale."""
    is_withheld: bool
    """The image is DICOM, and only its parts are drawn."""


def part_colours(parts: Outcomes) -> tuple[Rgb, tuple[float, float] | None]:
    if parts.classes:
        return class_colours(parts.codes), None
    known = parts.values[:, 0][~np.isnan(parts.values[:, 0])]
    span = (float(known.min()), float(known.max())) if len(known) else (0, 1)
    return number_colours(parts.values[:, 0], *span), span


def draw_overlay(image: CutImage, side: int, dicom: bool, most: float = np.inf) -> Overlay:
    """Paint the predictions over the image, in a picture whose longer side is ``side``.

    The image comes from a small level of its pyramid, or else is put together from no more than
    ``most`` pieces. DICOM pixels are drawn only if ``dicom`` allows it.
    """
    parts, boxes = image.parts, image.boxes
    pixels = dicom or parts.images["format"][0].as_py() != "dicom"
    is_colour = bool(rows.filled(parts.images, "colour").any())
    whole = _whole_level(image) if pixels else None
    extent = np.array(whole[0][2:]) if whole else boxes[:, 2:].max(axis=0)
    scale = side / extent.max()
    width, height = np.maximum(1, (extent * scale).round()).astype(int).tolist()

    def place(box: list[int]) -> tuple[tuple[slice, slice], tuple[int, int]]:
        left, top = min(round(box[0] * scale), width - 1), min(round(box[1] * scale), height - 1)
        right = min(max(round(box[2] * scale), left + 1), width)
        bottom = min(max(round(box[3] * scale), top + 1), height)
        return (slice(top, bottom), slice(left, right)), (right - left, bottom - top)

    pieces: Iterable[Piece] = [whole] if whole else []
    if pixels and not whole:
        is_kept = len(boxes) <= most and places_in(parts.images, PIXELS)[:, 0].all()
        pieces = _from_store(image) if is_kept else _coarsest_tiles(image, most)
    layers = None
    for box, values in pieces:
        if box[0] < extent[0] and box[1] < extent[1]:
            where, size = place(box)
            small = resized(values, size)
            if layers is None:
                depth = 3 if is_colour else len(small)
                layers = np.full((depth, height, width), np.nan, np.float32)
            layers[(slice(None), *where)] = small[: len(layers)]
    picture = np.full((height, width, 3), _PLAIN, np.uint8)
    if layers is not None:
        picture = composed(layers, is_colour, channels_of(image.archive))

    owners = np.full((height, width), -1, np.int32)
    for number, (box, mask) in enumerate(zip(boxes.tolist(), image.masks(), strict=True)):
        where, size = place(box)
        cover = 1 if mask is None else resized(mask * np.uint8(255), size)[0]
        owners[where][cover >= np.max(cover) / 2] = number  # a speck keeps one pixel
    colours, span = part_colours(parts)
    paint = np.vstack([colours, np.zeros(3, np.uint8)])[owners]
    opacity = 1 if layers is None else _OBJECT_OPACITY if image.has_objects else _TILE_OPACITY
    tinted = np.asarray(Image.blend(Image.fromarray(picture), Image.fromarray(paint), opacity))
    np.copyto(picture, tinted, where=owners[..., None] >= 0)
    if image.has_objects:
        thickness = int(np.clip(np.median(boxes[:, 2] - boxes[:, 0]) * scale / 50, 1, 3))
        np.copyto(picture, paint, where=(edges(owners, thickness) & (owners >= 0))[..., None])

    codes, counts = np.unique(parts.codes, return_counts=True)
    names = [*parts.classes, "no prediction"]
    legend = zip(codes.tolist(), map(as_hex, class_colours(codes)), counts.tolist(), strict=True)
    entries = [(names[code], ink, count) for code, ink, count in legend if not span]
    return Overlay(picture, entries, span, not pixels)


def _whole_level(image: CutImage) -> Piece | None:
    """Read the first level that is small enough. A slide without a pyramid may have none."""
    for level in range(_MOST_LEVELS):
        with suppress(TextureError, OSError):  # it is too large, or the source has moved
            with _opened(image, level, None) as (file, position):
                plane = file.read(position)
            with _opened(image, level, _TILE) as (file, position):
                first = file.parts(position)[0]
            height, width = plane.source_shape
            scale = first.right / min(_TILE, width)
            extent = np.maximum([width * scale, height * scale], image.boxes[:, 2:].max(axis=0))
            return [0, 0, *extent.round().astype(int).tolist()], _shown(plane)
    return None


def _coarsest_tiles(image: CutImage, most: float) -> Iterator[Piece]:
    for level in reversed(range(_MOST_LEVELS)):
        with suppress(TextureError, OSError), _opened(image, level, _TILE) as (file, position):
            parts = file.parts(position)
            for part in parts if len(parts) <= most else ():
                with suppress(ImageError):  # it is blank or damaged
                    box = [part.left, part.top, part.right, part.bottom]
                    yield box, _shown(file.read(position, part=part))
            return


@contextmanager
def _opened(image: CutImage, level: int, tile: int | None) -> Iterator[tuple[OpenFile, int]]:
    item = image.parts.images[:1]
    reading = {"objects": False, "max_side": None, "level": level, "tile": tile}
    limit = {} if tile else {"max_pixels": _MOST_PIXELS}
    with image.archive.open_source(item, False, **reading, **limit) as file:
        yield file, item["position"][0].as_py()


def _shown(plane: Plane) -> NDArray[Any]:
    return plane.pixels if plane.colour is None else plane.colour


def _from_store(image: CutImage) -> Iterator[Piece]:
    files, items = image.archive.files, image.parts.images
    has_colour = rows.filled(items, "colour")
    for column, chosen in ((COLOUR, has_colour), (PIXELS, ~has_colour)):
        planes = read_planes(files, items.filter(chosen), column)
        for box, values in zip(image.boxes[chosen].tolist(), planes, strict=True):
            if values is not None:
                yield box, values
