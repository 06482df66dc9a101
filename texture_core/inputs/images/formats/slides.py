"""The photographs of the slide and of its label, which a slide scanner stores with the scan."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeVar

_Image = TypeVar("_Image")
_EXTRAS = re.compile(
    r"(thumbnail|label|macro|overview|map)( image)?|.*\W(label|macro) image\W?", re.IGNORECASE
)


def without_extras(named: Sequence[tuple[str, _Image]]) -> list[_Image]:
    """The images that are not named as such photographs, unless there are no others."""
    wanted = [image for name, image in named if not _EXTRAS.fullmatch(str(name))]
    return wanted or [image for _, image in named]
