"""Refuse labels and groups that are probably mistakes, wherever they come from."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.texts import Texts, encode

_LIST_MARKS = " []{}()'\""
# From the surest to the least sure, since a part may itself hold a comma or a space.
_SEPARATORS = (r"[|;\n]", ",", r"[/\\+&]| and ")


def refuse_two_spellings(part: str, distinct: Texts) -> None:
    """Refuse two spellings of one name. Leading zeros tell names apart: 001 is not 1."""
    _refuse_equal(part, distinct, compute.utf8_lower(distinct), "case")
    whole = compute.replace_substring_regex(distinct, r"^(-?\d+)\.0+$", r"\1")
    _refuse_equal(part, distinct, whole, "zeros after the decimal point")


def _refuse_equal(part: str, distinct: Texts, plain: Texts, difference: str) -> None:
    codes, folded = encode(plain)
    if len(folded) < len(distinct):
        twins = distinct.filter(codes == np.bincount(codes).argmax()).to_pylist()
        named = " and ".join(map(repr, twins))
        raise UsageError(f"the {part}s {named} differ only in {difference}; spell them alike")


def refuse_combinations(labels: Iterable[str], among: Iterable[str]) -> None:
    """Refuse a label that lists several of the labels ``among``: `a|b` beside `a` and `b`."""
    alone = {_bare(label): label for label in among if label}
    for label in labels:
        if parts := _listed(label, alone):
            raise UsageError(
                f"the label {label!r} joins {' and '.join(map(repr, parts))}, which also occur "
                "alone; set labels.separator to what joins them, for a yes/no target for each, or "
                'set labels.separator = "" to make each combination a class of its own'
            )


def _listed(label: str, alone: dict[str, str]) -> list[str]:
    for separator in (*_SEPARATORS, " "):
        parts = dict.fromkeys(filter(None, map(_bare, re.split(separator, label))))
        known = [alone[part] for part in parts if part in alone]
        # Many a name has several words, so a space counts only where every word is a label.
        if len(known) > 1 and (separator != " " or len(known) == len(parts)):
            return known
    return []


def bare(part: str) -> str:
    """Strip list marks, as in `['a', 'b']`, from a part of a cell. `Mass (large)` is kept."""
    return part.strip(_LIST_MARKS.replace("()", "") + "\t\r\n")


def _bare(label: str) -> str:
    return label.strip(_LIST_MARKS).casefold()
