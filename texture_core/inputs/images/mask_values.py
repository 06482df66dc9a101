"""The one rule that turns a mask's stored values into the region that it marks."""

from __future__ import annotations

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array, Mask
from texture_core.inputs.options import MaskValue, wanted_values

_MOST_LISTED = 8
_FEWEST_SHADES = 32  # smaller whole numbers are labels: nobody blurs an edge with so few
_NOISE = 1 / 6  # how far ringing strays from a value, as a share of the highest
_BLOCK_AREA, _BLOCK_ERROR = 128, 5  # two blocks of JPEG, and how far a flat one may be off


def inside(values: Array, mask_value: MaskValue | None = None, *, lossy: bool = False) -> Mask:
    """Where one plane of a mask, (H, W) or RGB (H, W, 3), is inside.

    That is where it has ``mask_value``, or by default where it is neither zero nor NaN. Ringing
    and blurred edges are first rounded to the values that were drawn; ``lossy`` says that a codec
    such as JPEG has surely left some. Several values with no zero among them raise
    ``ImageError``, as any of them may be the background.
    """
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=1, neginf=1)
    if mask_value is not None:
        return _having(values, wanted_values(mask_value), lossy)
    strength = _strength(values)
    region = above_zero(strength, lossy)
    noise = _NOISE * float(strength.max()) if lossy else 0
    has_no_zero = strength.min() > noise if lossy else region.all()
    if has_no_zero and _spread(values) > noise:
        raise lacks_zero(values)
    return region


def lacks_zero(values: Array) -> ImageError:
    return ImageError(
        f"its values are {_listed(values)}, with no zero to mark the outside; "
        "set images.mask_value to the value that is inside, or to a list"
    )


def above_zero(strength: Array, lossy: bool = False) -> Mask:
    """Where a plane is not zero, with a soft edge cut halfway to the lowest drawn value."""
    drawn = _drawn_values(strength, lossy)
    if drawn is None:
        return np.asarray(strength != 0)
    region: Mask = strength >= drawn[0] / 2
    return region | _faint_labels(strength, ~region) if lossy else region


def is_blurred(values: Array) -> bool:
    """Whether this is a two-valued mask in white whose edge is soft, and so no label image."""
    if values.dtype.kind != "u" or (top := values.max()) not in (255, 65535):
        return False
    drawn = _drawn_values(_strength(values), lossy=False)
    return drawn is not None and drawn.tolist() == [top]


def _faint_labels(strength: Array, outside: Mask) -> Mask:
    """Labels that are no brighter than ringing, but are flat over more than a JPEG block."""
    seeds = _flat(strength) & outside & (strength > float(strength.min()) + _BLOCK_ERROR)
    values, areas = np.unique(strength[seeds], return_counts=True)
    labels = values[areas > _BLOCK_AREA]
    if not len(labels):
        return np.zeros_like(outside)
    from scipy.ndimage import binary_propagation

    reach = outside & (strength >= labels[0] / 2)
    return np.asarray(binary_propagation(seeds & np.isin(strength, labels), mask=reach))


def _having(values: Array, wanted: tuple[int | str, ...], lossy: bool) -> Mask:
    if values.ndim == 3 and values.dtype == np.uint16 and any(isinstance(w, str) for w in wanted):
        values = values >> 8  # colours are named with 8 bits
    samples = np.atleast_3d(values)
    targets = [list(bytes.fromhex(w[1:])) if isinstance(w, str) else [w] for w in wanted]
    return np.asarray(np.any([_near(samples, target, lossy) for target in targets], axis=0))


def _near(samples: Array, target: list[int], lossy: bool) -> Mask:
    """Where the samples have the target's value, or are nearer to it than to any other drawn."""
    exact: Mask = (samples == np.array(target)).all(axis=2)
    if samples.dtype.kind == "b":
        return exact
    distance = _strength(abs(samples - np.array(target, np.float32)))
    if distance.min() > _NOISE * distance.max():
        return exact
    drawn = _drawn_values(distance, lossy)
    return exact if drawn is None else distance < drawn[0] / 2


