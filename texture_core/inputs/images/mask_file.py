"""A mask file, and which of its frames belong to which plane of an image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import reduce
from math import prod

import numpy as np

from texture_core.errors import ImageError, prefixed
from texture_core.inputs.images.colour import mask_samples
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import Array, Box, Frame, FrameIndex, Mask, Series
from texture_core.inputs.images.guards import check_size, mask_mismatch
from texture_core.inputs.images.levels import is_scaled_copy, nearest
from texture_core.inputs.images.mask_values import above_zero, inside
from texture_core.inputs.images.objects import label_image
from texture_core.inputs.images.placement import Placement, on_grid, pair_frames
from texture_core.inputs.options import ReadOptions, wanted_values

_WHOLE_PIXELS = 1 << 24
"""A slide's mask that is larger is read region by region."""


def open_mask(location: str, opened: ExitStack, options: ReadOptions) -> list[Series]:
    with blaming_the_mask():
        return open_series(location, opened, options.max_pixels)[1]


class MaskFile:
    """The masks of the ``count`` planes of ``image``, decoded when they are asked for.

    Each method takes a plane's position and its shape, at the level that is read.
    """

    def __init__(
        self, series: Sequence[Series], options: ReadOptions, image: Series, count: int
    ) -> None:
        self._options, self._shape = options, image.shape
        self._series = [fitting_level(one, image.shape) for one in series]
        self._index = FrameIndex([range(one.count) for one in series])
        self._last: tuple[int, Mask] | None = None
        self._marks: Sequence[Placement] = ()
        self._frames: Sequence[Placement] = ()
        self._pairs: list[list[int]] | None = None
        with blaming_the_mask():
            if not self._index.count:
                raise ImageError("it is not an image")
            mask = self._series[0]
            if mask.is_segmentation:
                self._marks, self._frames = mask.placements(), image.placements()
                patients = {mask.patient_id, image.patient_id} - {None}
                self._pairs = pair_frames(self._marks, self._frames, count, len(patients) < 2)
            elif self._index.count not in (1, count):
                raise ImageError(
                    f"it has {self._index.count} planes and the image has {count}; "
                    "give one, or one for each"
                )

    def read(self, position: int, shape: tuple[int, int]) -> Mask:
        with blaming_the_mask():
            return self._fitted(self._whole(position), shape).copy()

    def tile(self, position: int, shape: tuple[int, int], box: Box) -> Mask:
        with blaming_the_mask():
            which, frame = self._index.find(position % self._index.count)
            series = self._series[which]
            if not series.region or prod(series.shape) <= min(
                _WHOLE_PIXELS, self._options.max_pixels
            ):
                whole = self._whole(position)
                return np.asarray(whole[self._places(whole.shape, shape, box)])
            rows, columns = self._places(series.shape, shape, box)
            top, left = int(rows.min()), int(columns.min())
            own = slice(top, int(rows.max()) + 1), slice(left, int(columns.max()) + 1)
            parts = (series.region(frame, channel, own) for channel in _held(series, frame))
            return np.asarray(
                reduce(np.logical_or, map(self._inside_part, parts))[rows - top, columns - left]
            )

    def labels(self, position: int, shape: tuple[int, int]) -> Iterator[Array]:
        """Label images: one, or one for each segment of a DICOM segmentation."""
        with blaming_the_mask():
            if self._pairs is None:
                yield self._fitted(self._labels(position % self._index.count), shape)
                return
            segments: dict[int, Array] = {}
            for number in self._pairs[position]:
                labels = self._placed(self._labels(number), number, position)
                segment = self._marks[number].segment
                segments[segment] = np.maximum(labels, segments.get(segment, labels))
            yield from segments.values()

    def _whole(self, position: int) -> Mask:
        number = position if self._pairs else position % self._index.count
        if self._last is None or self._last[0] != number:
            if self._pairs is None:
                mask = self._inside(number)
            else:  # a segmentation may leave out the frames in which it marks nothing
                marks = (self._placed(self._inside(k), k, position) for k in self._pairs[position])
                mask = reduce(np.logical_or, marks, np.zeros(self._shape, bool))
            self._last = number, mask
        return self._last[1]

    def _placed(self, values: Array, number: int, position: int) -> Array:
        if self._frames:
            values = on_grid(values, self._marks[number], self._frames[position], self._shape)
        if values.shape != self._shape:
            raise ImageError(
                f"its shape {values.shape} differs from the image's {self._shape}, "
                "and nothing says where it lies; save it at the image's size"
            )
        return values

    def _fitted(self, values: Array, shape: tuple[int, int]) -> Array:
        if values.shape == shape:
            return values
        return np.asarray(
            values[self._places(values.shape, shape, np.s_[0 : shape[0], 0 : shape[1]])]
        )

    def _places(self, own: tuple[int, ...], shape: tuple[int, int], box: Box) -> tuple[Array, ...]:
        """The mask's pixels under a box. Only with tiles or levels may it have another scale."""
        may_differ = self._options.tile or self._options.level
        if own != shape and not (may_differ and is_scaled_copy(own, shape)):
            raise mask_mismatch(own, shape)
        return np.ix_(*map(nearest, box, shape, own))

    def _decode(self, number: int) -> tuple[Series, Iterator[Frame]]:
        which, frame = self._index.find(number)
        series = self._series[which]
        check_size(*series.shape, self._options.max_pixels)
        return series, (series.read(frame, channel) for channel in _held(series, frame))

    def _inside(self, number: int) -> Mask:
        (series, frames), value = self._decode(number), self._options.mask_value
        if series.content == "segments":  # a frame holds one segment, and its number is the value
            is_wanted = value is None or self._marks[number].segment in wanted_values(value)
            return np.asarray((next(frames).stored != 0) & is_wanted)
        regions = (inside(mask_samples(one, value), value, lossy=one.lossy) for one in frames)
        return reduce(np.logical_or, regions)

    def _inside_part(self, frame: Frame) -> Mask:
        """What is inside in a part of a mask. Unlike a whole mask, it need not have a zero."""
        value = self._options.mask_value
        samples = mask_samples(frame, value)
        if value is not None:
            return inside(samples, value, lossy=frame.lossy)
        return above_zero(np.nan_to_num(np.atleast_3d(samples).max(axis=2)), frame.lossy)

    def _labels(self, number: int) -> Array:
        (series, frames), value = self._decode(number), self._options.mask_value
        if series.content == "segments":
            return self._inside(number) * np.uint16(self._marks[number].segment)
        frame, *others = frames
        if others:
            raise ImageError(
                f"it has {len(others) + 1} channels, and objects need one; save one label image"
            )
        if series.content == "label map":
            return np.asarray(frame.stored * self._inside(number))
        return label_image(mask_samples(frame, value, distinct=True), value, frame.lossy)


def _held(series: Series, frame: int) -> list[int]:
    return [k for k in range(len(series.channels)) if not series.holds or series.holds(frame, k)]


def fitting_level(mask: Series, shape: tuple[int, int]) -> Series:
    """The smallest level of a mask's pyramid that is as fine as the image."""
    levels = mask.levels() if mask.shape != shape else ()
    return [mask, *(level for level in levels if level.shape[1] >= shape[1] - 1)][-1]


def blaming_the_mask() -> AbstractContextManager[None]:
    return prefixed("cannot use the mask", ImageError)
