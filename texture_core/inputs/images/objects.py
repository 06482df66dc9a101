"""The objects that a mask marks: its labels, or in a two-valued mask its connected parts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from texture_core.errors import ImageError
from texture_core.features import surroundings
from texture_core.inputs.images.frames import Array, Mask
from texture_core.inputs.images.mask_values import inside, is_blurred
from texture_core.inputs.item import check_part_count
from texture_core.inputs.options import MaskValue, wanted_values

_WHITE = (255, 65535)
_BLOCK_PIXELS = 1 << 20
_LARGE_VOLUME = 1 << 26


class Object(NamedTuple):
    centre: tuple[float, ...]
    """Its pixels' mean along each axis."""
    box: tuple[slice, ...]
    """The box of the object and its surroundings."""
    labels: Array
    label: int

    def mask(self) -> Mask:
        """Its own pixels within ``box``."""
        return np.asarray(self.labels[self.box] == self.label)


def label_image(values: Array, mask_value: MaskValue | None, lossy: bool = False) -> Array:
    """Each pixel's object, or 0, for one plane of a mask: (H, W) or RGB (H, W, 3).

    A colour's number is its hexadecimal name. One ``mask_value`` makes the mask two-valued.

    >>> [label_image(np.array([[9, 0, 9, 4]]), value).tolist() for value in (None, 9)]
    [[[9, 0, 9, 4]], [[1, 0, 2, 0]]]
    """
    numbers, wanted = numbers_of(values), wanted_values(mask_value)
    if numbers is None or lossy or is_blurred(values):
        return connected(inside(values, mask_value, lossy=lossy))
    if wanted:
        chosen = np.isin(numbers, [number_of(value, numbers.dtype) for value in wanted])
        if len(wanted) > 1:
            return np.where(chosen, numbers, 0)
        return connected(chosen, number_of(wanted[0], numbers.dtype))
    top = int(numbers.max())
    if np.count_nonzero(numbers == top) == np.count_nonzero(numbers):
        return connected(numbers != 0, top if values.ndim == 2 else 1)
    is_coloured = values.ndim == 3 and top >> 16
    if (lowest := numbers.min()) and (is_coloured or np.isin(numbers, (lowest, top)).all()):
        inside(values)  # refuses it, since one of the values is the background
    return numbers


def numbers_of(values: Array) -> Array | None:
    """Each pixel's label as a whole number, or None if the values are probabilities.

    Negative values mark borders and not objects, so they become zero.
    """
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        if (values % 1).any():
            return None
        values = values.astype(np.int64)
    if values.ndim == 2:
        return values.clip(0) if values.dtype.kind == "i" else values
    red, green, blue = np.moveaxis(values, 2, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return numbers_of(red)
    shift = 8 if values.dtype == np.uint16 and values.max() > 255 else 0
    red, green, blue = (sample.astype(np.int64) >> shift for sample in (red, green, blue))
    return np.asarray(red << 16 | green << 8 | blue)


def number_of(value: int | str, dtype: np.dtype[np.generic]) -> int:
    """The label that a ``mask_value`` has among the results of ``numbers_of``."""
    if isinstance(value, int):
        return value
    samples = bytes.fromhex(value[1:])
    return samples[0] if dtype == np.uint8 and len(set(samples)) == 1 else int.from_bytes(samples)


def connected(region: Array, value: int = 1) -> Array:
    """Number the connected parts of a region. Pixels that touch at a corner are connected.

    If there is only one part, it keeps the mask's own ``value``, unless that is white.
    """
    from scipy.ndimage import label

    dtype = np.uint16 if region.ndim == 3 and region.size > _LARGE_VOLUME else np.int32
    try:
        parts, count = label(region, np.ones((3,) * region.ndim), dtype)
    except RuntimeError:
        raise ImageError(
            "it has over 65,535 separate parts, the limit for so large a volume; remove its specks"
        ) from None
    if count == 1 and value > 1 and value not in _WHITE:
        return np.asarray((region != 0) * np.min_scalar_type(value).type(value))
    return np.asarray(parts, np.min_scalar_type(count) if region.ndim == 3 else None)


def find_objects(layers: Iterable[Array]) -> dict[int, Object]:
    """The objects by their numbers. Objects that overlap must be in separate ``layers``."""
    found = (one for labels in layers for one in _objects(labels))
    return dict(sorted(found, key=lambda one: one[0]))


def _objects(labels: Array) -> Iterator[tuple[int, Object]]:
    from scipy.ndimage import find_objects as boxes_of

    top = int(labels.max())
    numbers: Array = np.arange(1, min(top, max(labels.size // 16, 1 << 16)) + 1)
    if top > len(numbers):  # colours and unique ids lie far apart
        marked = labels != 0
        numbers, ranks = np.unique(labels[marked], return_inverse=True)
        labels = np.zeros(labels.shape, np.int32)
        labels[marked] = ranks + 1
    areas, means = _areas_and_centres(labels, len(numbers))
    check_part_count(int(np.count_nonzero(areas)), "objects")
    boxes, centres = boxes_of(labels, len(numbers)) if top else [], means.round(2).tolist()
    found = zip(numbers.tolist(), boxes, centres, strict=True)
    for label, (number, box, centre) in enumerate(found, 1):
        if box is not None:
            yield number, Object(tuple(centre), surroundings(box, labels.shape), labels, label)


def _areas_and_centres(labels: Array, count: int) -> tuple[Array, Array]:
    """Sum over the runs of equal labels along the rows, which are far fewer than the pixels."""
    *leading, width = labels.shape
    sums, labels = np.zeros((labels.ndim + 1, count + 1)), labels.reshape(-1, width)
    step = max(1, _BLOCK_PIXELS // width)
    for top in range(0, len(labels), step):
        block = labels[top : top + step]
        is_first = np.ones(block.shape, bool)
        np.not_equal(block[:, 1:], block[:, :-1], out=is_first[:, 1:])
        starts = np.flatnonzero(is_first)
        lengths, (rows, columns) = np.diff(starts, append=block.size), np.divmod(starts, width)
        owners = block[rows, columns].astype(np.intp)
        middles = 1, *np.unravel_index(rows + top, leading), columns + (lengths - 1) / 2
        for total, middle in zip(sums, middles, strict=True):
            total += np.bincount(owners, lengths * middle, count + 1)
    return sums[0, 1:], (sums[1:, 1:] / sums[0, 1:].clip(1)).T
