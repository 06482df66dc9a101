"""NIfTI-1 and NIfTI-2, whole or as a pair of .hdr and .img files, and Analyze."""

from __future__ import annotations

import os
import re
from math import isfinite, prod
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from texture_core.inputs.images.colour import rescaled
from texture_core.inputs.images.formats import voxels
from texture_core.inputs.images.frames import Array, Frame, InputFile, Series, interleaved
from texture_core.inputs.images.guards import cut_short, damaged, decoding, quietly
from texture_core.inputs.images.stacks import Vectors

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code of the unit, in a metre and in a micrometre
_CIFTI = range(3000, 3100)


def read(source: InputFile) -> list[Series]:
    packing: voxels.Packing = "gzip" if source.file.read(2) == b"\x1f\x8b" else "raw"
    with decoding("NIfTI", quote=False), quietly():
        header = _header(source, packing)
        sizes, dtype = [int(size) for size in header.get_data_shape()], header.get_data_dtype()
        magic, offset = header["magic"].item(), int(header["vox_offset"])
        is_nifti = magic[:2] in (b"n+", b"ni")
        steps, origin = _geometry(header, is_nifti)
        slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if is_nifti and int(header["intent_code"]) in _CIFTI:
        return []  # values on the vertices of a surface
    if not 2 <= len(sizes) <= 7:
        raise damaged("NIfTI", "its number of axes is not that of an image")
    if magic.startswith(b"n+"):
        body = voxels.Body(source.file, packing, 0, offset or int(header.single_vox_offset))
    else:
        name = re.sub(r"(?i)hdr(?=(\.gz)?$)", _data_suffix, os.path.basename(source.location))
        body = voxels.Body(voxels.open_data_file(source, name), packing, 0, offset)

    width, height, depth, times, *channels = [*sizes, 1, 1, 1]
    axes, shape = "CTZYX", [prod(channels), times, depth, height, width]
    if dtype.names:  # red, green, blue and perhaps alpha
        axes, shape, dtype = axes + "S", [*shape, len(dtype.names)], np.dtype(np.uint8)
    if not (slope and isfinite(slope)) or "S" in axes:
        slope, intercept = 1.0, 0.0
    intercept = intercept if isfinite(intercept) else 0.0

    def to_frame(stored: Array) -> Frame:
        is_plain = (slope, intercept) == (1, 0)
        return interleaved(stored if is_plain else rescaled(slope, intercept, stored))

    take = voxels.array_reader(body, axes, tuple(shape), dtype, "NIfTI")
    return [voxels.scan(axes, tuple(shape), take, steps, origin, to_frame)]


def _header(source: InputFile, packing: voxels.Packing) -> Any:
    """Parse the header alone, without nibabel's checks, which would log their complaints."""
    stream = voxels.inflated(source.file, packing)
    start = stream.read(4)
    kind = Nifti2Header if start in (b"\x1c\2\0\0", b"\0\0\2\x1c") else Nifti1Header
    block = start + stream.read(kind.sizeof_hdr - 4)
    if len(block) < kind.sizeof_hdr:
        raise cut_short("NIfTI")
    return kind(block, "<" if start[0] else ">", check=False)  # type: ignore[no-untyped-call]


def _geometry(header: Any, is_nifti: bool) -> tuple[Vectors, Vectors | None]:
    """The steps and origin of the sform, or else the qform, or else only a voxel's sides."""
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0) if is_nifti else 1.0
    lengths = np.nan_to_num(abs(header["pixdim"][1:4].astype(np.float64)))
    lengths[lengths == 0] = 1
    header["pixdim"][:4] = -1 if header["pixdim"][0] < 0 else 1, *lengths
    for code, get in (("sform_code", header.get_sform), ("qform_code", header.get_qform)):
        if is_nifti and header[code] > 0 and np.linalg.det(affine := get()):
            places = affine[:3].T * voxels.RAS_TO_LPS * unit
            return places[2::-1], places[3]
    return np.diag(lengths[::-1] * unit), None


def _data_suffix(match: re.Match[str]) -> str:
    return "IMG" if match[0].isupper() else "img"
