"""All that there is of one image: its channels, its colour, and an object's surroundings."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import ImageError
from texture_core.features.grid import Grid
from texture_core.features.image import Box, Image, as_mask, bounding_box
from texture_core.features.slices import pooled_slices, slice_of
from texture_core.kernels.arrays import Array, Mask

# Part of the keys of families with context: raise it when `surroundings` gives another box.
SURROUNDINGS_VERSION = 1
_MARGIN = 24


Frame = Literal["whole", "close-up", "surroundings"]
"""All of an image, its mask's bounding box, or the unmasked ``surroundings`` of that box."""


class View(NamedTuple):
    planes: list[Image]
    colour: Array | None
    box: Box | None = None
    """What was cut out, unless it is the whole."""


def surroundings(box: Box, shape: tuple[int, ...]) -> Box:
    """An object's bounding box with a little context, within an image that ends in its axes.

    The result is all that any family sees of the object, so it can stand in for the image.

    >>> surroundings(np.s_[5:25, 50:70], (100, 80))
    (slice(0, 49, None), slice(26, 80, None))
    """
    return _widened(box, _MARGIN, shape)


def _widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    """This runs several times for each object, and ``min`` and ``max`` would double its time."""
    sides = []
    for axis, side in enumerate(box, -len(box)):
        start, stop, end = side.start - margin, side.stop + margin, shape[axis]
        sides.append(slice(start if start > 0 else 0, stop if stop < end else end))
    return tuple(sides)


class Scene:
    """A caller's arrays, as each kind of family takes them. Only what is asked for is prepared."""

    def __init__(
        self,
        pixels: ArrayLike,
        mask: ArrayLike | None = None,
        colour: ArrayLike | None = None,
        grid: Grid | None = None,
    ) -> None:
        self._pixels, self._grid = np.asanyarray(pixels), grid or Image.grid
        self.is_volume = self._grid.is_volume
        self._axes = len(self._grid.spacing)
        if self._pixels.ndim - self._axes not in (0, 1) or not self._pixels.size:
            expected = "a volume" if self.is_volume else "a 2-D image"
            raise ImageError(
                f"expected {expected} or channels, not an array of shape {self._pixels.shape}"
            )
        self._shape = self._pixels.shape[-self._axes :]
        self._mask = None if mask is None else as_mask(mask, self._shape)
        self._colour = None if colour is None else np.asarray(colour)
        if self._colour is not None and self._colour.shape != (3, *self._shape):
            raise ImageError(
                f"colour must have shape {(3, *self._shape)}, not {self._colour.shape}"
            )
        self._views: dict[Frame, View] = {}
        self._slices: list[tuple[Scene, float]] = []

    def view(self, frame: Frame) -> View:
        """An image for each channel, and the colour. Without a mask, all frames are the same."""
        if frame not in self._views:
            self._views[frame] = self._cut(frame)
        return self._views[frame]

    def grid(self, view: View) -> Grid:
        return self._grid if view.box is None else self._grid.cut(view.box, self._shape)

    def slices(self) -> list[tuple[Scene, float]]:
        """The slices that stand for a volume, each with its weight. The weights add up to 1."""
        if not self._slices:
            for z, weight in pooled_slices(self._pixels, self._mask).items():
                colour = None if self._colour is None else self._colour[:, z]
                self._slices.append((Scene(*slice_of(self._pixels, self._mask, z), colour), weight))
        return self._slices

    def _cut(self, frame: Frame) -> View:
        pixels, mask, colour = self._pixels, self._mask, self._colour
        if frame == "surroundings":
            mask = self.view("whole").planes[0].mask  # NaN makes a mask too
        if frame == "whole":
            return View(self._planes(pixels, mask), colour)
        if mask is None:
            return self.view("whole")
        # With a margin of one pixel, a mask that fills its box is still a mask.
        box = _widened(bounding_box(mask), 1 if frame == "close-up" else _MARGIN, self._shape)
        if frame == "close-up":
            planes = self._planes(pixels[..., *box], mask[box])
        else:
            planes = self._planes(finite(np.asarray(pixels))[..., *box], None)
        return View(planes, None if colour is None else colour[:, *box], box)

    def _planes(self, pixels: Array, mask: Mask | None) -> list[Image]:
        if pixels.ndim == self._axes:
            return [Image.checked(pixels, mask, self._axes)]
        valid = _valid_in_all(pixels, mask)
        return [Image.checked(plane, valid, self._axes) for plane in np.asarray(pixels)]


def _valid_in_all(pixels: Array, mask: Mask | None) -> Mask | None:
    """Channels share one mask, so a pixel that is invalid in one is invalid in all."""
    valid: list[Any] = [] if mask is None else [mask]
    if isinstance(pixels, np.ma.MaskedArray):
        valid.append(~np.ma.getmaskarray(pixels).any(axis=0))
    if (values := np.asarray(pixels)).dtype.kind == "f":
        valid.append(np.isfinite(values).all(axis=0))
    return np.logical_and.reduce(valid) if valid else None


def finite(values: Array) -> Array:
    """With the lowest finite value in place of NaN and infinities, as when a file is read."""
    if values.dtype.kind != "f" or (is_finite := np.isfinite(values)).all():
        return values
    return np.where(is_finite, values, values[is_finite].min() if is_finite.any() else 0)
