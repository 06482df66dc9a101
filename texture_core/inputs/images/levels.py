"""One level of a pyramid, and how its pixels map to those of the full resolution."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array, Box, Series
from texture_core.inputs.images.stacks import Stack
from texture_core.inputs.item import Part


@dataclass(frozen=True)
class Level:
    series: Series
    full: tuple[int, int]
    """The upright shape of level 0."""
    scale: tuple[float, float] = (1, 1)
    """How many rows and columns of level 0 make one of this level's."""
    deep: float = 1
    """How many slices of level 0 make one of this level's."""

    @classmethod
    def of(cls, series: Series, number: int) -> Level:
        full = series.upright_shape
        if not number or series.fault:
            return cls(series, full)
        levels = [series, *series.levels()]
        if number >= len(levels):
            sizes = (f"{k} ({one.shape[1]} x {one.shape[0]})" for k, one in enumerate(levels))
            raise ImageError(
                f"no level {number}: the file has level{'s' * (len(levels) > 1)} "
                f"{', '.join(sizes)}; correct images.level"
            )
        own = levels[number]
        down, across = map(_scale, full, own.upright_shape)
        spacing = series.spacing and (series.spacing[0] * down, series.spacing[1] * across)
        stacks = series.all_stacks()
        reduced = stacks if own.count == series.count else own.all_stacks()
        deep = _scale(len(stacks[0].frames), len(reduced[0].frames))
        steps = stacks[0].steps * [[deep], [down], [across]]
        own = replace(own, holds=series.holds, metadata=series.metadata, image=series.image)
        own = replace(
            own, spacing=spacing, stacks=lambda: [Stack(s.frames, steps) for s in reduced]
        )
        return cls(own, full, (down, across), deep)

    @property
    def shape(self) -> tuple[int, int]:
        return self.series.upright_shape

    def tile(self, box: Box) -> Part:
        left, top, right, bottom = self._edges(box)
        return Part(0, left, top, left, top, right, bottom)

    def object(self, number: int, centre: tuple[float, ...], box: tuple[slice, ...]) -> Part:
        (y, x), (rows, columns) = centre, box
        if self.scale == (1, 1):
            return Part(number, x, y, columns.start, rows.start, columns.stop, rows.stop)
        y = (y + 0.5) * self.scale[0] - 0.5
        x = (x + 0.5) * self.scale[1] - 0.5
        return Part(number, round(x, 2), round(y, 2), *self._edges((rows, columns)))

    def lesion(self, number: int, centre: tuple[float, ...], box: tuple[slice, ...]) -> Part:
        """A lesion's part, with its centre in voxels of level 0 and its slices in this level's."""
        z = round((centre[0] + 0.5) * self.deep - 0.5, 2)
        part = self.object(number, centre[1:], box[1:])
        return part._replace(z=z, front=box[0].start, back=box[0].stop)

    def _edges(self, box: Box) -> tuple[int, int, int, int]:
        (rows, columns), (down, across), (height, width) = box, self.scale, self.full
        right, bottom = round(columns.stop * across), round(rows.stop * down)
        left, top = round(columns.start * across), round(rows.start * down)
        return left, top, min(right, width), min(bottom, height)


def _scale(full: int, reduced: int) -> float:
    """The factor between two lengths. It is whole if rounding explains the difference."""
    whole = max(round(full / reduced), 1)
    return whole if abs(full / whole - reduced) <= 1 else full / reduced


def is_scaled_copy(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether two planes have the same proportions, but for rounding."""
    small, large = sorted((shape, other))
    scale = max(small) / max(large)
    return all(abs(a - b * scale) <= 2 for a, b in zip(small, large, strict=True))


def nearest(side: slice, length: int, other: int) -> Array:
    """Map these pixels of an axis of ``length`` to the nearest on one of ``other`` pixels."""
    return np.asarray((2 * np.arange(side.start, side.stop) + 1) * other // (2 * length))
