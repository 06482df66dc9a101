"""The one plane that a name on the command line stands for."""

from __future__ import annotations

import os
from typing import Any

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.reading import Plane, open_image
from texture_core.inputs.options import ReadOptions


def read_plane(name: str, mask: str | os.PathLike[str] | None = None, **options: Any) -> Plane:
    """``name`` is a file, or ``file#k`` for its plane k. The options are those of ``[images]``."""
    file, _, index = name.rpartition("#")
    if os.path.exists(name) or not (file and index.isdigit()):
        file, index = name, ""
    try:
        with open_image(
            file, ReadOptions(**options), mask=os.fspath(mask) if mask else None
        ) as image:
            if int(index or 0) >= image.count:
                raise ImageError(
                    f"{file} has no plane {index}" if index else f"{file} is not an image"
                )
            if image.count > 1 and not index:
                raise UsageError(f"{file} has several planes; name one, such as {file}#0")
            return image.read(int(index or 0))
    except FileNotFoundError as error:
        raise UsageError(f"{error.filename or file} does not exist") from None
