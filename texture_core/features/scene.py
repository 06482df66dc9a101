"""All that there is of one image: its channels, its colour, and an object's surroundings."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from texture_core.errors import ImageError
from texture_core.features.image import Box, Image, as_mask, as_pixels, bounding_box
from texture_core.kernels.arrays import Array, Mask

# Part of the keys of families with context: raise it when `surroundings` gives another box.
SURROUNDINGS_VERSION = 1
_MARGIN = 24


def surroundings(box: Box, shape: tuple[int, ...]) -> Box:
    """An object's bounding box with a little context, within an image that ends in (H, W).

    The result is all that any family sees of the object, so it can stand in for the image.

    >>> surroundings(np.s_[5:25, 50:70], (100, 80))
    (slice(0, 49, None), slice(26, 80, None))
    """
    return _widened(box, _MARGIN, shape)


def _widened(box: Box, margin: int, shape: tuple[int, ...]) -> Box:
    rows, columns = box
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[-2])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[-1])),
    )


class Scene:
    """A caller's arrays, as each kind of family takes them. Only what is asked for is prepared."""

    def __init__(
        self, pixels: ArrayLike, mask: ArrayLike | None = None, colour: ArrayLike | None = None
    ) -> None:
        self._pixels = pixels if isinstance(pixels, np.ndarray) else np.asarray(pixels)
        if self._pixels.ndim not in (2, 3) or not self._pixels.size:
            raise ImageError(
                f"expected a 2-D image or channels, not an array of shape {self._pixels.shape}"
            )
        self._shape = self._pixels.shape[-2:]
        self._mask = None if mask is None else as_mask(mask, self._shape)
        self._colour = None if colour is None else np.asarray(colour)
        if self._colour is not None and self._colour.shape != (3, *self._shape):
            raise ImageError(f"colour must have shape {(3, *self._shape)}, not {np.shape(colour)}")

    @cached_property
    def planes(self) -> list[Image]:
        if self._pixels.ndim == 2:
            return [Image.checked(self._pixels, self._mask)]
        valid = _valid_in_all(self._pixels, self._mask)
        return [Image.checked(plane, valid) for plane in np.asarray(self._pixels)]

    @cached_property
    def colour(self) -> Array | None:
        return None if self._colour is None else as_pixels(_finite(self._colour))

    @cached_property
    def close_up(self) -> Scene | None:
        """The mask's bounding box, or None where there is nothing to cut away."""
        if self._mask is None:
            return None
        # With the margin, a mask that fills its box is still a mask.
        box = (..., *_widened(bounding_box(self._mask), 1, self._shape))
        colour = None if self._colour is None else self._colour[box]
        return Scene(self._pixels[box], self._mask[box], colour)

    @cached_property
    def surroundings(self) -> Scene | None:
        """What lies in and around the valid pixels, unmasked. None where all are valid."""
        mask = self.planes[0].mask
        if mask is None:
            return None
        box = (..., *surroundings(bounding_box(mask), self._shape))
        colour = None if self._colour is None else _finite(self._colour)[box]
        return Scene(_finite(np.asarray(self._pixels))[box], None, colour)


def _valid_in_all(pixels: Array, mask: Mask | None) -> Mask | None:
    """Channels share one mask, so a pixel that is invalid in one is invalid in all."""
    valid = [] if mask is None else [mask]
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
