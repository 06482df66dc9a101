"""The one rule that turns a mask's stored values into the region that it marks."""

from __future__ import annotations

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array, Mask
from texture_core.inputs.options import MaskValue

_MOST_LISTED = 8


def inside(values: Array, mask_value: MaskValue | None = None) -> Mask:
    """Where one plane of a mask, (H, W) or RGB (H, W, 3), is inside.

    That is where it has ``mask_value``, or by default where it is neither zero nor NaN.
    Several values with no zero among them raise ``ImageError``, as any may be the background.
    """
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
    if mask_value is not None:
        wanted = mask_value if isinstance(mask_value, tuple) else (mask_value,)
        return np.asarray(np.any([_has(values, one) for one in wanted], axis=0))
    region: Mask = values != 0 if values.ndim == 2 else values.any(axis=2)
    if region.all() and (values != values[:1, :1]).any():
        raise ImageError(
            f"the mask has no zero to mark the outside, only the values {_listed(values)}; "
            "set images.mask_value to the one that is inside, or to a list"
        )
    return region


def _has(values: Array, wanted: int | str) -> Mask:
    sample = list(bytes.fromhex(wanted[1:])) if isinstance(wanted, str) else [wanted]
    return np.asarray((np.atleast_3d(values) == sample).all(axis=2))


def _listed(values: Array) -> str:
    found = np.unique(values) if values.ndim == 2 else np.unique(values.reshape(-1, 3), axis=0)
    return ", ".join(map(str, found[:_MOST_LISTED]))
