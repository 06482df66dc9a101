"""The line about drift is rare on ordinary nights, and sure on others."""

import numpy as np
import pytest

from benchmarks.drift import ARRIVALS, CHANGES, share_with_a_line
from texture_core.learning.drift import Side, Units, find_drift


@pytest.mark.parametrize(
    "arrival",
    [
        "5 single images",
        "3 studies of 30",
        "3 folders of 30, each a study",
        "a plate of 384, after 3",
    ],
)
def test_ordinary_nights_are_quiet(arrival):
    assert share_with_a_line(ARRIVALS[arrival], {}, nights=60) <= 0.02


@pytest.mark.parametrize("change", [*CHANGES][1:])
@pytest.mark.parametrize("arrival", ["40 single images", "40 studies of 30"])
def test_real_drift_is_found(arrival, change):
    assert share_with_a_line(ARRIVALS[arrival], CHANGES[change], nights=10) == 1


def test_a_mean_drifts_only_beyond_what_its_studies_explain():
    random = np.random.default_rng(0)

    def side(studies, shift):
        values = (shift + random.normal(size=studies)).repeat(10) + random.normal(
            0, 0.1, 10 * studies
        )
        rows = np.column_stack([values, 0 * values])
        return Side(len(rows), rows.mean(axis=0), rows), np.arange(studies).repeat(10)

    def drifts(studies, shift):
        (new, own), (usual, theirs) = side(studies, shift), side(100, 0)
        return find_drift(new, usual, [Units(own, theirs, 0)], continuous=True).column == 0

    assert sum(drifts(3, 0) for _ in range(100)) <= 2
    assert all(drifts(30, 1.2) for _ in range(20))
