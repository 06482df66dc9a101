"""The table of items: a row for each image of each file, with the places of its columns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.store.places import Places, places_in
from texture_core.store.segments import COLOUR, MASKS
from texture_core.store.tables.rows import Flags, filled, flags, where


class ItemRow(NamedTuple):
    id: str
    file: str
    position: int
    """Its position among its file's items."""
    usable: bool = False
    stale: bool = False
    """Whether it has yet to be read, or read again. Meanwhile it keeps what is stored for it."""
    cause: str = ""
    """Why it is not usable, or why it is still stale."""
    digest: str = ""
    """A hash of the pixels and the mask. With ``colour`` and ``grid``, it decides the features."""
    colour: str = ""
    """The digest of its red, green and blue, if it has them."""
    grid: str = ""
    """Its spacing, if that is known, as ``Grid.to_text`` gives it."""
    picture: int = 0
    """A hash that is equal for one picture under any mask or lossless rescale."""
    format: str = ""
    channels: int = 0
    depth: int = 0
    """A volume's number of slices."""
    shown_slice: int = 0
    """The slice that a volume's thumbnail shows."""
    height: int = 0
    width: int = 0
    source_height: int = 0
    source_width: int = 0
    masked: bool = False
    patient: str = ""
    """A pseudonym of the DICOM PatientID with its issuer. ``patient_id`` is one of the ID alone."""
    patient_id: str = ""
    study: str = ""
    shared_mask: str = ""
    """A volume's mask file, if that also serves the other volumes of its case."""
    tag_label: str = ""
    metadata: str = ""
    """Its metadata, in the form that ``metadata.packed`` gives."""
    image: str = ""
    """Which image it belongs to, in a file of independent ones, such as a plate."""
    object: int = 0
    """This field and the later ones place an object or a tile, as ``inputs.item.Part`` does."""
    x: float = 0
    y: float = 0
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0
    z: float = 0
    front: int = 0
    back: int = 0

    @property
    def variants(self) -> tuple[str, str]:
        return self.colour, self.grid


PATIENT_LINKS = (("patient", "patient"), ("patient", "patient_id"), ("patient_id", "patient"))
"""Two items may be of one patient if either pair of fields is equal, since a file that names no
issuer may be of any issuer's patient with that ID."""


VARIANTS = ("colour", "grid")
"""Images with one digest can differ in these. A column that depends on one ends in its name."""


def shared_places(places: Places, theirs: Sequence[str], ours: Sequence[str]) -> Places:
    """Keep the places that two images of one digest can share, given the ``VARIANTS`` of each."""
    differing = tuple(name for name, a, b in zip(VARIANTS, theirs, ours, strict=True) if a != b)
    return {column: at for column, at in places.items() if not column.endswith(differing)}


def images_of(table: pa.Table, stack: bool) -> pa.ChunkedArray:
    """Give each item a key that the planes, objects and tiles of one image share."""
    if stack:
        return pc.replace_substring_regex(table["id"], "@.*", "")
    separator = pa.scalar("\n", table["file"].type)
    return pc.binary_join_element_wise(table["file"], table["image"], separator)


def usable(items: pa.Table) -> pa.Table:
    return where(items, flags(items["usable"]))


def areas(items: pa.Table) -> NDArray[np.int64]:
    """Count each item's pixels as its file has them, before any reduction."""
    return np.asarray(items["source_height"].to_numpy() * items["source_width"].to_numpy())


def passed_over(items: pa.Table) -> Flags:
    """Flag blank tiles and planes with an empty mask. They have rows so as to be read once."""
    return ~(flags(items["usable"]) | flags(items["stale"]) | filled(items, "cause"))


def holds(items: pa.Table, columns: Iterable[str]) -> Flags:
    """Flag the usable items that have all of these columns."""
    held = flags(items["usable"])
    for column in columns:
        stored = places_in(items, column)[:, 0] != 0
        if column == MASKS:
            stored |= ~flags(items["masked"])
        elif column == COLOUR:
            stored |= ~filled(items, "colour")
        held &= stored
    return held


def in_id_order(items: pa.Table, stack: bool) -> pa.Table:
    """Sort items by id. A stack's ids are sorted as numbers."""
    keys = {"id": items["id"]}
    if stack:
        keys = {"number": images_of(items, stack).cast(pa.int64()), **keys}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return items if (order[1:] > order[:-1]).all() else items.take(order)


def contents_of(items: pa.Table) -> NDArray[np.uint64]:
    """The first 64 bits of each usable item's digest."""
    digits = "".join(items["digest"].to_pylist())
    return np.frombuffer(bytes.fromhex(digits), ">u8")[::2].astype(np.uint64)
