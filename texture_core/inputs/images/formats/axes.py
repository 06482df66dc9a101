"""Planes from an n-dimensional array, without reading more of it than they need.

Each axis has a letter. Y and X span a plane, S holds colour samples and C holds channels. Any other
axis counts frames, and Q or I is one of unknown meaning. The slices of a volume lie along Z, or
else along the last unknown axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.regions import Blocks, Regions
from texture_core.inputs.images.frames import Array, Box, Frame, Series, interleaved
from texture_core.inputs.images.stacks import Stack

Shape = tuple[int, ...]
Index = tuple[int | slice, ...]
Take = Callable[[Index], Array]
Values = Callable[[int, int], Array]
"""Takes the position of the first value, counted in C order, and how many to read."""

_ALL = slice(None)
_RUN_VALUES = 1 << 21
_SLAB_BYTES = 1 << 27
_MOST_CHANNELS = 1 << 16
_MOST_FRAMES = 1 << 31


class Pieces(NamedTuple):
    """How to read a part of a plane."""

    take: Take
    chunk: tuple[int, int]
    """The rows and columns that are stored in one piece."""
    itemsize: int
    blocks: Blocks


def series_along(
    axes: str,
    shape: Shape,
    take: Take,
    names: Sequence[str] = (),
    to_frame: Callable[[Array], Frame] = interleaved,
    pieces: Pieces | None = None,
) -> Series:
    """Describe an array as a series, given its axes and a function that reads ``array[index]``.

    ``to_frame`` gets (H, W) values, or (H, W, S) where there are colour samples.
    """
    if (
        len(axes) != len(shape)
        or any(axes.count(axis) != 1 for axis in "YX")
        or axes.count("S") > 1
    ):
        raise ImageError(f"no plane in the axes {axes!r} of shape {shape}; save it with y and x")
    frame_axes = [k for k, axis in enumerate(axes) if axis not in "YXSC"]
    channel_axes = [k for k, axis in enumerate(axes) if axis == "C"]
    count, channels = (prod(shape[k] for k in some) for some in (frame_axes, channel_axes))
    if not (0 < count < _MOST_FRAMES and 0 < channels < _MOST_CHANNELS):
        raise ImageError(f"the array's shape {shape} is empty or absurd; export it again")
    kept = [axis for axis in axes if axis in "YXS"]
    order = [kept.index(axis) for axis in "YXS" if axis in kept]

    def values(take: Take, frame: int, channel: int, box: Box = (_ALL, _ALL)) -> Array:
        index: list[int | slice] = [_ALL] * len(axes)
        index[axes.index("Y")], index[axes.index("X")] = box
        for number, some in ((frame, frame_axes), (channel, channel_axes)):
            for k in reversed(some):
                number, index[k] = divmod(number, shape[k])
        return take(tuple(index)).transpose(order)

    def stacks() -> list[Stack]:
        letters = [axes[k] for k in frame_axes]
        numbers = np.arange(count).reshape([shape[k] for k in frame_axes] + [1])
        unknown = [k for k, axis in enumerate(letters) if axis in "QI" and numbers.shape[k] > 1]
        across = letters.index("Z") if "Z" in letters else [-1, *unknown][-1]
        rows = np.moveaxis(numbers, across, -1).reshape(-1, numbers.shape[across])
        return [Stack(row) for row in rows.tolist()]

    series = Series(
        (shape[axes.index("Y")], shape[axes.index("X")]),
        lambda frame, channel: to_frame(values(take, frame, channel)),
        count,
        tuple(names) if len(names) == channels else ("",) * channels,
        stacks=stacks,
    )
    if pieces is None:
        return series
    samples = shape[axes.index("S")] if "S" in axes else 1
    load = partial(values, pieces.take)
    regions = Regions(load, series.shape, pieces.chunk, pieces.itemsize, samples, pieces.blocks)
    return replace(series, region=lambda *place: to_frame(regions.read(*place)))


def guess_axes(shape: Shape, take: Take, max_pixels: int) -> str:
    """With no metadata, leading axes are frames and a short last axis is colour or channels."""
    last = shape[-1]
    if len(shape) == 2 or not (last <= 4 or (last <= 16 and min(shape[-3:-1]) > 4 * last)):
        return "YX".rjust(len(shape), "Q")
    colour = last == 3
    if last == 4 and all(shape):  # RGBA if the fourth is uniform; otherwise it is data
        seen = _ALL if shape[-3] * shape[-2] <= max_pixels else slice(0, 64)
        fourth = take((*[0] * (len(shape) - 3), seen, seen, 3))
        colour = bool(fourth.min() == fourth.max() > 0)
    return ("YXS" if colour else "YXC").rjust(len(shape), "Q")


def gather(values: Values, shape: Shape, index: Index, start: int = 0) -> Array:
    """Read ``array[index]`` from a C-ordered array, holding little of what is not wanted."""
    head, rest = index[0], index[1:]
    stride = prod(shape[1:])
    if isinstance(head, int):
        return gather(values, shape[1:], rest, start + head * stride)
    rows = range(shape[0])[head]
    if all(part in (_ALL, slice(0, size)) for part, size in zip(rest, shape[1:], strict=True)):
        return values(start + rows.start * stride, len(rows) * stride).reshape(-1, *shape[1:])
    if stride > _RUN_VALUES and len(shape) > 2:
        return np.stack([gather(values, shape[1:], rest, start + row * stride) for row in rows])
    step = max(1, _RUN_VALUES // stride)
    runs = (
        values(start + top * stride, min(step, rows.stop - top) * stride) for top in rows[::step]
    )
    return np.concatenate([run.reshape(-1, *shape[1:])[(_ALL, *rest)].copy() for run in runs])


def in_slabs(take: Take, axes: str, shape: Shape, chunks: Shape, itemsize: int) -> Take:
    """Fetch neighbouring frames together where they share storage, so it is decoded less often."""
    frame_axes = [k for k, axis in enumerate(axes) if axis not in "YXSC" and shape[k] > 1]
    if not frame_axes:
        return take
    along = frame_axes[-1]
    plane = itemsize * prod(size for size, axis in zip(shape, axes, strict=True) if axis in "YXS")
    depth = min(chunks[along], _SLAB_BYTES // max(plane, 1))
    if depth < 2:
        return take
    place = sum(axis in "YXS" for axis in axes[:along])
    slabs: dict[str, Array] = {}  # one for each channel in use, all at the same depth
    top = 0

    def take_from_slab(index: Index) -> Array:
        nonlocal top
        frame = index[along]
        assert isinstance(frame, int)
        held = len(slabs) * depth * plane
        wider = (*index[:along], slice(frame - frame % depth, frame - frame % depth + depth))
        wider += index[along + 1 :]
        if (key := repr(wider)) not in slabs:
            if top != frame // depth or held > 2 * _SLAB_BYTES:
                slabs.clear()
            top, slabs[key] = frame // depth, take(wider)
        return np.moveaxis(slabs[key], place, 0)[frame % depth, ...].copy()

    return take_from_slab
