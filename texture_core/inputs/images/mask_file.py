"""A mask file, and which of its frames belong to which plane of an image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import mask_samples
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import FrameIndex, Mask, Series, check_size
from texture_core.inputs.images.mask_values import inside
from texture_core.inputs.images.placement import Placement, on_grid, pair_frames
from texture_core.inputs.options import ReadOptions, wanted_values


class MaskFile:
    """The masks of the ``count`` planes of ``image``, decoded when they are asked for."""

    def __init__(
        self, location: str, opened: ExitStack, options: ReadOptions, image: Series, count: int
    ) -> None:
        self._options, self._shape = options, image.shape
        self._last: tuple[int, Mask] | None = None
        self._marks: Sequence[Placement] = ()
        self._frames: Sequence[Placement] = ()
        self._pairs: list[list[int]] | None = None
        with _blaming_the_mask():
            _, self._series = open_series(location, opened, options.max_pixels)
            self._index = FrameIndex([range(series.count) for series in self._series])
            if not self._index.count:
                raise ImageError("it is not an image")
            mask = self._series[0]
            if mask.content in ("segments", "label map"):
                self._marks, self._frames = mask.placements(), image.placements()
                patients = {mask.patient_id, image.patient_id} - {None}
                self._pairs = pair_frames(self._marks, self._frames, count, len(patients) < 2)
            elif self._index.count not in (1, count):
                raise ImageError(
                    f"it has {self._index.count} planes and the image has {count}; "
                    "give one, or one for each"
                )

    def read(self, position: int) -> Mask:
        """The mask of the image's plane at ``position``."""
        with _blaming_the_mask():
            if self._pairs is None:
                return self._region(position % self._index.count).copy()
            # A segmentation may leave out the frames in which it marks nothing.
            mask = np.zeros(self._shape, bool)
            for number in self._pairs[position]:
                region = self._region(number)
                if self._frames:
                    frame = self._frames[position]
                    region = on_grid(region, self._marks[number], frame, self._shape)
                if region.shape != mask.shape:
                    raise ImageError(
                        f"its shape {region.shape} differs from the image's {mask.shape}, "
                        "and nothing says where it lies; save it at the image's size"
                    )
                mask |= region
            return mask

    def _region(self, number: int) -> Mask:
        if self._last is None or self._last[0] != number:
            self._last = number, self._decode(number)
        return self._last[1]

    def _decode(self, number: int) -> Mask:
        which, frame = self._index.find(number)
        series, value = self._series[which], self._options.mask_value
        check_size(*series.shape, self._options.max_pixels)
        if series.content == "segments":  # a frame holds one segment, and its number is the value
            is_wanted = value is None or self._marks[number].segment in wanted_values(value)
            return np.asarray((series.read(frame, 0).stored != 0) & is_wanted)
        held = (
            series.read(frame, channel)
            for channel in range(len(series.channels))
            if not series.holds or series.holds(frame, channel)
        )
        regions = (inside(mask_samples(one, value), value, lossy=one.lossy) for one in held)
        return reduce(np.logical_or, regions)


@contextmanager
def _blaming_the_mask() -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"cannot use the mask: {error}") from None
