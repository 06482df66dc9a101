"""A mask file, and which of its planes belongs to which plane of an image."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import mask_samples
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import FrameIndex, Mask, check_size
from texture_core.inputs.images.mask_values import inside
from texture_core.inputs.options import ReadOptions


class MaskFile:
    """The masks of an image of ``count`` planes, decoded when they are asked for."""

    def __init__(self, location: str, opened: ExitStack, options: ReadOptions, count: int) -> None:
        self._options = options
        self._last: tuple[int, Mask] | None = None
        with _blaming_the_mask():
            _, self._series = open_series(location, opened, options.max_pixels, None)
            self._index = FrameIndex([range(series.count) for series in self._series])
            if not self._index.count:
                raise ImageError("it is not an image")
            if self._index.count not in (1, count):
                raise ImageError(
                    f"it has {self._index.count} planes and the image has {count}; "
                    "give one, or one for each"
                )

    def read(self, position: int) -> Mask:
        """The mask of the image's plane at ``position``."""
        position %= self._index.count
        if self._last is None or self._last[0] != position:
            with _blaming_the_mask():
                self._last = position, self._decode(position)
        return self._last[1].copy()

    def _decode(self, position: int) -> Mask:
        number, frame = self._index.find(position)
        series = self._series[number]
        check_size(*series.shape, self._options.max_pixels)
        regions = (
            inside(mask_samples(series.read(frame, channel)), self._options.mask_value)
            for channel in range(len(series.channels))
            if not series.holds or series.holds(frame, channel)
        )
        return reduce(np.logical_or, regions)


@contextmanager
def _blaming_the_mask() -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"cannot use the mask: {error}") from None
