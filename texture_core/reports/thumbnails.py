"""Small pictures that can be embedded in a page."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from texture_core.archive.archive import Archive
from texture_core.errors import DamagedStoreError, TextureError

_SIDE = 192


def thumbnail(pixels: NDArray[Any], colour: NDArray[Any] | None = None) -> str:
    """A data address for the image (in colour, or its first channel), stretched to its range."""
    layers = pixels.reshape(-1, *pixels.shape[-2:])[:1] if colour is None else colour
    small = np.dstack([_shrunk(layer) for layer in layers])
    low, high = np.quantile(small, [0.005, 0.995])
    shown = np.clip((small - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(shown[..., 0] if colour is None else shown).save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _shrunk(plane: NDArray[Any]) -> NDArray[np.float32]:
    picture = Image.fromarray(np.nan_to_num(plane.astype(np.float32), posinf=0, neginf=0))
    picture.thumbnail((_SIDE, _SIDE))
    return np.asarray(picture)


def thumbnails(archive: Archive, ids: Iterable[str], *, dicom: bool) -> dict[str, str]:
    """By id. DICOM images are left out unless asked for, since names can be burned into them."""
    found = {}
    for image_id in sorted(set(ids)):  # neighbours share a partition
        if dicom or archive.item(image_id)["format"][0].as_py() != "dicom":
            try:
                found[image_id] = thumbnail(archive.pixels(image_id), archive.colour(image_id))
            except DamagedStoreError:
                raise
            except (TextureError, OSError):
                continue  # its pixels were not kept, and its source has moved or changed
    return found
