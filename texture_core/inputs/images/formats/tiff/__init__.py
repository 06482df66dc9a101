"""TIFF and BigTIFF: plain pages, ImageJ hyperstacks, OME-TIFF and microscope makers' dialects.

``chain`` finds the pages, and this module or ``ome`` arranges them into series. ``pages`` decodes
them, with ``segments`` for a part of a page.
"""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from tifffile import TIFF, TiffFile, TiffPage

from texture_core.inputs.images.formats.slides import without_extras
from texture_core.inputs.images.formats.tiff.chain import Link, follow_chain
from texture_core.inputs.images.formats.tiff.pages import Pages
from texture_core.inputs.images.frames import InputFile, Series, with_voxel_size
from texture_core.inputs.images.guards import cut_short, decoding
from texture_core.inputs.images.stacks import millimetres

_UNDESCRIBED = ("generic", "uniform")
_DIALECTS = TIFF.FILE_FLAGS - {"uniform", "multipage", "geotiff", "gdal", "metaseries"}


def read(source: InputFile) -> list[Series]:
    with decoding("TIFF"):
        # tifffile would follow these dialects into other files, which are items of their own.
        tiff = TiffFile(source.file, name="image", is_ome=False, is_mmstack=False, is_ndtiff=False)
        links = follow_chain(tiff, source.file)
        first = tiff.pages.first
        is_ome = first.is_ome
        pages = Pages(source, tiff, [link.offset for link in links])
    if is_ome:
        from texture_core.inputs.images.formats.tiff import ome

        if (images := ome.read(source, pages, first.description)) is not None:
            return without_extras(images)
    with decoding("TIFF"):
        series = [] if _is_plain(tiff, links) else tiff.series
        described = [one for one in series if one.kind not in _UNDESCRIBED]
        names = _channel_names(tiff) if described else []
        is_cut = not described and tiff.is_imagej and _is_cut_hyperstack(tiff, len(links))
        full = [one for one in described if not one.keyframe.is_reduced] or described[:1]
        sides, unit = _voxel_size(tiff)
    if is_cut:
        raise cut_short("TIFF")
    found = without_extras([(one.name, pages.series(one, names)) for one in full])
    return [with_voxel_size(one, sides, unit) for one in found or _plain_series(pages, links)]


def _voxel_size(tiff: TiffFile) -> tuple[list[float | None], float | None]:
    """The sides and unit in an LSM or ImageJ file. Other files give only a size in print."""
    if tiff.is_lsm:
        return [(tiff.lsm_metadata or {}).get(f"VoxelSize{axis}") for axis in "ZYX"], 1e3
    imagej = tiff.imagej_metadata if tiff.is_imagej else None
    if not imagej or not ((unit := millimetres(imagej.get("unit"))) or "spacing" in imagej):
        return [None] * 3, None
    across, down = tiff.pages.first.resolution
    depth = imagej.get("spacing", 1)  # ImageJ leaves out a spacing of 1
    sides = (
        abs(depth) if isinstance(depth, int | float) else 0,
        down and 1 / down,
        across and 1 / across,
    )
    units = [millimetres(imagej.get(f"{axis}unit")) or unit or 1 for axis in "zyx"]
    return [side * own for side, own in zip(sides, units, strict=True)], unit and 1


def _is_plain(tiff: TiffFile, links: list[Link]) -> bool:
    """Whether nothing arranges the pages, so that tifffile need not parse each to find out."""
    first = tiff.pages.first
    if len(links) == 1 and not first.description and not first.is_stk:
        return True
    if first.shaped_description == json.dumps({"shape": first.shape}):  # written page by page
        return not first.subifds and len({link[1:] for link in links}) == 1
    return len(links) > 1 and not any(getattr(tiff, f"is_{name}") for name in _DIALECTS)


def _plain_series(pages: Pages, links: list[Link]) -> list[Series]:
    """A series for each run of like pages, without thumbnails, masks and pyramid levels."""
    samples: dict[bytes, TiffPage] = {}
    runs: list[tuple[TiffPage, list[int], list[int]]] = []
    for layout, run in groupby(range(len(links)), lambda number: links[number].layout):
        numbers = list(run)
        if layout not in samples:
            samples[layout] = pages[numbers[0]]
        page = samples[layout]
        if not page.subfiletype & 0b101 and not (runs and _is_level(page, runs[-1][0])):
            runs.append((page, numbers, []))
        elif runs:
            runs[-1][2].extend(numbers)
    if runs and runs[-1][1][-1]:
        pages.single(pages[runs[-1][1][-1]])  # a file that is cut in its last page gives no plane
    return [_run_of_pages(pages, *run) for run in runs or [(pages[0], [0], [])]]


def _run_of_pages(pages: Pages, page: TiffPage, numbers: list[int], reduced: list[int]) -> Series:
    if numbers == [page.index]:
        return pages.single(page, reduced)
    sample = pages.single(page)
    depth = sample.count

    def locate(frame: int, channel: int) -> tuple[int, int, int]:
        return numbers[frame // depth], frame % depth, channel

    return pages.joined(sample, depth * len(numbers), sample.channels, locate)


def _is_cut_hyperstack(tiff: TiffFile, count: int) -> bool:
    """Whether planes are lost. Past 4 GB ImageJ writes one directory, so no chain breaks."""
    promised = (tiff.imagej_metadata or {}).get("images", 1)
    first = tiff.pages.first
    end = first.dataoffsets[-1] + first.databytecounts[-1]
    # A slice that another program took out of a stack may keep the stack's description.
    return bool(promised > count == 1 and first.offset < end < tiff.filehandle.size - 16)


def _channel_names(tiff: TiffFile) -> list[str]:
    labels: Any = ()
    if tiff.is_lsm:
        labels = (tiff.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", ())
    elif tiff.is_imagej and (imagej := tiff.imagej_metadata):
        labels = imagej.get("Labels", ())[: imagej.get("channels", 0)]
    return [] if isinstance(labels, str) else [str(label).partition("\n")[0] for label in labels]


def _is_level(page: TiffPage, base: TiffPage) -> bool:
    """Whether a page is an unflagged pyramid level: tiled, smaller and equally proportioned."""
    scale = page.imagewidth / max(base.imagewidth, 1)
    proportional = abs(page.imagelength - base.imagelength * scale) <= 2
    return base.is_tiled and page.is_tiled and scale < 0.6 and proportional
