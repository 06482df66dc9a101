"""The names and metadata by which labels find their items, before and after these are read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.item import ID_PARTS
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.name_pattern import parse_pattern
from texture_core.inputs.sources.naming import READABLE_SUFFIXES
from texture_core.inputs.sources.source import Source
from texture_core.texts import Flags, Positions, Texts, blanks, encode, flags, one_array, plain

_FIRST = 50
_IMAGE_NAME = f"(?i)({'|'.join(map(re.escape, READABLE_SUFFIXES))})$"
_ANY_SUFFIX = r"(?i)\.[a-z][a-z0-9]*$"


@dataclass(frozen=True)
class Items:
    ids: Texts
    files: Texts
    """The name of each item's file. In a stack, it is the image's number."""
    metadata: Mapping[str, Texts] = field(default_factory=dict)
    boxes: NDArray[np.float64] | None = None
    """A tile's left, top, right and bottom. An object's box is its centre."""

    @classmethod
    def of_files(cls, names: Any) -> Items:
        """One item for each file. The names may be a list, a Series or an Arrow array."""
        names = one_array(names)
        return cls(names, names)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def endings(self) -> tuple[Texts, Texts]:
        """What each id has after its file: a plane (`#3`), and an object or a tile (`@7`)."""
        is_whole = compute.equal(self.ids, self.files)
        if not is_whole.false_count:
            return blanks(len(self)), blanks(len(self))
        return split_ids(compute.if_else(is_whole, "", self.ids))[1:]

    @cached_property
    def by_file(self) -> tuple[Positions, Texts]:
        """Each item's position among the distinct files, and the distinct files."""
        return encode(self.files)

    def values(self, name: str, setting: str) -> Texts:
        """The metadata called ``name``, in any spelling. ``setting`` is blamed if it is missing."""
        for known in sorted(self.metadata, key=lambda known: known != name):
            if plain(known) == plain(name):
                return self.metadata[known]
        others = f", only {', '.join(self.metadata)}" if self.metadata else ""
        raise UsageError(
            f"labels.{setting}: the images have no metadata called {name!r}{others}; "
            "name it in images.pattern or images.tags"
        )


@dataclass(frozen=True)
class SourceInfo:
    """What a job's settings tell about its items before any image is read."""

    source: str = ""
    pattern: str | None = None
    tags: tuple[str, ...] = ()
    objects: bool = False
    tiles: bool = False
    lister: Source | None = None
    volumes: bool = False

    @classmethod
    def of(cls, source: Source, options: ReadOptions) -> SourceInfo:
        cutting = options.objects, options.tile is not None
        return cls(source.root, options.pattern, options.tags, *cutting, source, options.volumes)

    @cached_property
    def first_files(self) -> tuple[list[str], bool]:
        """The first few file names, and whether they are all. They are listed only if needed."""
        if self.lister is None:
            return [], False
        listing = self.lister.glance(_FIRST)
        return [file.name for file in listing.files if not file.aside], listing.rest is None

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the metadata that comes from the files' names."""
        return parse_pattern(self.pattern).parts if self.pattern else ()

    @property
    def metadata(self) -> tuple[str, ...]:
        return (*self.parts, *self.tags)

    @cached_property
    def may_be_plate(self) -> bool:
        """Whether the source may hold an OME-Zarr plate, which always gives wells and fields."""
        names = [self.source] if ".zarr" in self.source.lower() else self.first_files[0]
        return any(".zarr" in name.lower() for name in names)

    def unread(self, names: Any) -> Items:
        """One item for each file. Metadata that only a file's content can tell is left blank."""
        names = one_array(names)
        metadata = dict.fromkeys(self.tags, blanks(len(names)))
        if ".zarr" in self.source.lower() or compute.match_substring(names, ".zarr").true_count:
            metadata |= dict.fromkeys(("well", "field"), blanks(len(names)))
        if self.pattern:
            told = [parse_pattern(self.pattern).metadata(name) or {} for name in names.to_pylist()]
            metadata |= {p: one_array([one.get(p, "") for one in told]) for p in self.parts}
        return Items(names, names, metadata)

    def images_of(self, paths: Texts) -> Texts:
        """Replace the path of one channel's file by the name of its whole image."""
        if not (self.pattern and parse_pattern(self.pattern).joins):
            return paths
        # A row may leave out the folders that the pattern begins with, and the suffix.
        steps = self.pattern.replace("\\", "/").split("/")
        tails = ("/".join(steps[k:]) for k in range(len(steps)))
        patterns = [parse_pattern(tail) for tail in tails if "{channel" in tail]
        suffix = steps[-1].rpartition("}")[2]
        suffix = suffix[suffix.index(".") :] if "." in suffix else ""
        has_suffix = flags(compute.match_substring_regex(paths, _ANY_SUFFIX))

        def image_of(path: str, added: str) -> str:
            places = (pattern.place(path + added) for pattern in patterns)
            return next((place[0] for place in places if place), path)

        added = np.where(has_suffix, "", suffix).tolist()
        return one_array(list(map(image_of, paths.to_pylist(), added)))


def split_ids(ids: Texts) -> tuple[Texts, Texts, Texts]:
    """The file, the plane and the object or tile that each text would name, were it an id."""
    if not any(compute.match_substring(ids, mark).true_count for mark in "#@"):
        return ids, blanks(len(ids)), blanks(len(ids))
    file, plane, part = compute.extract_regex(ids, ID_PARTS).flatten()
    return file, plane, part


def named_as_images(files: Texts) -> Flags:
    return flags(compute.match_substring_regex(files, _IMAGE_NAME))


def may_be_images(files: Texts, are_read: bool) -> Flags:
    """Which files may be images: all, if they ``are_read``, or else those whose names say so."""
    return np.ones(len(files), bool) if are_read else seem_images(files)


def seem_images(files: pa.Array) -> Flags:
    """The files that are named as images or, if none is, those without a suffix, as in DICOM."""
    named = named_as_images(files)
    return named if named.any() else ~flags(compute.match_substring_regex(files, _ANY_SUFFIX))
