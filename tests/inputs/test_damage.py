"""Cut and corrupted files give planes or an ImageError: never a crash, a hang or a huge array.

Each form is tried in a process of its own, under a time limit and (on Linux) a memory limit.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from pydicom import uid

from tests.inputs.samples import GRAY, RGB, SIGNED, dicom, item, replace, stack
from texture_core.errors import ImageError
from texture_core.inputs.images.reading import read_images

TRIALS = int(os.environ.get("TEXTURE_CORE_DAMAGE_TRIALS", "120"))
SPARE_MEMORY = 1 << 30


def pillow(format, mode, **options):
    return lambda path: Image.fromarray(RGB).convert(mode).save(path, format, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def compressed(syntax, encode=None):
    return lambda path: dicom(path, stack(2), syntax, encode, BitsStored=12)


def npy(path):
    with path.open("wb") as file:
        np.save(file, np.asfortranarray(stack(2)))


def ome_zarr(path):
    group = zarr.create_group(path, zarr_format=2)
    group.create_array("0", data=stack(2), chunks=(1, 40, 56), compressors={"id": "blosc"})
    group.attrs["multiscales"] = [{"axes": list("zyx"), "datasets": [{"path": "0"}]}]


_RESCALE = item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=-9)])
FORMS = {
    "pictures": [
        *(pillow("PNG", mode) for mode in ("L", "P", "RGBA")),
        *(pillow("JPEG", mode, progressive=mode == "RGB") for mode in ("L", "RGB", "CMYK")),
        *(pillow("BMP", mode) for mode in ("1", "P", "RGB")),
    ],
    "tiff": [
        tiff(stack(2), metadata=None),
        tiff(stack(2), compression="lzw", rowsperstrip=16),
        tiff(RGB, compression="jpeg", tile=(32, 32), bigtiff=True),
        tiff(stack(2), imagej=True, metadata={"axes": "CYX"}),
        tiff(stack(2), ome=True, metadata={"axes": "ZYX", "UUID": "urn:uuid:1"}),
        pillow("TIFF", "P"),
        tiff(stack(1)[0], compression="lzw", predictor=True, rowsperstrip=16),
    ],
    "dicom": [
        lambda path: dicom(
            path, SIGNED, PixelPaddingValue=-5, SharedFunctionalGroupsSequence=[_RESCALE]
        ),
        lambda path: dicom(path, RGB, SamplesPerPixel=3, PhotometricInterpretation="YBR_FULL"),
        lambda path: dicom(path, GRAY, uid.ImplicitVRLittleEndian, RescaleSlope=0.5),
        compressed(uid.DeflatedExplicitVRLittleEndian),
        compressed(uid.RLELossless),
        compressed(uid.JPEGLosslessSV1, lambda a: imagecodecs.jpeg8_encode(a, lossless=True)),
        compressed(uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        compressed(uid.JPEG2000, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="J2K")),
    ],
    "arrays": [
        npy,
        ome_zarr,
        lambda path: zarr.create_array(path, data=GRAY, shards=(40, 56), chunks=(20, 28)),
    ],
}


def damage(content, random):
    if random.random() < 0.2:
        return content[: random.integers(len(content))]
    damaged = bytearray(content)
    for _ in range(random.integers(1, 5)):
        near = random.integers(min(len(content), 700))  # headers are at either end
        place = random.choice([near, near, -1 - near, random.integers(len(content))])
        damaged[place] = random.choice([0, 1, 255, random.integers(256), random.integers(48, 58)])
    return bytes(damaged)


def try_damaged(path, seed):
    """How many damaged copies were refused."""
    parts = sorted(p for p in path.rglob("*") if p.is_file()) if path.is_dir() else [path]
    refused = 0
    for trial in range(TRIALS):
        random = np.random.default_rng([seed, trial])
        part = parts[random.integers(len(parts))]
        content = part.read_bytes()
        replace(part, damage(content, random))
        try:
            for plane in read_images(path, channel=0, max_pixels=1_000_000):
                assert plane.pixels.ndim == 2
                assert np.isfinite(plane.pixels).all()
        except ImageError:
            refused += 1
        replace(part, content)
    return refused


@pytest.mark.parametrize("family", FORMS)
def test_damage_gives_planes_or_a_named_error(tmp_path, family):
    command = [sys.executable, "-m", "tests.inputs.test_damage", family, str(tmp_path)]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=TRIALS)


def main(family, folder):
    paths = [Path(folder, str(k)) for k in range(len(FORMS[family]))]
    for path, write in zip(paths, FORMS[family], strict=True):
        write(path)
        assert list(read_images(path, channel=0))
    if sys.platform == "linux":
        import resource

        import psutil

        limit = psutil.Process().memory_info().vms + SPARE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    warnings.simplefilter("ignore")
    for seed, path in enumerate(paths):
        assert try_damaged(path, seed) > TRIALS // 10


if __name__ == "__main__":
    main(*sys.argv[1:])
