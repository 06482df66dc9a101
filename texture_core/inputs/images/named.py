"""The one plane that a name on the command line stands for."""

from __future__ import annotations

import os
import re
from typing import Any

from pydantic import ValidationError

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.reading import ImageFile, Plane, open_image
from texture_core.inputs.item import Item, Part
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import channel_files
from texture_core.settings import explain

_SELECTOR = re.compile(r"(.+?)(?:#(\d+))?(@\d+|@x\d+y\d+)?", re.DOTALL)


def file_of(name: str) -> str:
    """The name without what picks a plane, an object or a tile, unless a file is called that."""
    return _selected(name)[0]


def read_plane(name: str, mask: str | os.PathLike[str] | None = None, **options: Any) -> Plane:
    """``name`` is a file, with ``#3`` for a plane, ``@7`` for an object or ``@x0y256`` for a tile.

    The options are those of ``[images]``. A file of only one object or tile needs no ``@``.
    """
    file, index, selector = _selected(name)
    try:
        settings = ReadOptions(**options)
    except ValidationError as error:
        raise UsageError(explain(error)) from None
    try:
        with open_image(
            channel_files(file, settings), settings, mask=os.fspath(mask) if mask else None
        ) as image:
            if int(index or 0) >= image.count:
                raise ImageError(
                    f"{file} has no plane {index}" if index else f"{file} is not an image"
                )
            if image.count > 1 and not index:
                raise UsageError(f"{file} has several planes; name one, such as {file}#0")
            plane = name.removesuffix(selector)
            part = _part(image, int(index or 0), plane, selector, settings.parts)
            return image.read(int(index or 0), part)
    except FileNotFoundError as error:
        raise UsageError(f"{error.filename or file} does not exist") from None


def _selected(name: str) -> tuple[str, str, str]:
    match = None if os.path.exists(name) else _SELECTOR.fullmatch(name)
    return (match[1], match[2] or "", match[3] or "") if match else (name, "", "")


def _part(image: ImageFile, position: int, plane: str, selector: str, kind: str) -> Part:
    parts = {Item("").at(part).id: part for part in image.parts(position)}
    if selector in parts:
        return parts[selector]
    if selector or not parts:
        raise ImageError(f"{plane} has no {selector or 'object'}")
    if len(parts) > 1:
        example = plane + list(parts)[len(parts) // 2]
        raise UsageError(f"{plane} has {len(parts):,} {kind}; name one, such as {example}")
    return parts.popitem()[1]
