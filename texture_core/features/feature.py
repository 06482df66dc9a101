"""One ``[[features]]`` table of a job file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, ValidationError

from texture_core.errors import UsageError
from texture_core.features.family import Family
from texture_core.features.registry import FAMILIES, find_family, kind_of
from texture_core.features.slices import POOLING_VERSION
from texture_core.settings import Settings, explain, unknown

_POOLED = "pools-slices"  # no family can have a parameter of this name
_ALSO_DEPENDS_ON = {"colour": "-colour", "volume": "-grid"}


class _ModelOptions(Settings):
    pca: int | None = Field(None, ge=1, strict=True)
    weight: float = Field(1.0, gt=0)


@dataclass(frozen=True)
class Feature:
    """A family, and how the model treats its values. Only the family decides what is stored."""

    family: Family
    pca: int | None = None
    weight: float = 1.0
    pooled: bool = False
    """Its values are averages over slices of volumes. A job sets this by itself."""

    @property
    def key(self) -> str:
        """Names the stored values: the family's key, and what else they depend on.

        From its ending a store knows that images with equal pixels may not share them.

        >>> from texture_core.features import Colour
        >>> Feature(Colour(), pooled=True).key.split("-")[::3]
        ['colour', 'colour']
        """
        pooling = f"-slices{POOLING_VERSION}" * self.pooled
        return self.family.key + pooling + _ALSO_DEPENDS_ON.get(self.family.takes, "")

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Feature:
        parameters = dict(table)
        kind, pooled = parameters.pop("kind", None), bool(parameters.pop(_POOLED, False))
        if not isinstance(kind, str):
            raise UsageError(f"a feature needs a kind: {', '.join(FAMILIES)} or module:Class")
        family = find_family(kind)
        known = [*family.model_fields, *_ModelOptions.model_fields]
        for key in parameters:
            if key not in known:
                raise UsageError(f"{kind}: {unknown('key', key, known)}")
        options = {key: parameters.pop(key) for key in _ModelOptions.model_fields if key in table}
        try:
            chosen = _ModelOptions(**options)
            return cls(family(**parameters), chosen.pca, chosen.weight, pooled)
        except ValidationError as error:
            raise UsageError(f"{kind}: {explain(error)}") from None

    def to_table(self) -> dict[str, Any]:
        """Every parameter, defaults included, as JSON values."""
        return {
            "kind": kind_of(type(self.family)),
            **self.family.model_dump(mode="json"),
            "pca": self.pca,
            "weight": self.weight,
            **({_POOLED: True} if self.pooled else {}),
        }
