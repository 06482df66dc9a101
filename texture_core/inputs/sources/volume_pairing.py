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
        self._regions = lru_cache(maxsize=64)(self._find_regions)

    def pair(self, *names: Sequence[str]) -> Pairing:
        name = names[0][0]
        entry = self._walk.entries.get(name) if isinstance(self._walk, SeriesWalk) else None
        first_file = entry.paths[0] if entry else name
        if name != first_file:  # The dots in a folder's name start no suffix.
            names = ([f"{name}.dcm"],)
        found = chain([self._named(names)], self._otherwise(name, names[0][0], first_file))
        entries = _without_exports(next(filter(None, found), []))
        pairing = self._chosen(entries, names[0][0])
        if not entries and entry and entry.role in ("series", "frames"):
            also = f"no DICOM SEG refers to it; {naming.NO_RTSTRUCT}"
            return Pairing(problem=f"{pairing.problem}, and {also}")
        return pairing

    def _otherwise(self, name: str, as_file: str, first_file: str) -> Iterator[list[str]]:
        """Yield the candidates of each further rule in turn, from the best rule to the worst."""
        (above, own), folder = split(as_file), split(first_file)[0]
        stem = naming.stem_of(own)
        if (case := naming.case_of(stem)) != stem:
            yield self._candidates(above, f"{case}.dcm")
        if isinstance(self._walk, SeriesWalk):
            yield drawn_on(name, self._walk, self._tree.root)
        yield self._inside(f"{above}{stem}/", is_own=True)
        for place in self._own_folders(folder):
            yield self._masks_of_folder(place)
            if place:
                above, own = split(place)
                yield self._candidates(above, f"{own[:-1]}.dcm")
        if stem.startswith("sub-"):
            yield from (self._derived(folder, one) for one in (stem, stem.rpartition("_")[0]))
        yield from map(self._regions, self._own_folders(folder))

    def _own_folders(self, folder: str) -> Iterator[str]:
        """An image in case1, or in a folder that is alone in case1, has the mask of case1."""
        yield folder
        while folder:
            folder = split(folder)[0]
            beside = (n for n in self._walk.tree.names(folder) if n[-1] == "/")
            if len([*islice((n for n in beside if not naming.names_companions(n)), 2)]) > 1:
                return
            yield folder

    def _derived(self, folder: str, stem: str) -> list[str]:
        """BIDS masks beside the scan or in the derivatives, each of which repeats its folders."""
        top, _, rest = f"/{folder}".partition("/sub-")
        derivatives = f"{top}/derivatives/"[1:]
        own = [name for name in self._tree.names(derivatives) if name[-1] == "/"]
        places = [folder, *(f"{derivatives}{name}sub-{rest}" for name in ("", *own))]
        return [
            place + entry
            for place in places
            for entry in self._tree.starting_with(place, stem)
            if stem in (naming.masked_stem(entry), naming.bids_stem(entry))
        ]

    def _find_regions(self, folder: str) -> list[str]:
        """The masks of a folder's only scan that are named after a region, as tumor.seg.nrrd is."""
        if not ((folder or self._among_images) and self._images.has_one_scan(folder)):
            return []
        return [
            place + entry
            for place in [*self._folders(folder), *[folder] * self._among_images]
            for entry in self._tree.names(place)
            if naming.names_a_region(entry, unmarked=True)
        ]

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


def _without_exports(masks: list[str]) -> list[str]:
    """3D Slicer's a.seg.nrrd comes before the label maps exported from it, such as a-label.nrrd."""
    suffix = naming.SEGMENTS_SUFFIX
    starts = tuple(f"{mask.removesuffix(suffix)}-" for mask in masks if mask.endswith(suffix))
    return [m for m in masks if not (m.startswith(starts) and naming.stem_of(m).endswith("-label"))]
