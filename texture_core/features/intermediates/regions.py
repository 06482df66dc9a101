"""The region that an image's mask, or its main object, covers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from texture_core import kernels
from texture_core.features.image import Box, Image, bounding_box
from texture_core.features.intermediates.gray_levels import gray_levels
from texture_core.kernels.arrays import Array, Mask


class Cutout(NamedTuple):
    """A region within its bounding box, so that values do not depend on what it was cut from."""

    box: Box
    inside: Mask
    framed: Array
    """``inside`` as the kernels of outlines take it."""

    @classmethod
    def of(cls, mask: Mask) -> Cutout:
        box = bounding_box(mask)
        return cls(box, mask[box], kernels.outline.padded(mask[box]))


def valid_region(image: Image) -> Cutout:
    """The mask, or the whole plane."""
    return Cutout.of(np.ones(image.shape, bool) if image.mask is None else image.mask)


def main_region(image: Image) -> Cutout:
    """The mask, or else the largest 8-connected component above Otsu's threshold."""
    if image.mask is not None:
        return image.shared(valid_region)
    codes = gray_levels(image, None, kernels.region.LEVELS, "linear")
    return Cutout.of(kernels.region.largest_bright_component(codes))
