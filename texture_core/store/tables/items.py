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
    """Among its file's items."""
    usable: bool = False
    stale: bool = False
    """It has yet to be read, or read again. Meanwhile it keeps what is stored for it."""
    cause: str = ""
    """Why it is not usable, or why it is still stale."""
    digest: str = ""
    """Of the pixels and the mask. With ``colour`` and ``grid``, it decides the features."""
    colour: str = ""
    """The digest of its red, green and blue, if it has them."""
    grid: str = ""
    """Its spacing, if that is known, as ``Grid.to_text`` gives it."""
    picture: int = 0
    """Equal for one picture under any mask or lossless rescale."""
    format: str = ""
    channels: int = 0
    depth: int = 0
    """A volume's number of slices."""
    shown_slice: int = 0
    """The one that its thumbnail shows."""
    height: int = 0
    width: int = 0
    source_height: int = 0
    source_width: int = 0
    masked: bool = False
    patient: str = ""
    """A pseudonym of the DICOM PatientID with its issuer. ``patient_id`` is one of the ID alone."""
    patient_id: str = ""
    study: str = ""
    tag_label: str = ""
    metadata: str = ""
    """As ``metadata.packed`` gives it."""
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
    """Those of an image's places that serve another with its digest, given both ``VARIANTS``."""
    differing = tuple(name for name, a, b in zip(VARIANTS, theirs, ours, strict=True) if a != b)
    return {column: at for column, at in places.items() if not column.endswith(differing)}


def images_of(table: pa.Table, stack: bool) -> pa.ChunkedArray:
    """Equal for the planes, objects and tiles of one image. A stack or a plate holds many."""
    if stack:
        return pc.replace_substring_regex(table["id"], "@.*", "")
    separator = pa.scalar("\n", table["file"].type)
    return pc.binary_join_element_wise(table["file"], table["image"], separator)


def usable(items: pa.Table) -> pa.Table:
    return where(items, flags(items["usable"]))


def areas(items: pa.Table) -> NDArray[np.int64]:
    """The pixels of each as it is stored, before any reduction."""
    return np.asarray(items["source_height"].to_numpy() * items["source_width"].to_numpy())


def passed_over(items: pa.Table) -> Flags:
    """Blank tiles, and planes whose mask is empty. Their rows keep them from being read again."""
    return ~(flags(items["usable"]) | flags(items["stale"]) | filled(items, "cause"))


def holds(items: pa.Table, columns: Iterable[str]) -> Flags:
    """The usable items that lack none of these columns."""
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
    """A stack's ids are in the order of their numbers."""
    keys = {"id": items["id"]}
    if stack:
        keys = {"number": images_of(items, stack).cast(pa.int64()), **keys}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return items if (order[1:] > order[:-1]).all() else items.take(order)


def contents_of(items: pa.Table) -> NDArray[np.uint64]:
    """The first 64 bits of each usable item's digest."""
    digits = "".join(items["digest"].to_pylist())
    return np.frombuffer(bytes.fromhex(digits), ">u8")[::2].astype(np.uint64)
