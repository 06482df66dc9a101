"""Recognise the masks and thumbnails that lie among the images, by their names alone."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from texture_core.inputs.sources import naming
from texture_core.inputs.sources.tree import Tree, split

_OWN_MASKS = re.compile(r"(.+)[-_ ]masks/", re.IGNORECASE)


class Companions:
    """A mask or a thumbnail counts as one only if its image exists, even if that is excluded."""

    def __init__(self, tree: Tree, *, volumes: bool = False, has_masks: bool = False) -> None:
        """``has_masks`` says that the job looks for its masks among the images."""
        self._tree, self._volumes, self._has_masks = tree, volumes, has_masks
        self.has_one_scan = lru_cache(maxsize=64)(self._has_one_scan)
        self._counterparts = lru_cache(maxsize=64)(self._find_counterparts)

    def among(self, paths: list[str], *, by_mark: bool = False) -> dict[str, str]:
        """Map each of these files that is a companion to "mask" or "thumbnail".

        With ``by_mark``, a name such as a_mask.png is enough, wherever its image may be.
        """
        roles: dict[str, str] = {}
        if naming.may_be_companion("/".join(paths)):
            for path in filter(naming.may_be_companion, paths):
                folder, name = split(path)
                if not naming.may_be_image(name):
                    continue
                if (by_mark and naming.masked_stem(name)) or self._is_mask(folder, name):
                    roles[path] = "mask"
                elif (by_mark and naming.thumbnailed_stem(name)) or self._is_thumbnail(path):
                    roles[path] = "thumbnail"
        return roles

    def mask_folders(self, folder: str) -> list[str]:
        """Where the masks of this folder's images may be, apart from beside them."""
        own = [f"{folder}masks/", f"{folder}Masks/"]
        own += [f"{folder[:-1]}{gap}masks/" for gap in "_- " if folder]
        others = self._counterparts(folder, naming.IMAGE_FOLDERS, naming.MASK_FOLDERS)
        return [*others, *(place for place in own if self._has(place))]

    def _is_mask(self, folder: str, name: str) -> bool:
        if self._counterparts(folder, naming.MASK_FOLDERS, naming.IMAGE_FOLDERS):
            return True
        stem = naming.masked_stem(name)
        if stem is not None:
            if self.has_image(folder, stem):
                return True
            stems = (naming.partly_masked_stem(name), *naming.with_image_words(stem))
            if any(one and self.has_image(folder, one) for one in stems):
                return True
        is_volume = self._volumes or naming.is_volume(name)
        if is_volume and (naming.masks_its_folder(folder, name) or self._has_case(folder, stem)):
            return True
        if naming.is_surely_mask(name):
            return True
        if self._is_region(folder, name) and self.has_one_scan(folder):
            return True
        above, own_name = split(folder)
        if match := _OWN_MASKS.fullmatch(own_name):
            above += f"{match[1]}/"
        elif own_name.lower() != "masks/":
            return False
        stem = stem or naming.stem_of(name)
        if is_volume and self._has_case(above, stem):
            return True
        return self.has_image(above, stem)

    def _is_region(self, folder: str, name: str) -> bool:
        """Whether it is named after a region. With a mask of its own, tumor.nii is a scan."""
        stem = naming.stem_of(name)
        return naming.names_a_region(name, unmarked=self._has_masks) and not any(
            naming.masked_stem(other) == stem for other in self._tree.starting_with(folder, stem)
        )

    def _has_one_scan(self, folder: str) -> bool:
        """Whether it holds one volume or subfolder besides masks, or else what may be slices."""
        scans, has_slices = 0, False
        with suppress(OSError):
            for name in self._tree.names(folder):
                if name[-1] == "/":
                    scans += not naming.names_companions(name)
                elif naming.is_volume(name):
                    scans += not (
                        naming.masked_stem(name)
                        or naming.masks_its_folder(folder, name)
                        or self._is_region(folder, name)
                    )
                elif not has_slices:
                    has_slices = naming.may_be_dicom(name) and naming.may_be_image(name)
                if scans > 1:
                    return False
        return bool(scans or has_slices)

    def _has_case(self, folder: str, case: str | None) -> bool:
        """Whether a volume, or a folder that may be a series, goes by this name."""
        starts = [case, *(f"{word}{gap}{case}" for word in naming.VOLUME_WORDS for gap in "_-")]
        with suppress(OSError):
            for start in starts if case else ():
                for entry in self._tree.starting_with(folder, start or ""):
                    stem = entry[:-1] if entry[-1] == "/" else naming.stem_of(entry)
                    if case in (stem, naming.case_of(stem)):
                        return True
        return False

    def _is_thumbnail(self, path: str) -> bool:
        folder, name = split(path)
        marked = naming.thumbnailed_stem(name)
        if marked and self.has_image(folder, marked[0], len(marked[1])):
            return True
        places = list(self._counterparts(folder, naming.THUMBNAIL_FOLDERS, naming.IMAGE_FOLDERS))
        above, own_name = split(folder)
        if own_name[:-1].lower() in naming.THUMBNAIL_FOLDERS:
            places.append(above)
        stem = marked[0] if marked else naming.stem_of(name)
        return any(self.has_image(place, stem) for place in places)

    def has_image(self, folder: str, stem: str, id_length: int = 0) -> bool:
        """Whether an image has this stem, followed by a hexadecimal id of the given length."""
        if self._volumes and self._has(f"{folder}{stem}/"):  # It may be a series.
            return True
        with suppress(OSError):
            for entry in self._names_with_stem(folder, stem, id_length):
                name = entry.rstrip("/")
                if naming.may_be_image(name) and (
                    name == entry or self._tree.is_zarr(folder + entry)
                ):
                    return True
        return False

    def _names_with_stem(self, folder: str, stem: str, id_length: int) -> Iterator[str]:
        if id_length:
            with_id = re.compile(f"[-0-9a-fA-F]{{{id_length}}}")
            for name in self._tree.starting_with(folder, stem):
                if with_id.fullmatch(naming.stem_of(name), len(stem)):
                    yield name
        for name in self._tree.starting_with(folder, f"{stem}."):
            if naming.stem_of(name.rstrip("/")) == stem:
                yield name
        if self._tree.has(folder, stem):
            yield stem

    def _find_counterparts(
        self, folder: str, old: tuple[str, ...], new: tuple[str, ...]
    ) -> list[str]:
        """The folders whose path has a ``new`` word in place of an ``old`` one in this folder's.

        For example, train/masks/cats/ is a counterpart of train/images/cats/.
        """
        if not folder:
            return []
        above, name = split(folder)
        siblings = (above + other for other in naming.swap_word(name, old, new))
        inherited = (other + name for other in self._counterparts(above, old, new))
        return [*filter(self._has, siblings), *inherited]

    def _has(self, folder: str) -> bool:
        try:
            return self._tree.has(*split(folder))
        except OSError:
            return False
