"""Small pictures that can be embedded in a page."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from texture_core.archive.archive import Archive
from texture_core.errors import DamagedStoreError, TextureError
from texture_core.inputs.images.plane import Plane
from texture_core.reports.colours import Rgb

_SIDE = 192
_OUTLINE = (255, 221, 0)
_AIR, _SOFT_TISSUE = (-1100, -900), (-160, 240)
"""In Hounsfield units. The second is the window in which radiologists view the body."""
_TINTS = {
    "green": (0, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 0.8, 0.8),
    "orange": (0.9, 0.5, 0),
    "red": (1, 0, 0),
    "gray": (0.5, 0.5, 0.5),
    "blue": (0.1, 0.3, 1),
}
_NUCLEAR = re.compile("dapi|hoechst|dna|nucle", re.IGNORECASE)

Limits = Sequence[tuple[float, float]]
"""A black and a white for each channel, or for all. Without any, each image has its own."""


def tints(channels: Sequence[object]) -> list[str]:
    """Each channel's colour in a composite. Microscopists expect a nuclear stain in blue.

    >>> tints(["DAPI", "actin", 3])
    ['blue', 'green', 'magenta']
    """
    free, names = list(_TINTS), []
    for channel in map(str, channels):
        free = free or list(_TINTS)
        wanted = "blue" if _NUCLEAR.search(channel) else channel.lower()
        names.append(free.pop(free.index(wanted) if wanted in free else 0))
    return names


def channels_of(archive: Archive) -> Sequence[object]:
    """Those that the store's pictures are composed of."""
    channels = archive.snapshot.reading.get("channel")
    return channels if isinstance(channels, list | tuple) and len(channels) > 1 else ()


def resized(layers: NDArray[Any], size: tuple[int, int]) -> NDArray[np.float32]:
    """(H, W) or (C, H, W) values as (C, height, width), for a size of (width, height)."""

    def one(plane: NDArray[Any]) -> NDArray[np.float32]:
        if plane.dtype != np.uint8:
            plane = np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0)
        return np.asarray(Image.fromarray(plane).resize(size, reducing_gap=2), np.float32)

    return np.stack([one(plane) for plane in layers.reshape(-1, *layers.shape[-2:])])


def limits_of(layers: NDArray[Any], is_colour: bool) -> NDArray[np.float32]:
    """Each layer's black and white, which leave out a few stray values.

    Colours of 8 bits are left as they are, since a stain's hue and depth mean something.
    """
    step = max(layers.shape[1:]) // 1024 + 1
    sample = layers[:, ::step, ::step].reshape(len(layers), -1)
    low, high = np.nan_to_num(np.nanquantile(sample, [0.005, 0.998], axis=1)).astype(np.float32)
    if is_colour:
        low[:], high[:] = (0, 255) if 2 < high.max() <= 255 else (low.min(), high.max())
    return np.column_stack([low, high])


def mixing(count: int, channels: Sequence[object]) -> list[tuple[float, float, float]]:
    """The red, green and blue that each of so many layers adds to a composite."""
    names = tints(channels if len(channels) == count else range(count))
    return [_TINTS[name] for name in names] if count > 1 else [(1, 1, 1)]


def composed(
    layers: NDArray[np.float32],
    is_colour: bool,
    channels: Sequence[object] = (),
    limits: Limits = (),
) -> Rgb:
    """(H, W, 3) for the screen. Each channel is stretched to its limits, and NaN is background."""
    low, high = np.array(limits or limits_of(layers, is_colour), np.float32).T
    shown = np.moveaxis(layers, 0, -1) - low
    shown /= np.where(high != low, high - low, 1)
    shown = np.nan_to_num(shown.clip(0, 1, out=shown), copy=False, nan=0.96 * is_colour)
    if not is_colour:
        shown = shown @ np.array(mixing(len(layers), channels), np.float32)
    return np.asarray((255 * shown.clip(0, 1)).round(), np.uint8)


def edges(regions: NDArray[Any], width: int = 1) -> NDArray[np.bool_]:
    """The pixels that are within ``width`` of another region."""
    from scipy.ndimage import maximum_filter, minimum_filter

    size = 2 * width + 1
    return np.asarray(maximum_filter(regions, size) != minimum_filter(regions, size))


def picture(
    pixels: NDArray[Any],
    colour: NDArray[Any] | None = None,
    mask: NDArray[np.bool_] | None = None,
    channels: Sequence[object] = (),
    side: int = _SIDE,
    spacing: Sequence[float] = (1, 1),
    limits: Limits = (),
) -> Rgb:
    """A plane, reduced or enlarged to one size in its true proportions, with its mask outlined."""
    height, width = np.multiply(pixels.shape[-2:], spacing).tolist()
    pixels = pixels if limits else windowed(pixels, mask)
    scale = side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    shown = composed(
        resized(pixels if colour is None else colour, size), colour is not None, channels, limits
    )
    if mask is not None:
        cover = resized(mask * np.uint8(255), size)[0]
        shown[edges(cover > min(127, cover.max() / 2))] = _OUTLINE  # a speck keeps its outline
    return shown


def picture_of(
    plane: Plane,
    channels: Sequence[object] = (),
    side: int = _SIDE,
    *,
    outlined: bool = True,
    limits: Limits = (),
) -> Rgb:
    """The ``picture`` of a plane, or of a volume's telling slice."""
    plane = plane.slice()
    spacing = plane.grid.spacing if plane.grid else (1, 1)
    mask = plane.mask if outlined else None
    return picture(plane.pixels, plane.colour, mask, channels, side, spacing, limits)


def windowed(pixels: NDArray[Any], mask: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    """A CT slice, cut off to the values of soft tissue and of its lesion. Others are unchanged.

    Padding, air and bone would otherwise leave the organs a few shades of one gray.
    """
    if pixels.ndim != 2 or pixels.dtype.kind not in "if":
        return pixels
    shares = (np.mean((pixels >= low) & (pixels <= high)) for low, high in (_AIR, _SOFT_TISSUE))
    if min(shares) < 0.01:
        return pixels
    low, high = _SOFT_TISSUE
    if mask is not None and 0 < mask.mean() < 0.5:
        darkest, brightest = np.quantile(pixels[mask], [0.1, 0.9]).astype(int).tolist()
        low, high = min(low, darkest), max(high, brightest)
    return pixels.clip(low, high)


def data_address(picture: Rgb, format: str = "jpeg") -> str:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, format, quality=85, subsampling=0)
    return f"data:image/{format};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def thumbnails(archive: Archive, ids: Iterable[str], *, dicom: bool) -> dict[str, str]:
    return {name: data_address(one) for name, one in pictures(archive, ids, dicom=dicom).items()}


def pictures(
    archive: Archive, ids: Iterable[str], *, dicom: bool, side: int = _SIDE, z: int | None = None
) -> dict[str, Rgb]:
    """By id. DICOM images are left out unless asked for, since names can be burned into them.

    A volume shows its slice ``z``, or by default a telling one.
    """
    found, channels, has_masks = {}, channels_of(archive), bool(archive.snapshot.masks)
    for image_id in sorted(set(ids)):  # neighbours share a partition
        if dicom or archive.item(image_id)["format"][0].as_py() != "dicom":
            try:
                plane = archive.slice(image_id, z)
            except DamagedStoreError:
                raise
            except (TextureError, OSError):
                continue  # its pixels were not kept, and its source has moved or changed
            found[image_id] = picture_of(plane, channels, side, outlined=has_masks)
    return found
