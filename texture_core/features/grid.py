"""How far apart an image's pixels are, and where they lie in the image they were cut from."""

from __future__ import annotations

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import UsageError


class Grid(NamedTuple):
    """Each field has an entry for every axis: (y, x) for a plane, and (z, y, x) for a volume."""

    spacing: tuple[float, ...]
    """The distance between neighbouring pixels, in millimetres."""
    start: tuple[int, ...] = ()
    whole: tuple[int, ...] = ()
    """For a box that was cut out: its first pixel in the whole image, and that image's shape.

    Resampling is centred on the whole image, so the box alone would give other values.
    """

    @classmethod
    def checked(cls, spacing: ArrayLike) -> Grid:
        """The grid of a caller's spacing.

        >>> Grid.checked([3, 1, 1]).spacing
        (3.0, 1.0, 1.0)
        """
        steps = np.asarray(spacing)
        is_numbers = steps.shape in ((2,), (3,)) and steps.dtype.kind in "uif"
        if not (is_numbers and (steps > 0).all() and np.isfinite(steps).all()):
            raise UsageError(
                "spacing must be a positive number for each axis, in the array's order: "
                f"(y, x) for a plane, or (z, y, x) for a volume, not {spacing!r}"
            )
        return cls(tuple(steps.astype(float).tolist()))

    @classmethod
    def from_text(cls, text: str) -> Grid | None:
        return cls(**{key: tuple(own) for key, own in json.loads(text).items()}) if text else None

    def to_text(self) -> str:
        """JSON, which gives back the very same numbers.

        >>> Grid((2, 0.5)).to_text()
        '{"spacing": [2.0, 0.5]}'
        """
        text = f'"spacing": {[*map(float, self.spacing)]}'
        if self.whole:
            text += f', "start": {[*map(int, self.start)]}, "whole": {[*map(int, self.whole)]}'
        return f"{{{text}}}"

    @property
    def is_volume(self) -> bool:
        return len(self.spacing) == 3

    @property
    def of_slices(self) -> Grid:
        """The grid within each of a volume's slices."""
        return Grid(self.spacing[-2:], self.start[-2:], self.whole[-2:])

    def cut(self, box: tuple[slice, ...], shape: tuple[int, ...]) -> Grid:
        """The grid of a box in an array of this shape.

        >>> Grid((2.0, 2.0)).cut((slice(4, 9), slice(1, 3)), (10, 10))
        Grid(spacing=(2.0, 2.0), start=(4, 1), whole=(10, 10))
        """
        start = [int(side.start) for side in box]
        for axis, before in enumerate(self.start):
            start[axis] += before
        return Grid(self.spacing, tuple(start), self.whole or shape)
