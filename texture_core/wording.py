"""Phrases that several commands share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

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


def about(target: str, text: str) -> str:
    """Put the target's name before the text. A job's only target has no name, and adds nothing."""
    return f"{target}: {text}" if target else text


def about_each(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """The notes of several targets. One that holds for them all is given once."""
    lines = (
        note if all(note in others for others in notes.values()) else about(target, note)
        for target, own in notes.items()
        for note in own
    )
    return list(dict.fromkeys(lines))
