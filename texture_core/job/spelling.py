"""Notice a class that is probably a slip of the keyboard."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import get_close_matches

_RARE, _COMMON = 2, 5  # labels
_ASKED = 20  # classes, since a table with the wrong column can have thousands


def spelling_questions(sizes: Mapping[str, int]) -> list[str]:
    """Ask about each rare class whose name is nearly that of a common one.

    Names with different numbers, such as those of grades or doses, are never taken for each other.

    >>> spelling_questions({"fracture": 20, "fractrue": 1, "grade 1": 9, "grade 4": 1})
    ["Is the label 'fractrue' a misspelling of 'fracture'?"]
    """
    common = [name for name, size in sizes.items() if size >= _COMMON]
    questions = []
    for name in [name for name, size in sizes.items() if size <= _RARE][:_ASKED]:
        alike = (other for other in common if _numbers(other) == _numbers(name))
        for meant in get_close_matches(name, alike, n=1, cutoff=0.8):
            questions.append(f"Is the label {name!r} a misspelling of {meant!r}?")
    return questions


def _numbers(name: str) -> list[str]:
    return re.findall(r"\d+|\b[IVX]+\b", name)
