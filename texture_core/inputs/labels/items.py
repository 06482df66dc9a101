"""What labels can tell items by."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from texture_core.errors import UsageError
from texture_core.inputs.labels.text import plain
from texture_core.texts import Texts, one_array


@dataclass(frozen=True)
class Items:
    ids: Texts
    files: Texts
    """What users know as each one's file. In a stack, that is its id."""
    metadata: Mapping[str, Texts] = field(default_factory=dict)
    """Before the files are read, only what their names tell."""

    @classmethod
    def of_files(cls, names: Any, metadata: Mapping[str, Any] | None = None) -> Items:
        """Files that have not been read. The texts may be lists, Series or Arrow arrays."""
        names = one_array(names)
        return cls(names, names, {key: one_array(v) for key, v in (metadata or {}).items()})

    def values(self, name: str, setting: str) -> Texts:
        """The metadata that a setting names, however it spells it."""
        for known in sorted(self.metadata, key=lambda known: known != name):
            if plain(known) == plain(name):
                return self.metadata[known]
        others = f", only {', '.join(self.metadata)}" if self.metadata else ""
        raise UsageError(
            f"labels.{setting}: the images have no metadata called {name!r}{others}; "
            "name it in images.pattern or images.tags"
        )
