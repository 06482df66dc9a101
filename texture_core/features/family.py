"""The base of every feature family, built in or a user's own."""

from __future__ import annotations

import hashlib
import inspect
import json
import re
import sys
from abc import abstractmethod
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, ValidationError

from texture_core.errors import TextureError, UsageError
from texture_core.features.image import IMAGE_VERSION, STRAYS_VERSION, Image
from texture_core.kernels.arrays import Floats
from texture_core.settings import Settings, explain


class Family(Settings):
    """A frozen set of parameters that turns an image into a fixed number of named values.

    A subclass declares its parameters as fields, and implements ``names`` and ``compute``.
    """

    model_config = ConfigDict(use_attribute_docstrings=True)  # for the catalogue

    kind: ClassVar[str]
    """Prefix of the columns and the key. The class's name in lower case, unless declared."""
    version: ClassVar[int] = 1
    """Raise it when the same parameters start to give other values."""
    standardize: ClassVar[bool] = True
    """False: the model centres the columns but does not standardise them."""
    ignores_strays: ClassVar[bool] = False
    """True: ``compute`` receives the image with its hot and dead pixels mended."""
    signature_axes: ClassVar[int] = 0
    """Search axes of its own, up to 96, for a family that tells copies from look-alikes well."""

    def __init__(self, /, **parameters: Any) -> None:
        try:
            super().__init__(**parameters)
        except ValidationError as error:
            raise UsageError(f"{self.kind}: {explain(error)}") from None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls):
            cls.kind = cls.__name__.lower().strip("_")
        if not re.fullmatch(r"\w[\w-]*", cls.kind):
            raise UsageError(f"{cls.__name__}.kind may hold only letters, digits, _ and -")

    def names(self) -> Iterable[str]:
        """A name for each value, without the kind."""
        raise UsageError(f"{type(self).__name__} must define names(), one for each of its values")

    @abstractmethod
    def compute(self, image: Image) -> ArrayLike:
        """One finite value for each name."""

    def depends_on(self) -> dict[str, Any]:
        """Versions of the shared intermediates and fixed data that the values depend on."""
        return {}

    @property
    def columns(self) -> tuple[str, ...]:
        return _columns(self)

    @property
    def blocks(self) -> tuple[int, ...]:
        """Widths of the runs of columns that the model scales and weighs separately."""
        return (len(self.columns),)

    @property
    def working_side(self) -> int | None:
        """The longest side at which it looks at an image. None: native resolution."""
        size = getattr(self, "size", None)
        return size if isinstance(size, int) else None

    @property
    def key(self) -> str:
        """Names the stored values. It changes whenever they could."""
        identity = {
            "parameters": self.model_dump(mode="json"),
            "version": self.version,
            "image": IMAGE_VERSION,
            "depends_on": self.depends_on(),
            "source": _foreign_source(type(self)),
        }
        if self.ignores_strays:
            identity["strays"] = STRAYS_VERSION
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
        return f"{self.kind}-{digest.hexdigest()[:12]}"

    def __call__(self, image: ArrayLike, mask: ArrayLike | None = None) -> Floats:
        """The values of one 2-D image, in the order of ``columns``."""
        return extract([self], image, mask)[0]

    def __hash__(self) -> int:
        # Unlike pydantic's own, this allows a user's family to have lists as parameters.
        return hash(self.model_dump_json())


class ResampledFamily(Family):
    """A family that works at native resolution unless it is given a size."""

    size: int | None = Field(None, ge=8, le=8192)
    """Resample so that the longer side has this length. Unset: native resolution."""


def extract(
    families: Iterable[Family], pixels: ArrayLike, mask: ArrayLike | None = None
) -> list[Floats]:
    """Each family's values for one plane. Every interface comes through here."""
    image = Image.checked(pixels, mask)
    return [_checked_values(family, image) for family in families]


def column_names(families: Iterable[Family]) -> list[str]:
    """All columns in order. A kind's second family is prefixed ``kind2``, and so on."""
    names: list[str] = []
    prefixes: set[str] = set()
    for family in families:
        prefix, count = family.kind, 1
        while prefix in prefixes:
            count += 1
            prefix = f"{family.kind}{count}"
        prefixes.add(prefix)
        names += [prefix + name.removeprefix(family.kind) for name in family.columns]
    return names


def _checked_values(family: Family, image: Image) -> Floats:
    if family.ignores_strays:
        image = image.without_strays()
    values = np.array(family.compute(image), dtype=np.float32)
    if values.shape != (width := len(family.columns),):
        problem = f"an array of shape {values.shape} for its {width} columns"
    elif not np.isfinite(values).all():
        problem = "NaN or an infinity"
    else:
        return values
    raise TextureError(f"{type(family).__name__}.compute returned {problem}; fix that family")


@lru_cache(maxsize=256)
def _columns(family: Family) -> tuple[str, ...]:
    columns = tuple(f"{family.kind}_{name}" for name in family.names())
    if not columns or len(set(columns)) < len(columns):
        raise UsageError(f"{type(family).__name__}.names() must give distinct names, at least one")
    return columns


@cache
def _foreign_source(family: type[Family]) -> list[str]:
    """The name and modules of a user's class, so that editing a helper beside it counts too."""
    sources = []
    for base in family.__mro__:
        if issubclass(base, Family) and not base.__module__.startswith("texture_core."):
            try:
                sources += [base.__qualname__, inspect.getsource(sys.modules[base.__module__])]
            except (KeyError, OSError, TypeError):
                raise UsageError(
                    f"the source of {base.__name__} cannot be read; define it in a .py file"
                ) from None
    return sources
