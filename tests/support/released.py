"""The stores that releases wrote, and what they exported then."""

import pandas as pd

from tests.support.project import ROOT
from texture_core import open_store

RELEASED = ROOT / "tests/store/released"


def assert_exports_as_released(location, release):
    store = open_store(location)
    for what in ("items", "features", "predictions", "errors"):
        expected = pd.read_parquet(release / f"{what}.parquet").set_index("id")
        found = getattr(store, what)()[expected.columns]
        pd.testing.assert_frame_equal(found, expected, check_exact=True, obj=what)
