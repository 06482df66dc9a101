"""IBSI's reference values for its digital phantom and its CT, from NIfTI files through `run`."""

import math
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.support.project import Project

pytestmark = pytest.mark.skipif(
    not os.environ.get("TEXTURE_CORE_SHARED"), reason="TEXTURE_CORE_SHARED is not set"
)
IBSI = Path(os.environ.get("TEXTURE_CORE_SHARED", ""), "ibsi")
NOT_OFFERED = "loc_|ivh_|morph_moran|morph_geary"
CONFIGURATIONS = {
    "digital": [("digital", {"approach": "2d"}), ("digital", {"approach": "3d"})],
    "ct": [
        ("A", {"approach": "2d", "value_range": [-500, 400], "bin_width": 25}),
        ("B", {"approach": "2d", "spacing": 2, "value_range": [-500, 400], "bins": 32}),
        ("C", {"spacing": 2, "value_range": [-1000, 400], "bin_width": 25}),
        ("D", {"spacing": 2, "sigmas": 3, "bins": 32}),
        (
            "E",
            {
                "spacing": 2,
                "interpolation": "cubic",
                "value_range": [-1000, 400],
                "sigmas": 3,
                "bins": 32,
            },
        ),
    ],
}


@pytest.mark.parametrize("phantom", CONFIGURATIONS)
def test_every_value_is_within_its_tolerance(tmp_path, in_process, phantom):
    project, settings = Project(tmp_path), CONFIGURATIONS[phantom]
    (tmp_path / "masks").mkdir()
    for part in ("image", "mask"):
        shutil.copy(IBSI / f"{phantom}_{part}.nii.gz", tmp_path / f"{part}s/phantom.nii.gz")
    project.configure(
        images={"source": "images", "masks": "masks", "volumes": True},
        features=[{"kind": "radiomics", **parameters} for _, parameters in settings],
        labels=None,
        model=None,
    ).run()
    found = {}
    for column, value in project.open().features().iloc[0].items():
        family, _, tag = column.partition("_")
        found[settings[int(family.removeprefix("radiomics") or 1) - 1][0], tag] = value

    table = pd.read_csv(IBSI / "reference.csv")
    table = table[table.config.isin(dict(settings)) & ~table.tag.str.match(NOT_OFFERED)]
    assert set(zip(table.config, table.tag, strict=True)) == found.keys()
    for row in table.itertuples():
        # The published values are rounded to three digits.
        half_a_digit = 10 ** (math.floor(math.log10(abs(row.value) or 1)) - 2) / 2
        assert abs(found[row.config, row.tag] - row.value) <= (row.tolerance or half_a_digit), row
