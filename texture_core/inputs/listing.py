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
from texture_core.inputs.walk import Walk, stamp_file, walk

_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".npy", ".dcm", ".zarr")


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
    """``file``, ``size``, ``signature`` (never 0), ``chunks``, ``mask``, ``mask_problem``."""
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
        files = pd.DataFrame({"chunks": np.int32(0), "mask": "", "mask_problem": "", **columns})
        located = [locations.join(source.root, path) for path in witnesses]
        return cls(source, files.astype({"file": str}), unreadable, located)


def sign(stamps: Iterable[str], salt: str) -> NDArray[np.int64]:
    seed = xxhash.xxh3_64_intdigest(salt.encode())
    hashes = np.fromiter((xxhash.xxh3_64_intdigest(s.encode(), seed) for s in stamps), np.uint64)
    return hashes.view(np.int64) | 1


def list_source(
    source: str, masks: str | None, include: Sequence[str], exclude: Sequence[str], salt: str
) -> Listing:
    """``salt`` stands for the settings that decide what reading a file gives."""
    is_excluded = _matcher(exclude)
    masks_inside = _inside(masks, source)
    found = _walk(source, "images.source", lambda f: f == masks_inside or is_excluded(f))

    if is_zarr := any(marker in found.paths for marker in _ZARR_MARKERS):
        from texture_core.inputs import stack

        if stack.is_stack(source):
            if include or exclude:
                raise UsageError("images.include and images.exclude do not apply to a Zarr stack")
            return stack.list_stack(source, found, masks, salt)
    if is_zarr or found.paths == [""]:
        source, found = _from_parent(source, found)
    witnesses = found.paths[:3]
    found = _fold_zarr(found)

    is_included = _matcher(include) if include else lambda path: True
    if include or exclude or masks_inside:
        found = _filtered(
            found,
            lambda path: (
                not is_excluded(path)
                and not (masks_inside and path.startswith(masks_inside))
                and (path.endswith("/") or is_included(path))
            ),
        )

    columns: dict[str, Sequence[object]] = {}
    if masks is not None:
        masks, columns["mask"], columns["mask_problem"] = _match_masks(found, masks)
    return Listing.of(
        Source(source, masks),
        found.unreadable,
        witnesses,
        file=found.paths,
        size=np.array(found.sizes, np.int64),
        signature=sign(found.stamps, salt),
        **columns,
    )


def _walk(root: str, key: str, pass_over: Callable[[str], bool] = lambda folder: False) -> Walk:
    """A ``root`` that is one file is listed under the path ""."""
    found = Walk()
    try:
        if not os.path.isfile(root):
            found = walk(root, pass_over)
        if not found.paths and (os.path.isfile(root) or locations.is_s3(root)):
            with suppress(OSError):
                found.add("", *stamp_file(root))
    except OSError as error:
        raise TextureError(
            f"cannot list {key} ({root}): {error.strerror or error}. Check the path, and that its "
            "disk is mounted. Nothing was changed."
        ) from error
    return found


def _from_parent(location: str, found: Walk) -> tuple[str, Walk]:
    """One image given as the source is listed as if it were alone in its folder."""
    parent, name = os.path.split(location.rstrip("/"))
    paths = [f"{name}/{path}".rstrip("/") for path in found.paths]
    unreadable = {f"{name}/{path}": cause for path, cause in found.unreadable.items()}
    return parent, Walk(paths, found.sizes, found.stamps, unreadable)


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

    spec = GitIgnoreSpec.from_lines(pattern.lower().removeprefix("./") for pattern in patterns)
    return lambda path: spec.match_file(path.lower())


def _filtered(found: Walk, keep: Callable[[str], bool]) -> Walk:
    kept = Walk(unreadable={path: why for path, why in found.unreadable.items() if keep(path)})
    for entry in zip(found.paths, found.sizes, found.stamps, strict=True):
        if keep(entry[0]):
            kept.add(*entry)
    return kept


def _fold_zarr(found: Walk) -> Walk:
    """A Zarr folder is one file, whose stamp covers everything in it."""
    markers = tuple(f"/{marker}" for marker in _ZARR_MARKERS)
    roots = {path.rpartition("/")[0] for path in found.paths if path.endswith(markers)}
    if not roots:
        return found

    def owner(path: str) -> str:
        folders = map(str, reversed(PurePosixPath(path).parents))
        return next((folder for folder in folders if folder in roots), path)

    parts: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for path, size, stamp in zip(found.paths, found.sizes, found.stamps, strict=True):
        whole = owner(path)
        parts[whole].append((size, path.removeprefix(whole) + stamp))
    folded = Walk(unreadable={owner(path): why for path, why in found.unreadable.items()})
    for path in parts.keys() - folded.unreadable.keys():
        sizes, stamps = zip(*parts[path], strict=True)
        folded.add(path, sum(sizes), " ".join(sorted(stamps)))
    return folded


def _stem(path: str) -> str:
    stem = os.path.splitext(path)[0]
    return stem[:-4] if stem.lower().endswith(".ome") else stem


def _match_masks(images: Walk, root: str) -> tuple[str, list[str], list[str]]:
    """The masks' folder, each image's mask, and why it has none. Masks join the images' stamps."""
    masks = _walk(root, "images.masks")
    if is_single := masks.paths == [""] or any(name in masks.paths for name in _ZARR_MARKERS):
        root, masks = _from_parent(root, masks)
    masks = _fold_zarr(masks)
    if masks.unreadable or not masks.paths:
        problem = "; ".join(f"{path}: {why}" for path, why in masks.unreadable.items())
        raise TextureError(f"cannot list images.masks ({root}): {problem or 'it is empty'}.")

    stamps = dict(zip(masks.paths, masks.stamps, strict=True))
    by_stem: dict[str, list[str]] = defaultdict(list)
    for path in sorted(stamps):
        by_stem[_stem(path)].append(path)

    matches, problems = [], []
    for k, path in enumerate(images.paths):
        # A DICOM name such as 1.2.840.17 has no suffix to take off, so the whole name goes first.
        names = [path] if path in stamps else by_stem.get(path) or by_stem.get(_stem(path), [])
        if is_single:
            names = masks.paths
        elif len(names) > 1 or names != [path]:
            names = [name for name in names if _could_be_mask(name)]
        problem = ""
        if len(names) != 1:
            several = f"has several masks: {', '.join(names)}"
            problem = several if names else f"has no mask named {_stem(path)}.* under images.masks"
        matches.append("" if problem else names[0])
        problems.append(problem)
        images.stamps[k] += problem or f" {names[0]} {stamps[names[0]]}"
    return root, matches, problems


def _could_be_mask(name: str) -> bool:
    return name.lower().endswith(_MASK_SUFFIXES) or not os.path.splitext(name)[1]
