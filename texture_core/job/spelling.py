"""Notice a class that is probably a slip of the keyboard."""

from __future__ import annotations

import re
from collections.abc import Mapping
from difflib import get_close_matches

_RARE, _COMMON = 2, 5  # labels
_ASKED = 20  # classes, since a table with the wrong column can have thousands
_MARKS = re.compile(r"\d+|[+-]$|(?<![^\W_])(?:[IVX]+|[^\W_])(?![^\W_])")


def spelling_questions(sizes: Mapping[str, int]) -> list[str]:
    """Ask about each rare class whose name is nearly that of a common one.

    Names are never taken for each other if their numbers, signs or lone letters differ, as those
    of grades do, or if one only adds a prefix such as "ab" or "un".

    >>> spelling_questions({"fracture": 20, "fractrue": 1, "grade 1": 9, "grade 4": 1})
    ["Is the label 'fractrue' a misspelling of 'fracture'?"]
    """
    common = [name for name, size in sizes.items() if size >= _COMMON]
    questions = []
    for name in [name for name, size in sizes.items() if size <= _RARE][:_ASKED]:
        alike = (other for other in common if _could_be_a_slip(name, other))
        for meant in get_close_matches(name, alike, n=1, cutoff=0.8):
            questions.append(f"Is the label {name!r} a misspelling of {meant!r}?")
    return questions


def _could_be_a_slip(name: str, other: str) -> bool:
    return abs(len(name) - len(other)) <= 1 and _MARKS.findall(name) == _MARKS.findall(other)
