"""Files of each kind of source, cut from scikit-image's colour photographs.

The shapes are oblong and odd, so that no kernel meets a size that suits it. Each writer puts
image ``k`` in ``folder/images`` and any mask in ``folder/masks``, and returns where they are.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import nrrd
import numpy as np
import tifffile
from skimage import data
from volumes import SPACING, write_nifti, write_slices

PHOTOGRAPHS = data.coffee(), data.chelsea(), data.immunohistochemistry(), data.astronaut()
Shape = tuple[int, ...]


class Sample(NamedTuple):
    files: list[Path]
    """One, or one for each channel."""
    mask: Path | None = None


def photograph(k: int, shape: Shape) -> np.ndarray:
    """With fresh noise, so that no two are alike and an enlarged one is not unnaturally smooth."""
    pixels = cv2.resize(PHOTOGRAPHS[k % len(PHOTOGRAPHS)], shape[::-1])
    return pixels ^ np.random.default_rng(k).integers(4, size=pixels.shape, dtype=np.uint8)


def twelve_bits(k: int, shape: Shape) -> np.ndarray:
    if len(shape) == 3:
        plane = twelve_bits(k, shape[1:])
        return np.stack([np.roll(plane, z, axis=0) for z in range(shape[0])])
    return photograph(k, shape) @ np.array([5, 9, 2], np.uint16)


def ellipse(shape: Shape, share: float) -> np.ndarray:
    axes = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in shape)]
    return (sum(axis**2 for axis in axes) < share**2).astype(np.uint8)


def place(folder: Path, name: str) -> Path:
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    return path


def tiff(folder: Path, name: str, pixels: np.ndarray, **options: object) -> Path:
    tifffile.imwrite(path := place(folder, name), pixels, **options)
    return path


def gray(folder: Path, k: int, shape: Shape) -> Sample:
    return Sample([tiff(folder, f"images/{k}.tif", twelve_bits(k, shape))])


def masked(folder: Path, k: int, shape: Shape) -> Sample:
    return gray(folder, k, shape)._replace(mask=tiff(folder, f"masks/{k}.tif", ellipse(shape, 0.9)))


def colour(folder: Path, k: int, shape: Shape) -> Sample:
    path = place(folder, f"images/{k}.jpg")
    path.write_bytes(imagecodecs.jpeg8_encode(photograph(k, shape), level=92))
    return Sample([path])


def objects(folder: Path, k: int, shape: Shape) -> Sample:
    """An object in each cell of a grid."""
    cell = ellipse((37, 43), 0.7)
    numbers = np.arange(shape[0] // 37 * (shape[1] // 43), dtype=np.uint16) + 1
    labels = np.kron(numbers.reshape(shape[0] // 37, -1), cell)
    labels = np.pad(labels, [(0, rest) for rest in np.subtract(shape, labels.shape)])
    return colour(folder, k, shape)._replace(mask=tiff(folder, f"masks/{k}.tif", labels))


def slide(folder: Path, k: int, shape: Shape) -> Sample:
    layout = {"tile": (240, 240), "compression": "jpeg"}
    return Sample([tiff(folder, f"images/{k}.tif", photograph(k, shape), **layout)])


def channels(folder: Path, k: int, shape: Shape) -> Sample:
    planes = {c: twelve_bits(3 * k + c, shape) for c in (1, 2, 3)}
    return Sample([tiff(folder, f"images/{k}_w{c}.tif", one) for c, one in planes.items()])


def lesion(folder: Path, k: int, shape: Shape) -> Path:
    return write_nifti(folder / f"masks/{k}.nii.gz", ellipse(shape, 0.3))


def nifti(folder: Path, k: int, shape: Shape) -> Sample:
    path = write_nifti(folder / f"images/{k}.nii.gz", twelve_bits(k, shape))
    return Sample([path], lesion(folder, k, shape))


def raw_nrrd(folder: Path, k: int, shape: Shape) -> Sample:
    header = {"space": "LPS", "space directions": np.diag(SPACING[::-1]), "encoding": "raw"}
    path = place(folder, f"images/{k}.nrrd")
    nrrd.write(str(path), twelve_bits(k, shape).T, header | {"space origin": np.zeros(3)})
    return Sample([path], lesion(folder, k, shape))


def series(folder: Path, k: int, shape: Shape) -> Sample:
    write_slices(path := folder / f"images/{k}", twelve_bits(k, shape))
    return Sample([path], lesion(folder, k, shape))


def z_stack(folder: Path, k: int, shape: Shape) -> Sample:
    layout = {"imagej": True, "metadata": {"axes": "ZYX", "spacing": 2}}
    return Sample([tiff(folder, f"images/{k}.tif", twelve_bits(k, shape), **layout)])
