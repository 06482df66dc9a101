"""OME-TIFF. Each file of a set gives only the planes that it holds, so that none counts twice."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from xml.etree.ElementTree import Element, fromstring

from tifffile import TiffFile

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.tiff.pages import Pages
from texture_core.inputs.images.frames import InputFile, Series, with_voxel_size
from texture_core.inputs.images.guards import cut_short, damaged, decoding, watched
from texture_core.inputs.images.stacks import Stack, millimetres
from texture_core.locations import open_binary


def read(source: InputFile, pages: Pages, description: str) -> list[tuple[str, Series]] | None:
    """Each image's name and planes; None when the metadata maps no plane to any page."""
    with decoding("OME-TIFF"):
        root = fromstring(description)
    uuid, name = root.get("UUID"), os.path.basename(source.location)
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        companion = os.path.basename(pointer.get("MetadataFile", "").replace("\\", "/"))
        try:
            root = _companion(source.location.removesuffix(name) + (companion or "metadata"))
        except FileNotFoundError:
            if pages.count > 1:  # or its stains would be taken for separate pictures
                raise ImageError(
                    f"its planes are described in {companion!r}; put that file beside it"
                ) from None
    if root.find(".//{*}TiffData") is None:
        return None
    own = _own_file(root, uuid, name)
    images = []
    for image in root.iterfind("{*}Image"):
        for pixels in image.iterfind("{*}Pixels"):
            blocks = [b for b in pixels.iterfind("{*}TiffData") if _file_of(b) in (None, own)]
            if series := _series(pixels, blocks, pages):
                images.append((image.get("Name", ""), series))
    return images


def _companion(location: str) -> Element:
    with open_binary(location) as opened, decoding("OME companion"):
        file = watched(opened)
        is_tiff = file.read(2) in (b"II", b"MM")
        file.seek(0)
        return fromstring(TiffFile(file).pages.first.description if is_tiff else file.read())


def _file_of(block: Element) -> tuple[str, str] | None:
    link = block.find("{*}UUID")
    return None if link is None else ((link.text or "").strip(), link.get("FileName", ""))


def _own_file(root: Element, uuid: str | None, name: str) -> tuple[str, str] | None:
    """Which of the files that the metadata lists is this one, even after renaming."""
    listed = {file for block in root.iterfind(".//{*}TiffData") if (file := _file_of(block))}
    by_uuid = {file for file in listed if file[0] == uuid}
    by_name = {file for file in listed if file[1] == name}
    for candidates in (by_uuid, by_name, listed):
        if len(candidates) == 1:
            return candidates.pop()
    if listed:
        raise damaged("OME-TIFF", "it is none of the files that its own metadata lists")
    return None


def _series(pixels: Element, blocks: list[Element], pages: Pages) -> Series | None:
    if not blocks:
        return None
    first = pages[_number(blocks[0], "IFD", 0)]
    sample = pages.single(first)
    per_page = len(sample.channels)
    sizes = {axis: _number(pixels, f"Size{axis}", 1) for axis in "ZCT"}
    sizes["C"] = max(1, sizes["C"] // first.samplesperpixel)
    order = pixels.get("DimensionOrder", "XYCZT")[2:]
    if sorted(order) != sorted(sizes) or not all(sizes.values()) or sizes["C"] >> 16:
        raise damaged("OME-TIFF", "its dimensions are invalid")

    held: dict[tuple[int, ...], dict[int, int]] = {}  # frame -> channel -> page
    for block in blocks:
        for page, place in _planes(block, order, sizes, pages.count):
            frame = tuple(place[axis] for axis in reversed(order) if axis != "C")
            held.setdefault(frame, {})[place["C"]] = page
    frames = [held[frame] for frame in sorted(held)]

    def stacks() -> list[Stack]:
        by_time: dict[int, list[int]] = {}
        for number, frame in enumerate(sorted(held)):
            by_time.setdefault(frame[order.index("T") < order.index("Z")], []).append(number)
        if any(len(numbers) < sizes["Z"] for numbers in by_time.values()):
            raise ImageError(
                "it holds only some slices of its z-stack; "
                "convert the set to a single OME-TIFF or OME-Zarr"
            )
        return [Stack(by_time[time]) for time in sorted(by_time)]

    def locate(frame: int, channel: int) -> tuple[int, int, int]:
        return frames[frame][channel // per_page], 0, channel % per_page

    names = tuple(c.get("Name") or c.get("Fluor", "") for c in pixels.iterfind("{*}Channel"))
    count = sizes["C"] * per_page
    series = pages.joined(
        sample, len(frames), names if len(names) == count else ("",) * count, locate
    )
    series = replace(
        series, holds=lambda frame, channel: channel // per_page in frames[frame], stacks=stacks
    )
    return with_voxel_size(series, [_physical_size(pixels, axis) for axis in "ZYX"], unit=1)


def _physical_size(pixels: Element, axis: str) -> float | None:
    """In millimetres. The pixels can be read without it."""
    unit = millimetres(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
    try:
        return unit and unit * float(pixels.get(f"PhysicalSize{axis}", ""))
    except ValueError:
        return None


def _planes(
    block: Element, order: str, sizes: dict[str, int], page_count: int
) -> Iterator[tuple[int, dict[str, int]]]:
    """Each page that one TiffData element covers, with its Z, C and T."""
    start = 0
    for axis in reversed(order):
        start = start * sizes[axis] + _number(block, f"First{axis}", 0)
    first_page, left = _number(block, "IFD", 0), prod(sizes.values()) - start
    default = 1 if "IFD" in block.attrib else page_count
    count = min(_number(block, "PlaneCount", _number(block, "NumPlanes", default)) or default, left)
    if first_page + count > page_count:
        raise cut_short("OME-TIFF")
    for step in range(count):
        rest, place = start + step, {}
        for axis in order:
            rest, place[axis] = divmod(rest, sizes[axis])
        yield first_page + step, place


def _number(element: Element, name: str, default: int) -> int:
    text = element.get(name, str(default)).strip()
    if not text.isdecimal():
        raise damaged("OME-TIFF", f"its {name} is not a number")
    return int(text)
