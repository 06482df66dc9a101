"""Small pictures that can be embedded in a page."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from texture_core.errors import DamagedStoreError, TextureError
from texture_core.pipeline.archive import Archive

_SIDE = 192


def thumbnail(pixels: NDArray[Any]) -> str:
    """A data address for the image (its first channel), stretched as the features see it."""
    plane = pixels.reshape(-1, *pixels.shape[-2:])[0].astype(np.float32)
    picture = Image.fromarray(np.nan_to_num(plane, posinf=0, neginf=0))
    picture.thumbnail((_SIDE, _SIDE))
    small = np.asarray(picture)
    low, high = np.quantile(small, [0.005, 0.995])
    gray = np.clip((small - low) * (255 / ((high - low) or 1)), 0, 255).astype(np.uint8)
    encoded = io.BytesIO()
    Image.fromarray(gray).save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def thumbnails(archive: Archive, ids: Iterable[str], *, dicom: bool) -> dict[str, str]:
    """By id. DICOM images are left out unless asked for, since names can be burned into them."""
    found = {}
    for image_id in sorted(set(ids)):  # neighbours share a segment
        if dicom or archive.row(image_id)["format"] != "dicom":
            try:
                found[image_id] = thumbnail(archive.pixels(image_id))
            except DamagedStoreError:
                raise
            except (TextureError, OSError):
                continue  # its pixels were not kept, and its source has moved or changed
    return found
