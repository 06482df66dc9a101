"""Find the DICOM segmentations that were drawn on a series, whatever their names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from xxhash import xxh3_64_hexdigest

from texture_core import locations
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.series import SeriesWalk
from texture_core.inputs.sources.tree import Tree, split
from texture_core.inputs.sources.trees import open_tree
from texture_core.inputs.sources.walk import is_passed_over

_FEW = 32
"""Among the images, a folder with more DICOM files than this is taken for a series."""


def drawn_on(name: str, walk: SeriesWalk, masks: str) -> list[str]:
    """The paths under ``masks`` of the segmentations that refer to this series.

    The result is kept in the series' note. No header is read again until the series changes, or a
    file that may be a segmentation does.
    """
    entry = walk.entries.get(name)
    if not entry or entry.role not in ("series", "frames"):
        return []
    folder, scope, own = split(entry.paths[0])[0], None, []
    if masks == walk.tree.root:  # beside the slices, or in another folder of the study
        own = [path for path, one in walk.entries_in(folder).items() if one.role == "mask"]
        scope = split(folder)[0]
    others, seen = _candidates(masks, scope, walk.attempt)
    if not (own or others):
        return []
    old = walk.recall(name)
    noted, *found = old.note.split("\n") if old else [""]
    if noted != f"{entry.note} {seen}":
        from texture_core.inputs.images.formats.dicom.survey import survey

        (first,) = survey([locations.join(walk.tree.root, entry.paths[0])])
        lists = [_by_series(masks, paths, walk.attempt) for paths in (tuple(own), others)]
        found = sorted({path for by_series, _ in lists for path in by_series.get(first.series, ())})
        if fault := first.fault or lists[0][1] or lists[1][1]:
            if not found:
                raise fault
            return found
    walk.entries[name] = entry._replace(note="\n".join([f"{entry.note} {seen}", *found]))
    return found


@lru_cache(maxsize=4)
def _candidates(root: str, scope: str | None, attempt: str) -> tuple[tuple[str, ...], str]:
    """The files that may be segmentations, and a digest of their stamps.

    ``scope`` is the folder to look under, where the masks lie among the images.
    """
    tree, stamps = open_tree(root, "images.masks", attempt), {}
    for path in _files(tree, scope or "", among_images=scope is not None):
        with suppress(OSError):
            stamps[path] = tree.stat(path)[1]
    return tuple(stamps), xxh3_64_hexdigest(repr(stamps).encode())


def _files(tree: Tree, folder: str, *, among_images: bool) -> Iterator[str]:
    names = list(tree.names(folder))
    own = [folder + name for name in names if naming.may_be_dicom(name)]
    if not among_images or len(own) <= _FEW or naming.names_companions(folder):
        yield from own
    for inner in (folder + name for name in names if name.endswith("/")):
        with suppress(OSError):
            if not (is_passed_over(tree, inner) or tree.is_zarr(inner)):
                yield from _files(tree, inner, among_images=among_images)


@lru_cache(maxsize=4)
def _by_series(
    root: str, paths: tuple[str, ...], attempt: str
) -> tuple[dict[str, list[str]], OSError | None]:
    from texture_core.inputs.images.formats.dicom.survey import survey

    found: dict[str, list[str]] = {}
    surveys = survey([locations.join(root, path) for path in paths])
    for path, one in zip(paths, surveys, strict=True):
        if one.kind == "segmentation" and one.series:
            found.setdefault(one.series, []).append(path)
    return found, next((one.fault for one in surveys if one.fault), None)
