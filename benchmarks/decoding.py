"""What `read_images` costs over the fastest bare decoder: ``python benchmarks/decoding.py``.

Both sides start from the file's path, on one thread. The bare decoders return stored samples;
`read_images` also checks the file and returns upright gray values. The allowance is 1.3 times
the bare decoder plus 0.5 ms.
"""

from __future__ import annotations

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile
import zarr
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame
from skimage import data

from texture_core.inputs.images.reading import read_images

SIDES = (512, 2048)
ROUNDS = 9
Decoder = Callable[[Path], Any]


@dataclass(frozen=True)
class Form:
    name: str
    write: Callable[[Path], object]
    decoders: dict[str, Decoder]
    suffix: str = ""


def from_bytes(decode: Callable[[bytes], Any]) -> Decoder:
    return lambda path: decode(path.read_bytes())


def picture(name: str, content: bytes, decode: Callable[[bytes], Any]) -> Form:
    decoders: dict[str, Decoder] = {
        "imagecodecs": from_bytes(decode),
        "OpenCV": lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED),
        "Pillow": lambda path: np.asarray(Image.open(path)),
    }
    return Form(name, lambda path: path.write_bytes(content), decoders)


def tiff(name: str, pixels: Any, **options: Any) -> Form:
    decoders: dict[str, Decoder] = {
        "tifffile": partial(tifffile.imread, maxworkers=1),
        "imagecodecs": from_bytes(imagecodecs.tiff_decode),
    }
    return Form(name, lambda path: tifffile.imwrite(path, pixels, **options), decoders)


def dicom(name: str, pixels: Any, syntax: uid.UID, encode: Any = None, decode: Any = None) -> Form:
    def write(path: Path) -> None:
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
        dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
        if syntax == uid.RLELossless:
            dataset.compress(syntax)
        elif encode:
            dataset.PixelData = encapsulate([bytes(encode(pixels))])
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(path, enforce_file_format=True)

    def bare(path: Path) -> Any:
        dataset = pydicom.dcmread(path)
        return decode(get_frame(dataset.PixelData, 0)) if decode else dataset.pixel_array

    return Form(name, write, {"pydicom, imagecodecs" if decode else "pydicom": bare})


def forms(side: int) -> Iterator[Form]:
    random = np.random.default_rng(0)

    def enlarged(pixels: Any) -> Any:
        smooth = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_CUBIC)
        return (smooth + random.normal(0, 2, smooth.shape)).clip(0, 255)

    shades = enlarged(data.camera())
    gray, words = shades.astype(np.uint8), (shades * 16).astype(np.uint16)
    rgb = enlarged(data.astronaut()).astype(np.uint8)
    for name, pixels in (("8-bit", gray), ("16-bit", words), ("RGB", rgb)):
        yield picture(f"PNG {name}", imagecodecs.png_encode(pixels), imagecodecs.png_decode)
    for name, pixels in (("gray", gray), ("RGB", rgb)):
        content = imagecodecs.jpeg8_encode(pixels, level=90)
        yield picture(f"JPEG {name}", content, imagecodecs.jpeg8_decode)
    yield picture("BMP gray", imagecodecs.bmp_encode(gray), imagecodecs.bmp_decode)
    yield tiff("TIFF", words)
    yield tiff("TIFF RGB", rgb)
    yield tiff("TIFF LZW", words, compression="lzw", predictor=True)
    yield tiff("OME-TIFF deflate", words, compression="zlib", tile=(256, 256), ome=True)
    yield dicom("DICOM", words, uid.ExplicitVRLittleEndian)
    run_lengths = partial(imagecodecs.dicomrle_decode, dtype=np.uint16)
    yield dicom("DICOM RLE", words, uid.RLELossless, decode=run_lengths)
    lossless = partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12)
    yield dicom(
        "DICOM lossless JPEG", words, uid.JPEGLosslessSV1, lossless, imagecodecs.jpeg8_decode
    )
    jpeg_ls = imagecodecs.jpegls_encode, imagecodecs.jpegls_decode
    yield dicom("DICOM JPEG-LS", words, uid.JPEGLSLossless, *jpeg_ls)
    wavelets = partial(imagecodecs.jpeg2k_encode, codecformat="J2K", reversible=True)
    yield dicom("DICOM JPEG 2000", words, uid.JPEG2000Lossless, wavelets, imagecodecs.jpeg2k_decode)
    yield Form(".npy", lambda path: np.save(path, words), {"NumPy": np.load}, ".npy")
    yield Form(
        "Zarr",
        lambda path: zarr.create_array(path, data=words, chunks=(512, 512)),
        {"zarr": lambda path: zarr.open_array(path, mode="r")[...]},
    )


def best_times(decoders: dict[str, Decoder], path: Path) -> dict[str, float]:
    """Milliseconds. The decoders take turns, so that a busy machine slows them alike."""
    best = dict.fromkeys(decoders, float("inf"))
    for _ in range(ROUNDS):
        for name, decode in decoders.items():
            start = time.process_time()
            decode(path)
            best[name] = min(best[name], 1000 * (time.process_time() - start))
    return best


def main() -> None:
    cv2.setNumThreads(1)
    print("| Form | Side | Fastest bare decoder | Its ms | `read_images` ms | Within allowance |")
    print("|---|--:|---|--:|--:|---|")
    for side in SIDES:
        for form in forms(side):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"image{form.suffix}")
                form.write(path)
                times = best_times({"": lambda path: list(read_images(path))} | form.decoders, path)
            ours = times.pop("")
            name, bare = min(times.items(), key=lambda entry: entry[1])
            verdict = "yes" if ours <= 1.3 * bare + 0.5 else "no"
            print(f"| {form.name} | {side} | {name} | {bare:.2f} | {ours:.2f} | {verdict} |")


if __name__ == "__main__":
    main()
