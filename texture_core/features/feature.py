"""One ``[[features]]`` table of a job file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field, ValidationError

from texture_core.errors import UsageError
from texture_core.features.family import Family
from texture_core.features.registry import FAMILIES, find_family, kind_of
from texture_core.settings import Settings, explain, unknown


class _ModelOptions(Settings):
    pca: int | None = Field(None, ge=1, strict=True)
    weight: float = Field(1.0, gt=0)


@dataclass(frozen=True)
class Feature:
    """A family, and how the model treats its values. Only the family decides what is stored."""

    family: Family
    pca: int | None = None
    weight: float = 1.0

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> Feature:
        parameters = dict(table)
        kind = parameters.pop("kind", None)
        if not isinstance(kind, str):
            raise UsageError(f"a feature needs a kind: {', '.join(FAMILIES)} or module:Class")
        family = find_family(kind)
        known = [*family.model_fields, *_ModelOptions.model_fields]
        for key in parameters:
            if key not in known:
                raise UsageError(f"{kind}: {unknown('key', key, known)}")
        options = {key: parameters.pop(key) for key in _ModelOptions.model_fields if key in table}
        try:
            return cls(family(**parameters), **_ModelOptions(**options).model_dump())
        except ValidationError as error:
            raise UsageError(f"{kind}: {explain(error)}") from None

    def to_table(self) -> dict[str, Any]:
        """Every parameter, defaults included, as JSON values."""
        return {
            "kind": kind_of(type(self.family)),
            **self.family.model_dump(mode="json"),
            "pca": self.pca,
            "weight": self.weight,
        }
