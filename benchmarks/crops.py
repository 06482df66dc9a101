"""Any number of small images, cut from three of scikit-image's pictures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

import imagecodecs
import numpy as np
import zarr
from skimage import data

PICTURES = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
LABELS = np.array(list(PICTURES))
LABELLED = 900
CHEAP = '[[features]]\nkind = "lbp"'


def crops(start: int, count: int, side: int) -> np.ndarray:
    """Image k is a noisy crop of picture k % 3."""
    random = np.random.default_rng(start)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.stack(list(PICTURES.values())), (side, side), axis=(1, 2)
    )
    places = random.integers(512 - side, size=(2, count))
    noise = random.integers(4, size=(count, side, side), dtype=np.uint8)
    return windows[np.arange(start, start + count) % 3, *places] ^ noise


def write_stack(path: Path, count: int, side: int = 16) -> Path:
    array = zarr.create_array(
        path, shape=(count, side, side), chunks=(1024, side, side), dtype="u1"
    )
    for start in range(0, count, 102_400):
        array[start : start + 102_400] = crops(start, min(102_400, count - start), side)
    return path


def file_name(k: int) -> str:
    return f"{k // 1000:04}/{k:07}.png"


def write_files(
    folder: Path, numbers: range, side: int = 16, name: Callable[[int], str] = file_name
) -> None:
    """A thousand to a folder."""
    for start in numbers[::1000]:
        some = range(start, min(start + 1000, numbers.stop))
        (folder / name(start)).parent.mkdir(parents=True, exist_ok=True)
        for k, crop in zip(some, crops(start, len(some), side), strict=True):
            (folder / name(k)).write_bytes(imagecodecs.png_encode(crop, level=1))


def write_labels(path: Path, numbers: Iterable[int], name: Callable[[int], str] = str) -> Path:
    path.write_text("path,label\n" + "".join(f"{name(k)},{LABELS[k % 3]}\n" for k in numbers))
    return path
