"""What a run could not read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa

_SHOWN = 10


@dataclass(frozen=True)
class Failures:
    count: int = 0
    first: Mapping[str, str] = field(default_factory=dict)
    """The causes of the first few, by id."""

    @classmethod
    def of(cls, errors: pa.Table) -> Failures:
        first = errors.sort_by("id")[:_SHOWN].to_pydict()
        return cls(len(errors), dict(zip(first["id"], first["cause"], strict=True)))

    def __add__(self, other: Failures) -> Failures:
        first = sorted({**self.first, **other.first}.items())[:_SHOWN]
        return Failures(self.count + other.count, dict(first))
