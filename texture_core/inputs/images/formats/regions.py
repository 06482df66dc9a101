"""Regions of a huge plane, put together from blocks that are kept for the regions beside them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from texture_core.inputs.images.frames import Array, Box

_KEPT_BYTES = 128 << 20
_LEAST_ROWS, _LEAST_COLUMNS = 64, 1024
"""Smaller blocks would cost more in calls, and on S3 in requests, than in decoding."""
_USUAL_CHANNELS = 6


class Blocks:
    """The decoded blocks of one file that were used last."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, Array] = OrderedDict()
        self._bytes = 0

    def get(self, key: object, load: Callable[[], Array]) -> Array:
        if key not in self._kept:
            self._kept[key] = load()
            self._bytes += self._kept[key].nbytes
        self._kept.move_to_end(key)
        return self._kept[key]

    def trim(self, spared: int) -> None:
        while self._bytes > _KEPT_BYTES and len(self._kept) > spared:
            self._bytes -= self._kept.popitem(last=False)[1].nbytes


@dataclass(frozen=True, eq=False)
class Regions:
    """Reads boxes of a plane. Tiles go row by row, so a shared block is usually decoded once."""

    load: Callable[[int, int, Box], Array]
    """Takes a frame, a channel and a box."""
    shape: tuple[int, int]
    chunk: tuple[int, int]
    itemsize: int
    samples: int
    blocks: Blocks

    def read(self, frame: int, channel: int, box: Box) -> Array:
        """(H, W), or (H, W, S) where there are colour samples."""
        rows, columns = box
        height, width = self._block_shape(rows.stop - rows.start)
        tops = range(rows.start - rows.start % height, rows.stop, height)
        lefts = range(columns.start - columns.start % width, columns.stop, width)

        def piece(top: int, left: int) -> Array:
            bottom, right = min(top + height, self.shape[0]), min(left + width, self.shape[1])
            block = self.blocks.get(
                (self, frame, channel, top, left, right),
                lambda: self.load(frame, channel, np.s_[top:bottom, left:right]),
            )
            return block[_within(rows, top), _within(columns, left)]

        bands = [np.concatenate([piece(top, left) for left in lefts], axis=1) for top in tops]
        self.blocks.trim(len(tops) * len(lefts))
        return np.concatenate(bands)

    def _block_shape(self, side: int) -> tuple[int, int]:
        """The shape of the cached blocks. Strips too wide to keep for a row of tiles are cut."""
        rows, columns = self.chunk
        height, width = rows * -(-_LEAST_ROWS // rows), columns * -(-_LEAST_COLUMNS // columns)
        if height > side:
            return height, width
        pixel = self.itemsize * (self.samples if self.samples > 1 else _USUAL_CHANNELS)
        widest = max(_KEPT_BYTES // ((side + height) * pixel), 4 * _LEAST_COLUMNS)
        return height, min(width, widest)


def _within(side: slice, start: int) -> slice:
    return slice(max(side.start - start, 0), side.stop - start)
