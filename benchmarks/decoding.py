"""What `read_images` costs over the fastest bare decoder: ``python benchmarks/decoding.py``.

Both sides start from the file's path, on one thread. The bare decoders return stored samples;
`read_images` also checks the file and returns upright gray values. The allowance is 1.3 times
the bare decoder plus 0.5 ms.
"""

from __future__ import annotations

from collections import defaultdict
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
from commands import print_table, run_parts
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, get_frame
from skimage import data
from timing import best_seconds, limit_threads

from texture_core.inputs.images.reading import read_images

SIDES = (512, 2048)
ROUNDS = 5
Decoder = Callable[[Path], Any]


@dataclass(frozen=True)
class Form:
    name: str
    write: Callable[[Path], object]
    decoders: list[Decoder]
    suffix: str = ""


def from_bytes(decode: Callable[[bytes], Any]) -> Decoder:
    return lambda path: decode(path.read_bytes())


def picture(name: str, content: bytes, decode: Callable[[bytes], Any]) -> Form:
    decoders = [
        from_bytes(decode),
        lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED),
        lambda path: np.asarray(Image.open(path)),
    ]
    return Form(name, lambda path: path.write_bytes(content), decoders)


def tiff(name: str, pixels: Any, **options: Any) -> Form:
    decoders = [
        partial(tifffile.imread, maxworkers=1),
        from_bytes(imagecodecs.tiff_decode),
    ]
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

    return Form(name, write, [bare])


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
    yield Form(".npy", lambda path: np.save(path, words), [np.load], ".npy")
    yield Form(
        "Zarr",
        lambda path: zarr.create_array(path, data=words, chunks=(512, 512)),
        [lambda path: zarr.open_array(path, mode="r")[...]],
    )


def timed(form: Form, path: Path) -> str:
    form.write(path)
    bare = (partial(decode, path) for decode in form.decoders)
    seconds = best_seconds(lambda: list(read_images(path)), *bare, rounds=ROUNDS)
    ours, best = 1000 * seconds[0], 1000 * min(seconds[1:])
    return f"{ours:.2f} / {best:.2f}{' (over)' * (ours > 1.3 * best + 0.5)}"


def main(folder: Path) -> None:
    limit_threads()
    cells = defaultdict(list)
    for side in SIDES:
        for number, form in enumerate(forms(side)):
            cells[form.name].append(timed(form, folder / f"{side}-{number}{form.suffix}"))
    header = ["ms for `read_images` / the fastest bare decoder", *(f"{side} px" for side in SIDES)]
    print_table(header, ([name, *own] for name, own in cells.items()))


if __name__ == "__main__":
    run_parts(main, packages=["imagecodecs", "tifffile", "pydicom"])
