"""Find each image's mask: by its relative path, whatever the suffix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from texture_core import locations
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.companions import Companions
from texture_core.inputs.sources.tree import BadEntry, FileStat, Tree, split
from texture_core.inputs.sources.walk import fold_zarr

_CELLPOSE_STATE = "_seg.npy"
"""A pickle that Cellpose leaves beside the masks that it exports."""
_DATA_FILE = re.compile(r"^data ?file: *(?:\./)?(?!.*\.\.)(\w[^\r\n\0]*)", re.MULTILINE)


class Pairing(NamedTuple):
    mask: str = ""
    found: FileStat = (0, "", 0, "")
    problem: str = ""
    """Why there is no mask, if there is none."""


class MaskFinder:
    marks_before: tuple[str, ...] = ("mask", "Mask")

    def __init__(self, tree: Tree, images: Companions, *, among_images: bool) -> None:
        """``among_images`` says that the masks' tree is the source itself."""
        self._tree, self._images, self._among_images = tree, images, among_images
        self._folders = lru_cache(maxsize=64)(
            images.mask_folders if among_images else lambda folder: [folder]
        )

    def pair(self, *names: Sequence[str]) -> Pairing:
        """The mask of an image that goes by several names, given in lists from best to worst.

        Raises ``OSError`` where the mask, or a folder that may hold it, cannot be read.
        """
        return self._chosen(self._named(names), names[0][0])

    def _named(self, names: Sequence[Sequence[str]]) -> list[str]:
        for equals in names:
            if entries := list({e: 0 for name in equals for e in self._candidates(*split(name))}):
                return entries
        return []

    def _chosen(self, entries: list[str], image: str) -> Pairing:
        paths = [entry.rstrip("/") for entry in entries]
        if not paths:
            folder, name = split(image)
            stem = folder + naming.stem_of(name)
            wanted = f"{stem}_mask.*" if self._among_images else f"{stem}.*"
            return Pairing(problem=f"has no mask named {wanted} under images.masks")
        if len(paths) > 1:
            return Pairing(problem=f"has several masks: {', '.join(sorted(paths))}")
        if entries != paths:
            return Pairing(paths[0], fold_zarr(self._tree, entries[0]))
        size, stamp, chunks, layout = self._tree.stat(paths[0])
        if paths[0].endswith(naming.HEADER_SUFFIXES):
            stamp += data_stamps(self._tree, paths[0])
        return Pairing(paths[0], (size, stamp, chunks, layout))

    def _candidates(self, folder: str, name: str) -> list[str]:
        """The entries that fit best: by the same name, the same stem, or a mark such as _mask."""
        places = self._folders(folder)
        if same := [place + name for place in places if self._tree.has(place, name)]:
            return same
        stems = naming.stems_of(name)
        for stem in stems:
            if found := [path for place in places for path in self._with_stem(place, stem)]:
                return found
        if self._among_images:
            places = [folder, *places]
        for stem in dict.fromkeys((*stems, naming.without_image_word(stems[-1]))):
            marked = [path for place in places for path in self._with_mark(place, stem)]
            found = [path for path in marked if _marked_stem(path) == stem]
            # 5_left_mask.png is the mask of 5.png only if there is no 5_left.png.
            found = found or [
                path for path in marked if not self._images.has_image(folder, _marked_stem(path))
            ]
            if found:
                return [path for path in found if not path.endswith(_CELLPOSE_STATE)] or found
        return []

    def _with_stem(self, folder: str, stem: str) -> Iterator[str]:
        for entry in self._tree.names(folder, stem):
            if entry > f"{stem}/":
                return
            name = entry.rstrip("/")
            if stem in (name, naming.stem_of(name)) and self._is_mask(folder, entry):
                yield folder + entry

    def _with_mark(self, folder: str, stem: str) -> Iterator[str]:
        after = (stem + separator for separator in naming.SEPARATORS)
        before = (f"{word}{gap}{stem}." for word in self.marks_before for gap in "_-")
        entries = {
            entry
            for prefix in (*after, *before)
            for entry in self._tree.starting_with(folder, prefix)
            if stem in (_marked_stem(entry), naming.partly_masked_stem(entry.rstrip("/")))
        }
        return (folder + entry for entry in entries if self._is_mask(folder, entry))

    def _is_mask(self, folder: str, entry: str) -> bool:
        if not naming.may_be_mask(entry.rstrip("/")):
            return False
        try:
            return not entry.endswith("/") or self._tree.is_zarr(folder + entry)
        except OSError as error:
            # It may be the mask, so it is an error if it is the only one that fits.
            return isinstance(error, BadEntry) or "." in entry


def data_stamps(tree: Tree, header: str) -> str:
    """The stamps of the files that may hold a header's voxels, which can change without it."""
    folder, name = split(header)
    try:
        names = [*tree.starting_with(folder, f"{naming.stem_of(name)}.")]
        if name.endswith(".nhdr"):  # It may call its data file anything.
            with locations.open_binary(locations.join(tree.root, header)) as file:
                names += _DATA_FILE.findall(file.read(1 << 16).decode(errors="replace"))
        return "".join(f" {tree.stat(folder + one)[1]}" for one in names if one[-1] != "/")
    except OSError:  # reading it will say what is wrong
        return ""


def _marked_stem(entry: str) -> str:
    return naming.masked_stem(split(entry)[1].rstrip("/")) or ""
