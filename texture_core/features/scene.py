"""All that there is of one image: its channels, its colour, and an object's surroundings."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import ImageError
from texture_core.features.image import Image, as_mask, as_pixels
from texture_core.kernels.arrays import Array, Mask

# Part of the keys of families with context: raise it when `surroundings` gives another box.
SURROUNDINGS_VERSION = 1
_MARGIN = 16

Box = tuple[slice, slice]
"""Rows and columns, as ``scipy.ndimage.find_objects`` gives them."""


def bounding_box(mask: Mask) -> Box:
    """The smallest box that holds a mask that is not empty."""
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def surroundings(box: Box, shape: tuple[int, ...]) -> Box:
    """An object's bounding box with a little context, within an image that ends in (H, W).

    The result is all that any family sees of the object, so it can stand in for the image.

    >>> surroundings(np.s_[5:25, 50:70], (100, 80))
    (slice(0, 41, None), slice(34, 80, None))
    """
    rows, columns = (
        slice(max(side.start - _MARGIN, 0), min(side.stop + _MARGIN, length))
        for side, length in zip(box, shape[-2:], strict=True)
    )
    return rows, columns


class Scene:
    """A caller's arrays, checked, as each kind of family takes them."""

    def __init__(
        self, pixels: ArrayLike, mask: ArrayLike | None = None, colour: ArrayLike | None = None
    ) -> None:
        self._pixels = as_pixels(pixels)
        shape = self._pixels.shape[-2:]
        if self._pixels.ndim == 2:
            self.planes = [Image.checked(pixels, mask)]
        else:
            valid = _valid_in_all(pixels, mask, shape)
            self.planes = [Image.checked(plane, valid) for plane in self._pixels]
        self._colour = None if colour is None else np.asarray(colour)
        if self._colour is not None and self._colour.shape != (3, *shape):
            raise ImageError(f"colour must have shape {(3, *shape)}, not {self._colour.shape}")

    @cached_property
    def whole(self) -> Image:
        """The first plane, with all channels and the colour."""
        image = Image(self.planes[0].pixels, self.planes[0].mask)
        image.channels = self.planes
        if self._colour is not None:
            image.colour = as_pixels(_finite(self._colour))
        return image

    @property
    def surroundings(self) -> Scene:
        """What lies in and around the mask, unmasked. With no mask, that is this scene."""
        return self if self.planes[0].mask is None else self._surroundings

    @cached_property
    def _surroundings(self) -> Scene:
        mask = self.planes[0].mask
        assert mask is not None
        box = (..., *surroundings(bounding_box(mask), mask.shape))
        colour = None if self._colour is None else _finite(self._colour)[box]
        return Scene(_finite(self._pixels)[box], None, colour)


def _valid_in_all(pixels: ArrayLike, mask: ArrayLike | None, shape: tuple[int, ...]) -> Mask | None:
    """Channels share one mask, so a pixel that is invalid in one is invalid in all."""
    valid = [] if mask is None else [as_mask(mask, shape)]
    if isinstance(pixels, np.ma.MaskedArray):
        valid.append(~np.ma.getmaskarray(pixels).any(axis=0))
    if (values := np.asarray(pixels)).dtype.kind == "f":
        valid.append(np.isfinite(values).all(axis=0))
    return np.logical_and.reduce(valid) if valid else None


def _finite(values: Array) -> Array:
    """With the lowest finite value in place of NaN and infinities, as when a file is read."""
    if values.dtype.kind != "f" or (finite := np.isfinite(values)).all():
        return values
    return np.where(finite, values, values[finite].min() if finite.any() else 0)
