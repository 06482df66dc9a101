"""An item is what gets one row of features: an image, a plane, an object, a tile or a volume."""

from __future__ import annotations

import re
from typing import NamedTuple

from texture_core.errors import ImageError

MOST_PARTS = 400_000
"""The most objects or tiles that one file may have, since a worker holds all their rows at once."""
ID_PARTS = r"(?s)^(?P<file>.*?)(?P<plane>#\d+)?(?P<part>@(?:\d+|x\d+y\d+))?$"
"""Splits a text that a user wrote as an id. A file's own name may end in the same way."""
_LOOKS_LIKE_A_PLANE = re.compile(r"#\d+$")


class Item(NamedTuple):
    """Where an image comes from, and which part of that it is."""

    origin: str | int
    """A file's path under the source, or a place in a stack."""
    plane: int | None = None
    """Which plane, in a file that has several."""
    object: int | None = None
    """The object's number in the mask."""
    corner: tuple[int, int] | None = None
    """A tile's x and y, in pixels of the full resolution."""

    @property
    def id(self) -> str:
        """The name that users see. Two items never share one, and it is never parsed back.

        >>> Item("a.tif").id, Item("a.tif", 3).id, Item(17).id, Item("a.tif#3").id
        ('a.tif', 'a.tif#3', '17', 'a.tif#3#0')
        >>> Item("a.tif", 3, object=7).id, Item("a.svs", corner=(512, 1024)).id
        ('a.tif#3@7', 'a.svs@x512y1024')
        """
        name = str(self.origin)
        if self.plane is not None or _LOOKS_LIKE_A_PLANE.search(name):
            name += f"#{self.plane or 0}"
        if self.corner is not None:
            return "{}@x{}y{}".format(name, *self.corner)
        return name if self.object is None else f"{name}@{self.object}"

    def at(self, part: Part) -> Item:
        """The item for one of this plane's objects or tiles."""
        if part.object:
            return Item(self.origin, self.plane, part.object)
        return self._replace(corner=(int(part.x), int(part.y))) if part.right else self


class Part(NamedTuple):
    """Where an object or a tile lies in its plane, in pixels of the full resolution."""

    object: int = 0
    x: float = 0
    y: float = 0
    """An object's centre, or a tile's corner."""
    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0
    """The box of its pixels. An object's box includes its surroundings."""
    z: float = 0
    front: int = 0
    back: int = 0
    """In a volume, a lesion's centre across the slices, and the slices that its pixels cover."""


WHOLE = Part()


def check_part_count(count: int, parts: str) -> None:
    """Refuse a file with too many ``parts``, which is "objects" or "tiles"."""
    if count > MOST_PARTS:
        remedy = "split it" if parts == "objects" else "raise images.tile or images.level"
        raise ImageError(f"it has over {MOST_PARTS:,} {parts}, the limit for one file; {remedy}")


class BlankPart(ImageError):
    """A tile shows nothing, or lies outside the mask. A job skips it."""


class MissingPart(ImageError):
    """The plane has no such object or tile."""


class OwnFault(ImageError):
    """One tile, or one field of a plate, is damaged. The rest of the file can still be used."""
