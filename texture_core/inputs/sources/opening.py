"""Find out what kind of source a job names, and check its settings, without listing it."""

from __future__ import annotations

import os
import secrets
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal

from texture_core import locations
from texture_core.errors import TextureError, UsageError
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.folder import FolderSource
from texture_core.inputs.sources.name_pattern import NamePattern
from texture_core.inputs.sources.source import Source
from texture_core.inputs.sources.tree import ZARR_MARKERS
from texture_core.inputs.sources.trees import open_tree, stat_file
from texture_core.inputs.sources.walk import path_filter

_Kind = Literal["file", "zarr", "folder", "empty"]


def open_source(
    location: str,
    *,
    options: ReadOptions,
    masks: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    dicom_tag: str | None = None,
    salt: str = "",
    stacks: bool = True,
) -> Source:
    """Open a source for one attempt: a large folder's names are read once, and then remembered.

    ``salt`` stands for the settings that decide what reading a file gives. Without ``stacks``,
    a Zarr array of shape (N, H, W) is one file of N planes. With ``volumes`` it is one volume.
    """
    attempt = secrets.token_hex(8)
    include, exclude = tuple(include), tuple(exclude)
    path_filter(include + exclude)  # refuses a bad pattern
    kind = _kind(location, "images.source")
    masks_inside = _relative(masks, location)
    if masks_inside == "./":
        if kind in ("file", "zarr"):
            raise UsageError("images.masks must be another file than images.source")
        masks, masks_inside = location, ""

    if kind == "zarr" and stacks and not options.volumes:
        from texture_core.inputs.sources.stack_array import is_stack

        if is_stack(location, attempt):
            if include or exclude:
                raise UsageError("images.include and images.exclude do not apply to a Zarr stack")
            if options.pattern:
                raise UsageError("a Zarr stack has no file names, so images.pattern does not apply")
            return _open_stack(location, masks, options, salt, attempt)

    root, only = _split_off_image(location, kind)
    if only and options.name_pattern:
        root, only = _as_the_pattern_has_it(root, only, options.name_pattern)
    only_mask = ""
    if masks is not None:
        kind_of_masks = _kind(masks, "images.masks")
        if kind_of_masks == "empty":
            raise TextureError(
                f"there are no files in images.masks ({masks}). Nothing was changed."
            )
        masks, only_mask = _split_off_image(masks, kind_of_masks)
    return FolderSource(
        root,
        masks,
        options=options,
        dicom_tag=dicom_tag,
        salt=salt,
        attempt=attempt,
        include=include,
        exclude=exclude,
        masks_inside="" if only else masks_inside,
        only=only,
        only_mask=only_mask,
    )


def _open_stack(
    location: str, masks: str | None, options: ReadOptions, salt: str, attempt: str
) -> Source:
    from texture_core.inputs.sources.stack import StackSource
    from texture_core.inputs.sources.stack_array import open_stack

    shape = open_stack(location, attempt).array.shape
    if masks is not None and (other := open_stack(masks, attempt).array.shape) != shape:
        raise UsageError(f"images.masks has shape {other}, but the stack has {shape}")
    return StackSource(location, masks, options, salt, attempt, shape[0])


def _kind(location: str, setting: str) -> _Kind:
    if os.path.isfile(location):
        return "file"
    tree, on_s3 = open_tree(location, setting, ""), locations.is_s3(location)
    if not tree.holds_files(""):
        return "file" if on_s3 and _is_object(location) else "empty"
    # On a disk the tree would scan the whole folder to answer.
    markers = (locations.join(location, marker) for marker in ZARR_MARKERS)
    is_zarr = tree.is_zarr("") if on_s3 else any(map(os.path.isfile, markers))
    return "zarr" if is_zarr else "folder"


def _is_object(location: str) -> bool:
    try:
        stat_file(location)
    except OSError:
        return False
    return True


def _split_off_image(location: str, kind: _Kind) -> tuple[str, str]:
    """Split a single image into its folder and its name. A folder gets a blank name."""
    if kind not in ("file", "zarr"):
        return location, ""
    folder, name = os.path.split(location.rstrip("/"))
    return folder, f"{name}/" if kind == "zarr" else name


def _as_the_pattern_has_it(root: str, only: str, pattern: NamePattern) -> tuple[str, str]:
    """Move the folders that the pattern names from ``root`` into ``only``.

    The file of one channel is replaced by the name of its image.
    """
    for _ in range(pattern.folders):
        root, folder = os.path.split(root if locations.is_s3(root) else os.path.abspath(root))
        only = f"{folder}/{only}"
    place = pattern.joins and pattern.place(only.rstrip("/"))
    return root, place[0] if place else only


def _relative(masks: str | None, source: str) -> str:
    """The masks' path under the source, with a final slash, or "" if they lie elsewhere."""
    if masks is None:
        return ""
    inner, outer = (PurePosixPath(path.replace(os.sep, "/")) for path in (masks, source))
    return f"{inner.relative_to(outer)}/" if inner.is_relative_to(outer) else ""
