"""What a source holds now: its files, their masks, and a signature of each pair."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from texture_core import locations
from texture_core.errors import TextureError, UsageError
from texture_core.inputs.masks import pair_masks
from texture_core.inputs.walk import Found, Walk, stamp_file, walk

_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


@dataclass(frozen=True)
class Source:
    """Where listed files are."""

    root: str
    masks: str | None = None
    stack: bool = False
    """``root`` and ``masks`` are (N, H, W) Zarr arrays, and a "file" is an index into them."""


@dataclass(frozen=True)
class Listing:
    source: Source
    files: pd.DataFrame
    """``file``, ``size``, ``signature``, ``chunks``, ``layout``, ``mask`` and ``mask_problem``."""
    unreadable: dict[str, str]
    """Causes, by file or folder. What the index already holds for these is kept."""
    witnesses: list[str]
    """A few locations by which a worker can show that it sees the same source."""

    @classmethod
    def of(
        cls,
        source: Source,
        unreadable: dict[str, str],
        witnesses: Iterable[str],
        **columns: Sequence[object] | NDArray[np.generic] | pd.Series,
    ) -> Listing:
        files = pd.DataFrame({"mask": "", "mask_problem": "", **columns})
        located = [locations.join(source.root, path) for path in witnesses]
        return cls(source, files.astype({"file": str}), unreadable, located)


def sign(stamps: Iterable[str], salt: str) -> NDArray[np.int64]:
    """Odd numbers, so that zero can mean "try again"."""
    seed = xxhash.xxh3_64_intdigest(salt.encode())
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(s.encode(), seed) for s in stamps), np.uint64)
    return hashes.view(np.int64) | 1


def list_source(
    source: str, masks: str | None, include: Sequence[str], exclude: Sequence[str], salt: str
) -> Listing:
    """``salt`` stands for the settings that decide what reading a file gives."""
    is_excluded = _matcher(exclude)
    masks_inside = _inside(masks, source)

    def is_left_out(path: str) -> bool:
        return is_excluded(path) or bool(masks_inside and path.startswith(masks_inside))

    found = _walk(source, "images.source", is_left_out)
    if _is_one_image(found):
        from texture_core.inputs import stack

        if found.files[0].path and stack.is_stack(source):
            if include or exclude:
                raise UsageError("images.include and images.exclude do not apply to a Zarr stack")
            return stack.list_stack(source, found, masks, salt)
        source, found = _from_parent(source, found)
    witnesses = [file.path for file in found.files[:3]]
    found = _fold_zarr(found)

    if include or exclude or masks_inside:
        is_included = _matcher(include) if include else lambda path: True
        found = Walk(
            [f for f in found.files if is_included(f.path) and not is_left_out(f.path)],
            # What cannot be read may be a folder, and hold included files.
            {path: why for path, why in found.unreadable.items() if not is_left_out(path)},
        )

    columns: dict[str, Sequence[object]] = {}
    if masks is not None:
        masks, columns["mask"], columns["mask_problem"] = _match_masks(found, masks)
    paths, sizes, stamps, chunks, layouts = (
        zip(*found.files, strict=True) if found.files else [()] * 5
    )
    return Listing.of(
        Source(source, masks),
        found.unreadable,
        witnesses,
        file=paths,
        size=np.array(sizes, np.int64),
        signature=sign(stamps, salt),
        chunks=np.array(chunks, np.int32),
        layout=sign(layouts, "").astype(np.int32),
        **columns,
    )


def _walk(root: str, key: str, pass_over: Callable[[str], bool] = lambda folder: False) -> Walk:
    """A ``root`` that is one file is listed under the path ""."""
    try:
        found = Walk() if os.path.isfile(root) else walk(root, pass_over)
    except OSError as error:
        raise TextureError(
            f"cannot list {key} ({root}): {error.strerror or error}. Check the path, and that its "
            "disk is mounted. Nothing was changed."
        ) from error
    if not found.files and (os.path.isfile(root) or locations.is_s3(root)):
        with suppress(OSError):
            found.files.append(Found("", *stamp_file(root)))
    return found


def _is_one_image(found: Walk) -> bool:
    return any(file.path in ("", *_ZARR_MARKERS) for file in found.files)


def _from_parent(location: str, found: Walk) -> tuple[str, Walk]:
    """One image given as the source is listed as if it were alone in its folder."""
    parent, name = os.path.split(location.rstrip("/"))
    files = [file._replace(path=f"{name}/{file.path}".rstrip("/")) for file in found.files]
    return parent, Walk(files, {f"{name}/{path}": why for path, why in found.unreadable.items()})


def _inside(masks: str | None, source: str) -> str | None:
    if masks is None:
        return None
    if masks == source:
        raise UsageError("images.masks must be another folder than images.source")
    inner, outer = (PurePosixPath(path.replace(os.sep, "/")) for path in (masks, source))
    return f"{inner.relative_to(outer)}/" if inner.is_relative_to(outer) else None


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Patterns as in .gitignore, but blind to case, so that ``*.png`` takes ``A.PNG``."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    lines = [pattern.lower().replace("\\", "/").removeprefix("./") for pattern in patterns]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise UsageError(f"images.include or images.exclude: {error}") from None
    return lambda path: spec.match_file(path.lower())


def _fold_zarr(found: Walk) -> Walk:
    """A Zarr folder is one file, whose stamp covers everything in it."""
    markers = tuple(f"/{marker}" for marker in _ZARR_MARKERS)
    roots = {file.path.rpartition("/")[0] for file in found.files if file.path.endswith(markers)}
    if not roots:
        return found

    def owner(path: str) -> str:
        folders = map(str, reversed(PurePosixPath(path).parents))
        return next((folder for folder in folders if folder in roots), path)

    folded = Walk(unreadable={owner(path): why for path, why in found.unreadable.items()})
    parts: dict[str, list[Found]] = defaultdict(list)
    for file in sorted(found.files):
        if (root := owner(file.path)) == file.path:
            folded.files.append(file)
        elif root not in folded.unreadable:
            parts[root].append(file)
    for root, files in parts.items():
        stamp = " ".join(file.path.removeprefix(root) + file.stamp for file in files)
        # Without the ctime, which a chmod or a restore from backup changes too.
        layout = str([file.stamp.split()[:2] for file in files if file.path.endswith(markers)])
        folded.files.append(Found(root, sum(f.size for f in files), stamp, len(files), layout))
    return folded


def _match_masks(images: Walk, root: str) -> tuple[str, list[str], list[str]]:
    masks = _walk(root, "images.masks")
    if not masks.files:
        raise TextureError(f"there are no files in images.masks ({root}). Nothing was changed.")
    if one_for_all := _is_one_image(masks):
        root, masks = _from_parent(root, masks)
    return root, *pair_masks(images, _fold_zarr(masks), one_for_all=one_for_all)
