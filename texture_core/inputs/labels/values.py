"""What labels, groups and splits may be, wherever they come from."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels.text import encode
from texture_core.texts import Texts, one_array

TRAIN = frozenset({"train", "training"})
TEST = frozenset({"test", "testing"})
VALIDATION = frozenset({"val", "valid", "validation"})
SPLITS = TRAIN | TEST | VALIDATION


def refuse_twins(part: str, distinct: Texts) -> None:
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


def as_splits(names: Collection[str]) -> Texts:
    """Validation images are the test set where there is no other, else part of the training."""
    lowered = [name.lower() for name in names]
    for name in names:
        if name and name.lower() not in SPLITS:
            raise UsageError(f"the split {name!r} is neither train nor test; correct or blank it")
    held_out = TEST if TEST.intersection(lowered) else VALIDATION
    return one_array([name and ("test" if name in held_out else "train") for name in lowered])
