"""Phrases that several commands share."""

from __future__ import annotations

from collections.abc import Mapping

_CLASSES_SHOWN = 30


def classes_with_counts(counts: Mapping[str, int]) -> str:
    """The classes with their counts, the largest first.

    >>> classes_with_counts({"grass": 12, "gravel": 1500})
    'gravel (1,500), grass (12)'
    """
    names = sorted(counts, key=lambda name: (-counts[name], name))
    shown = ", ".join(f"{name} ({counts[name]:,})" for name in names[:_CLASSES_SHOWN])
    more = len(names) - _CLASSES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
