"""An item is what gets one row."""

from __future__ import annotations

import re
from typing import NamedTuple

_LOOKS_LIKE_A_PLANE = re.compile(r"#\d+$")


class Item(NamedTuple):
    """Where an image comes from, and which part of that it is."""

    origin: str | int
    """A file's path under the source, or a place in a stack."""
    plane: int | None = None
    """Which plane, in a file that has several."""

    @property
    def id(self) -> str:
        """The name that users see. Two items never share one, and it is never parsed back.

        >>> Item("a.tif").id, Item("a.tif", 3).id, Item(17).id, Item("a.tif#3").id
        ('a.tif', 'a.tif#3', '17', 'a.tif#3#0')
        """
        name = str(self.origin)
        if self.plane is None and not _LOOKS_LIKE_A_PLANE.search(name):
            return name
        return f"{name}#{self.plane or 0}"
