"""NRRD, whole or as a .nhdr file with its data file, and 3D Slicer's segmentations."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import count, takewhile
from math import prod
from typing import Any

import nrrd
import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats import voxels
from texture_core.inputs.images.formats.axes import Shape, Take
from texture_core.inputs.images.frames import Array, Frame, InputFile, Series, interleaved
from texture_core.inputs.images.guards import cut_short, damaged, decoding, quietly
from texture_core.inputs.images.stacks import Vectors, millimetres

Header = Mapping[str, Any]

_LONGEST_HEADER = 1 << 22
_LONGEST_TEXT = 1 << 27
_PACKINGS: dict[str, voxels.Packing] = {
    **dict.fromkeys(("gzip", "gz"), "gzip"),
    **dict.fromkeys(("bzip2", "bz2"), "bzip2"),
    "raw": "raw",
}
_TO_LPS = {
    **dict.fromkeys(("right-anterior-superior", "ras", "rast"), voxels.RAS_TO_LPS),
    **dict.fromkeys(("left-anterior-superior", "las", "last"), np.array([1.0, -1.0, 1.0])),
}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_LETTERS = {"rgb-color": "S", "rgba-color": "S", "3-color": "S", "time": "T", "list": "T"}


def read(source: InputFile) -> list[Series]:
    header, end = _header(source)
    is_segmentation = "Segment0_ID" in header
    with decoding("NRRD", quote=False), quietly():
        shape = tuple(int(size) for size in header["sizes"][::-1])
        axes = _axes(header, is_segmentation)
        steps, origin = _geometry(header, axes)
        tables, names = _segments(header, shape, axes) if is_segmentation else ([], {})
    take = _array_reader(source, header, end, axes, shape)
    series = voxels.scan(axes, shape, take, steps, origin, interleaved)
    if not is_segmentation:
        return [series]

    def read_layer(frame: int, layer: int) -> Frame:
        labels = series.read(frame, layer).stored
        return Frame(tables[layer].take(labels.astype(np.intp), mode="clip"))

    return [replace(series, read=read_layer, content="layers", segments=names.copy)]


def _header(source: InputFile) -> tuple[Header, int]:
    """Return the fields and their length. A blank line ends them, unless the data is elsewhere."""
    head = b""
    while not (blank := re.search(rb"\n\r?\n", head)) and (more := source.file.read(1 << 16)):
        head += more
        if len(head) > _LONGEST_HEADER:
            raise damaged("NRRD", "its header is absurdly long")
    if not blank and not re.search(rb"\ndata ?file:", head):
        raise cut_short("NRRD")
    end = blank.end() if blank else len(head)
    text = head[:end].decode(errors="replace")
    if re.search(r"\ndata ?file: *(LIST\b|.*%\d*d\S* +-?\d+ )", text):
        raise ImageError("its voxels are spread over several files; save it as one .nrrd file")
    with decoding("NRRD", quote=False), quietly():
        return nrrd.read_header(text.split("\n")), end


def _axes(header: Header, is_segmentation: bool) -> str:
    """A letter for each axis, from the slowest. A list is one of time points, or of layers."""
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * header["dimension"])]
    ways = header.get("space directions", [[0]] * len(kinds))
    spatial, letters = iter("XYZ"), ""
    for kind, way, _ in zip(kinds, ways, header["sizes"], strict=True):
        if kind in _SPATIAL_KINDS and way is not None and not np.isnan(way).any():
            letters += next(spatial, "T")
        else:
            letters += "C" if is_segmentation else _LETTERS.get(kind, "C")
    if "Y" not in letters:
        raise damaged("NRRD", "its axes are not those of an image")
    return letters[::-1]


def _geometry(header: Header, axes: str) -> tuple[Vectors, Vectors | None]:
    own = [len(axes) - 1 - axes.index(axis) for axis in "XYZ" if axis in axes]
    units = header.get("space units") or header.get("units", [""] * len(axes))[own[0] :]
    steps, unit = np.eye(3), millimetres(units[0]) or 1.0
    if "space directions" not in header:
        lengths = np.nan_to_num(abs(header.get("spacings", np.ones(len(axes)))[own]))
        steps[range(len(own)), range(len(own))] = np.where(lengths > 0, lengths * unit, 1)
        return steps[::-1, ::-1], None
    ways = np.array([header["space directions"][k][:3] for k in own], np.float64) * unit
    steps[: len(own), : ways.shape[1]] = ways
    if len(own) == 2:
        steps[2] = np.cross(*steps[:2]) / np.linalg.norm(np.cross(*steps[:2]))
    if "space" not in header and "space origin" not in header:
        return steps[::-1], None
    origin = np.append(header.get("space origin", ()), [0, 0, 0])[:3] * unit
    to_lps = _TO_LPS.get(header.get("space", "").lower().removesuffix("-time"), 1.0)
    return steps[::-1] * to_lps, origin * to_lps


def _segments(header: Header, shape: Shape, axes: str) -> tuple[list[Array], dict[int, str]]:
    """For each layer, a table from stored values to the numbers of segments; and their names.

    A segment's number is its stored value. If two segments share one, all are counted from 1.
    """
    layers = prod(size for size, axis in zip(shape, axes, strict=True) if axis == "C")
    segments = [
        (
            int(header.get(f"Segment{k}_Layer", k if layers > 1 else 0)),
            int(header.get(f"Segment{k}_LabelValue", 1)),
        )
        for k in takewhile(lambda k: f"Segment{k}_ID" in header, count())
    ]
    values = [value for _, value in segments]
    if layers > len(segments) or not 0 < min(values) <= max(values) < 1 << 16:
        raise damaged("NRRD", "its segments are invalid")
    tables = np.zeros((layers, max(values) + 2), np.uint16)
    names = {}
    for k, (layer, value) in enumerate(segments):
        tables[layer, value] = number = value if len(set(values)) == len(values) else k + 1
        names[number] = str(header.get(f"Segment{k}_Name", ""))
    return list(tables), names


def _array_reader(source: InputFile, header: Header, end: int, axes: str, shape: Shape) -> Take:
    """A function that reads voxels. pynrrd holds three copies, so it parses only text."""
    file, encoding = source.file, str(header.get("encoding")).lower()
    if name := header.get("data file", header.get("datafile")):
        file, end = voxels.open_data_file(source, name), 0
    if header.get("line skip", header.get("lineskip")) or encoding == "hex":
        raise ImageError("its voxels are stored in a way that cannot be read; save it with gzip")
    length = file.seek(0, os.SEEK_END) - end
    if encoding not in _PACKINGS:
        if encoding not in ("ascii", "text", "txt") or length > _LONGEST_TEXT:
            raise ImageError(
                "its encoding is unknown, or it is too large to read as text; save it with gzip"
            )
        whole = cache(lambda: _parsed(header, voxels.inflated(file, "raw", end).read(), shape))
        return lambda index: whole()[index]
    dtype = _parsed(header, b"0", (1,)).dtype
    dtype = dtype.newbyteorder(">" if header.get("endian") == "big" else "<")
    skip = header.get("byte skip", header.get("byteskip", 0))
    if skip == -1 and encoding == "raw":  # the voxels are the end of the file
        skip = max(length - prod(shape) * dtype.itemsize, 0)
    body = voxels.Body(file, _PACKINGS[encoding], end, skip)
    return voxels.array_reader(body, axes, shape, dtype, "NRRD")


def _parsed(header: Header, text: bytes, shape: Shape) -> Array:
    with decoding("NRRD", quote=False), quietly():
        fields = {"type": header["type"], "encoding": "text", "dimension": len(shape)}
        fields["sizes"] = np.array(shape[::-1])
        return np.asarray(nrrd.read_data(fields, io.BytesIO(text), index_order="C"))
