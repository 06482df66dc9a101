"""The readers of image formats. ``open_series`` picks one by a file's content.

Each format has a module with ``read(source) -> list[Series]``. The other modules are shared:
``axes`` takes planes from an n-dimensional array, ``regions`` reads parts of a huge plane,
``voxels`` reads the body of a NIfTI or NRRD file, ``exif`` gives the orientation, and ``slides``
leaves out a slide's label and overview.
"""

from __future__ import annotations

import os
import re
import zlib
from contextlib import ExitStack
from importlib import import_module

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import InputFile, Series
from texture_core.inputs.images.guards import watched
from texture_core.inputs.side_files import is_side_file
from texture_core.inputs.sources.naming import READABLE_SUFFIXES
from texture_core.locations import is_s3, open_binary

_HEAD_BYTES, _PACKED_BYTES = 512, 4096


def _signatures(patterns: dict[str, bytes]) -> dict[str, re.Pattern[bytes]]:
    return {name: re.compile(pattern, re.DOTALL) for name, pattern in patterns.items()}


_READABLE = _signatures(
    {
        # First, because a DICOM preamble may itself be a TIFF header. Old archives have no
        # preamble and start with an element of group 2 or 8: explicit, implicit or big endian.
        "dicom": rb".{128}DICM|(DICM)?[\x02\x08]\0[\0-\x20]\0([A-Z]{2}|.\0\0\0)"
        rb"|\0\x08\0[\0-\x20][A-Z]{2}",
        "png": rb"\x89PNG",
        "jpeg": rb"\xff\xd8\xff",
        "tiff": rb"II[*+]\0|MM\0[*+]",
        "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
        "npy": rb"\x93NUMPY",
        "nrrd": rb"NRRD000",
        # Each begins with the length of its header. An Analyze header is a file of just that.
        "nifti": rb"(\x5c\x01\0\0|\0\0\x01\x5c)(.{340}n[+i]1\0|.{344}\Z)"
        rb"|(\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2\0",
    }
)
_UNREADABLE = _signatures(
    {
        "GIF": rb"GIF8[79]a",
        "WebP": rb"RIFF.{4}WEBP",
        "HEIF or AVIF": rb".{4}ftyp(hei[cx]|m[is]f1|avi[fs])",
        "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
        "JPEG XL": rb"\0\0\0\x0cJXL ",
        "Netpbm": rb"P[1-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
        "Photoshop": rb"8BPS\0[\x01\x02]",
        "OpenEXR": rb"\x76\x2f\x31\x01",
        "FITS": rb"SIMPLE  =",
        "MRC": rb".{208}MAP [\x44\x11]",
        "Zeiss CZI": rb"ZISRAWFILE",
        "Nikon ND2": rb"\xda\xce\xbe\x0a",
        "Leica LIF": rb"\x70\0\0\0.{4}\x2a",
    }
)
_SURE_SUFFIXES = tuple({*READABLE_SUFFIXES} - {".bif", ".scn", ".stk", ".zarr"})
"""A file with one of these must be an image. Those left out have other uses too."""
_UNREADABLE_SUFFIXES = (
    *(".gif", ".webp", ".heic", ".heif", ".avif", ".jp2", ".j2k", ".jxl", ".pgm", ".ppm", ".pbm"),
    *(".tga", ".mha", ".mhd", ".czi", ".nd2", ".lif", ".oib", ".oir", ".vsi", ".ims", ".dm3"),
    *(".dm4", ".mrxs", ".dcm.gz", ".tif.gz"),
)
_REMEDY = "convert it to TIFF, PNG, DICOM, NIfTI or OME-Zarr, or leave it out with images.exclude"


def open_series(
    location: str, opened: ExitStack, max_pixels: int, tags: tuple[str, ...] = ()
) -> tuple[str, list[Series]]:
    """A format's name and the file's series, which can be read until ``opened`` closes."""
    name = os.path.basename(location.rstrip("/"))
    if is_side_file(name):
        return "", []
    try:
        file = opened.enter_context(open_binary(location))
    except OSError as error:
        # S3 has no folders: there, a Zarr image is a key that does not exist.
        if os.path.isdir(location) or (is_s3(location) and isinstance(error, FileNotFoundError)):
            found = import_module(f"{__name__}.zarr").read(location, max_pixels)
            if found is not None or not is_s3(location):
                return "zarr", found or []
        raise
    head = file.read(_HEAD_BYTES)
    inner = _inflated(head + file.read(_PACKED_BYTES)) if head.startswith(b"\x1f\x8b") else b""
    file.seek(0)
    for format, signature in _READABLE.items():
        if signature.match(inner or head if format == "nifti" else head):
            source = InputFile(location, watched(file), max_pixels, tags, opened)
            return format, import_module(f"{__name__}.{format}").read(source)
    _refuse_if_a_picture(name.lower(), head)
    return "", []


def is_dicom(head: bytes) -> bool:
    return bool(_READABLE["dicom"].match(head))


def _inflated(packed: bytes) -> bytes:
    """The head of what a gzip file holds, which is how NIfTI usually comes."""
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(packed, _HEAD_BYTES)
    except zlib.error:
        return b""


def _refuse_if_a_picture(name: str, head: bytes) -> None:
    """Raise if an unreadable file seems to be an image, so that it is not skipped silently."""
    for format, signature in _UNREADABLE.items():
        if signature.match(head):
            raise ImageError(f"{format} is not a format that can be read; {_REMEDY}")
    for suffix in _UNREADABLE_SUFFIXES:
        if name.endswith(suffix):
            raise ImageError(f"{suffix} is not a format that can be read; {_REMEDY}")
    if name.endswith(_SURE_SUFFIXES):
        if not head:
            cause = "the file is empty"
        elif head.startswith(b"version https://git-lfs"):
            cause = "the file is only a Git LFS pointer"
        else:
            cause = "the file is named as an image, but its content is in no known image format"
        raise ImageError(f"{cause}; copy or export it again")
