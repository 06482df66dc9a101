"""Read a file or a folder that a user names outside a job, such as the image to search with."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from texture_core import locations
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.item import ID_PARTS, Item, Part
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.opening import open_source
from texture_core.inputs.sources.series import is_whole_source, paths_of
from texture_core.inputs.sources.source import File, Listing, OpenFile, Source

_LOOKED_AT = 5000  # files


def open_given(
    location: str, masks: str | None, options: ReadOptions, *, stacks: bool = True
) -> Source:
    """Open a file or a folder as a source, to be read with a job's ``options``.

    Names need to fit the pattern only where it joins the files of several channels.
    """
    location, masks = _absolute(location), masks and _absolute(masks)
    pattern, path = options.name_pattern, Path(location)
    is_folder = path.is_dir() and path.suffix != ".zarr"
    if pattern and pattern.joins and path.is_file() and not pattern.place(path.as_posix()):
        if not isinstance(options.channel, str):
            raise UsageError(
                f"an image has a file for each channel, and {path.name} is not named as "
                f"{pattern.text}"
            )
        pattern, options = None, options.model_copy(update={"channel": None})
    if not (pattern and pattern.joins):
        pattern, options = None, options.model_copy(update={"pattern": None})
    if masks:
        # The masks of images/left/a.png are in masks/left, if there is such a folder.
        folders = path.parts[1 : None if is_folder else -1 - (pattern.folders if pattern else 0)]
        inner = (os.path.join(masks, *folders[k:]) for k in range(len(folders)))
        masks = next((one for one in inner if os.path.isdir(one) and one != location), masks)
    return open_source(location, masks=masks, options=options, stacks=stacks)


def file_of(name: str) -> str:
    """Remove the `#3` or `@7` that picks a plane or a part, unless a file has that very name."""
    return _selected(name)[0]


def as_series(location: str, options: ReadOptions) -> str | list[str]:
    """With ``volumes``, the slices of the DICOM series that this folder holds or this file is in.

    Anything else stays as it is.
    """
    exists = locations.is_s3(location) or os.path.exists(location)
    if not (options.volumes and exists and naming.may_be_dicom(location.rstrip("/"))):
        return location
    source = open_given(location, None, options, stacks=False)
    if (only := getattr(source, "only", "")).endswith("/"):  # a Zarr image
        return location
    files = source.list("", None, 1).files if only else [_only_series(source, location)]
    paths = [path for file in files if file.members for path in paths_of(file)]
    return [locations.join(source.root, path) for path in paths] or location


def read_plane(name: str, mask: str | os.PathLike[str] | None = None, **options: Any) -> Plane:
    """Read the one plane, object, tile or volume that ``name`` stands for.

    ``name`` is a file, followed by ``#3`` for a plane, ``@7`` for an object or ``@x0y256`` for a
    tile. A file with only one object or tile needs no ``@``. With ``volumes``, it may be the folder
    of a DICOM series, or any one of its slices. The options are those of ``[images]``.
    """
    file, index, selector = _selected(name)
    settings, masks = ReadOptions.checked(**options), os.fspath(mask) if mask else None
    for path in filter(None, (file, masks)):
        if not (locations.is_s3(path) or os.path.exists(path)):
            raise UsageError(f"{path} does not exist")
    source = open_given(file, masks, settings, stacks=False)
    if getattr(source, "only", ""):
        listing = source.list("", None, 1)
    elif settings.volumes:
        listing = Listing([_only_series(source, file)])
    else:
        raise UsageError(f"{file} is not an image file")
    if not listing.files:
        raise ImageError(f"cannot read {file}: {', '.join(listing.unreadable.values())}")
    with source.open(listing.files[0]) as image:
        position = int(index or 0)
        if position >= image.count:
            raise ImageError(f"{file} has no plane {index}" if index else f"{file} is not an image")
        if image.count > 1 and not index:
            raise UsageError(f"{file} has several planes; name one, such as {file}#0")
        part = _part(image, position, name.removesuffix(selector), selector, settings.parts)
        return image.read(position, part=part)


def _selected(name: str) -> tuple[str, str, str]:
    """Split a name into its file, its plane's number and its part. The last two may be blank."""
    match = None if os.path.exists(name) else re.fullmatch(ID_PARTS, name)
    if not (match and match["file"]):
        return name, "", ""
    return match["file"], (match["plane"] or "").removeprefix("#"), match["part"] or ""


def _part(image: OpenFile, position: int, plane: str, selector: str, kind: str) -> Part:
    parts = {Item("").at(part).id: part for part in image.parts(position)}
    if selector in parts:
        return parts[selector]
    if selector or not parts:
        raise ImageError(f"{plane} has no {selector or 'object'}")
    if len(parts) > 1:
        example = plane + list(parts)[len(parts) // 2]
        raise UsageError(f"{plane} has {len(parts):,} {kind}; name one, such as {example}")
    return parts.popitem()[1]


def _absolute(location: str) -> str:
    return location.rstrip("/") if locations.is_s3(location) else os.path.abspath(location)


def _only_series(source: Source, given: str) -> File:
    """The one series that a user means by a folder."""
    found = [file for file in source.list("", None, _LOOKED_AT).files if file.members]
    found = [*filter(is_whole_source, found)] or found
    if not found:
        raise UsageError(f"{given} is not an image file, and holds no DICOM series")
    if len(found) > 1:
        example = locations.join(given, found[0].name)
        raise UsageError(f"{given} holds several DICOM series; name one, such as {example}")
    return found[0]