def _drawn_values(strength: Array, lossy: bool) -> Array | None:
    """The values above zero that a blurred or ringing mask was drawn with; None for a crisp one."""
    if strength.dtype.kind == "b":
        return None
    top = strength.max()
    between = (strength != 0) & (strength != top)
    if top <= 0 or not between.any():
        return None
    if top < _FEWEST_SHADES and (strength.dtype.kind != "f" or not (strength % 1).any()):
        return None
    if not lossy and strength.min() > _NOISE * top:
        return None
    drawn = _solid_values(strength)
    drawn = drawn[drawn > (_NOISE * top if lossy else 0)]
    strong = strength[strength >= top / 2]
    if not len(drawn) or drawn[-1] < top / 2:  # the shape is too thin to have a flat part
        found, counts = np.unique(strong, return_counts=True)
        drawn = np.append(drawn, found[counts.argmax()])
    if lossy:
        return drawn
    # A picture that was blanked outside its region is no blurred mask: few of its values repeat.
    is_drawing = np.isin(strong, drawn).mean() >= 0.15
    return drawn if is_drawing and _has_soft_edge(strength, drawn) else None


def _solid_values(strength: Array) -> Array:
    """The values that lie mostly in flat patches of 3 x 3 pixels or more, in increasing order."""
    flat = _flat(strength)
    padded = np.pad(flat, 1)
    across = padded[:, :-2] | padded[:, 1:-1] | padded[:, 2:]
    in_patch = across[:-2] | across[1:-1] | across[2:]
    marked = strength != 0
    patches, areas = np.unique(strength[in_patch & marked], return_counts=True)
    loose = np.sort(strength[~in_patch & marked])
    strays = np.searchsorted(loose, patches, "right") - np.searchsorted(loose, patches, "left")
    return np.asarray(patches[areas >= strays])


def _flat(strength: Array) -> Mask:
    """Where a pixel equals its eight neighbours."""
    flat = np.zeros(strength.shape, bool)
    middle = strength[:, 1:-1]
    across = (middle == strength[:, :-2]) & (middle == strength[:, 2:])
    down = (middle[1:-1] == middle[:-2]) & (middle[1:-1] == middle[2:])
    flat[1:-1, 1:-1] = across[:-2] & across[1:-1] & across[2:] & down
    return flat


def _has_soft_edge(strength: Array, drawn: Array) -> bool:
    """Whether values just below the lowest drawn one form a slope up to it, as a blur does."""
    level = drawn[0]
    if level < _FEWEST_SHADES and float(level).is_integer() and (level != 1 or len(drawn) > 1):
        return False
    short = (strength >= level / 2) & (strength < level)
    padded = np.pad(strength, 1)
    beside = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    rising = np.max([side[short] for side in beside], axis=0) > strength[short]
    return bool(short.any() and rising.mean() >= 0.5)


def _strength(values: Array) -> Array:
    """One number for each pixel, which is zero only for black."""
    if values.ndim == 2:
        return values
    planes = np.moveaxis(values if values.dtype.kind in "bu" else abs(values), 2, 0)
    return np.asarray(np.maximum(np.maximum(planes[0], planes[-1]), planes[len(planes) // 2]))


def _spread(values: Array) -> float:
    highest, lowest = values.max(axis=(0, 1)), values.min(axis=(0, 1))
    return float(np.max(highest.astype(np.float64) - lowest))


def _listed(values: Array) -> str:
    """The commonest values, written as the setting takes them."""
    flat, axis = values.reshape(-1, *values.shape[2:]), 0 if values.ndim == 3 else None
    found, counts = np.unique(flat, axis=axis, return_counts=True)
    common = found[np.sort(np.argsort(-counts, kind="stable")[:_MOST_LISTED])]
    names = [_name(value) for value in common] + ["others"] * (len(found) > _MOST_LISTED)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _name(value: Array) -> str:
    if value.ndim == 0 or (value == value[0]).all():
        return str(value.flat[0]).removesuffix(".0")
    colour = value >> 8 if value.dtype == np.uint16 else value
    return f'"#{colour.astype(np.uint8).tobytes().hex()}"'
