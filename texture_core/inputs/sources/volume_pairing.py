"""Find a volume's mask, which is as often named after its case or its folder as after its file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice

from texture_core.inputs.sources import naming
from texture_core.inputs.sources.companions import Companions
from texture_core.inputs.sources.pairing import MaskFinder, Pairing
from texture_core.inputs.sources.segmentations import drawn_on
from texture_core.inputs.sources.series import SeriesWalk
from texture_core.inputs.sources.tree import Tree, split
from texture_core.inputs.sources.walk import Walk


class VolumeMaskFinder(MaskFinder):
    """It tries the volume's own name, then its case's, a DICOM SEG, and the folders above it."""

    marks_before = naming.VOLUME_MARKS_BEFORE

    def __init__(self, tree: Tree, images: Companions, walk: Walk, *, among_images: bool) -> None:
        super().__init__(tree, images, among_images=among_images)
        self._walk = walk
        self._masks_of_folder = lru_cache(maxsize=64)(self._inside)

    def pair(self, *names: Sequence[str]) -> Pairing:
        name = names[0][0]
        entry = self._walk.entries.get(name) if isinstance(self._walk, SeriesWalk) else None
        first_file = entry.paths[0] if entry else name
        if name != first_file:  # The dots in a folder's name start no suffix.
            names = ([f"{name}.dcm"],)
        found = chain([self._named(names)], self._otherwise(name, names[0][0], first_file))
        return self._chosen(next(filter(None, found), []), names[0][0])

    def _otherwise(self, name: str, as_file: str, first_file: str) -> Iterator[list[str]]:
        """Yield the candidates of each further rule in turn, from the best rule to the worst."""
        (above, own), folder = split(as_file), split(first_file)[0]
        stem = naming.stem_of(own)
        if (case := naming.case_of(stem)) != stem:
            yield self._candidates(above, f"{case}.dcm")
        if isinstance(self._walk, SeriesWalk):
            yield drawn_on(name, self._walk, self._tree.root)
        yield self._inside(f"{above}{stem}/", is_own=True)
        # An image in case1, or in a folder that is alone in case1, has the mask of case1.
        while True:
            yield self._masks_of_folder(folder)
            if not folder:
                return
            above, own = split(folder)
            yield self._candidates(above, f"{own[:-1]}.dcm")
            beside = (n for n in self._walk.tree.names(above) if n[-1] == "/")
            if len([*islice((n for n in beside if not naming.names_companions(n)), 2)]) > 1:
                return
            folder = above

    def _inside(self, folder: str, *, is_own: bool = False) -> list[str]:
        """The masks in a folder that are called `mask` or the like, or are named after the folder.

        ``is_own`` says that the folder is named after the image. Then any name will do, unless the
        folder is the one that holds the image itself.
        """
        found = []
        for place in [*self._folders(folder), *[folder] * self._among_images]:
            takes_any = is_own and not (self._among_images and place == folder)
            found += [
                place + entry
                for entry in self._tree.names(place)
                if (takes_any or naming.masks_its_folder(place, entry.rstrip("/")))
                and self._is_mask(place, entry)
            ]
        return found
