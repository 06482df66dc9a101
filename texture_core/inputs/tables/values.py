"""What labels, groups and splits may be, wherever they come from."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.tables.text import Texts, encode, one_array

TRAIN = frozenset({"train", "training"})
TEST = frozenset({"test", "testing"})
VALIDATION = frozenset({"val", "valid", "validation"})
SPLITS = TRAIN | TEST | VALIDATION


def refuse_case_twins(part: str, distinct: Texts) -> None:
    codes, folded = encode(compute.utf8_lower(distinct))
    if len(folded) < len(distinct):
        twins = distinct.filter(codes == np.bincount(codes).argmax()).to_pylist()
        raise UsageError(
            f"the {part}s {' and '.join(map(repr, twins))} differ only in case; spell them alike"
        )


def as_splits(names: Collection[str]) -> Texts:
    """Validation images are the test set where there is no other, else part of the training."""
    lowered = [name.lower() for name in names]
    for name in names:
        if name and name.lower() not in SPLITS:
            raise UsageError(f"the split {name!r} is neither train nor test; correct or blank it")
    held_out = TEST if TEST.intersection(lowered) else VALIDATION
    return one_array([name and ("test" if name in held_out else "train") for name in lowered])
