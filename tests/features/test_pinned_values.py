"""A key names stored values, so values must not change unless their key does.

After raising a version, pin the new key with ``python -m tests.features.test_pinned_values``.
It adds keys, and never rewrites one.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.reference.pictures import picture, radiograph_like, ring
from texture_core.features import COMPARED, FAMILIES, GLCM, RECIPES, Radiomics, extract

PINS = Path(__file__).with_name("pinned_values.json")
BUILT_IN = {
    family.key: family
    for family in (
        *(kind() for kind in FAMILIES.values() if kind is not Radiomics),  # that needs levels
        Radiomics(approach="2d", spacing=1.3, interpolation="cubic", sigmas=3, bin_width=25),
        *(feature.family for recipe in RECIPES.values() for feature in recipe.features),
        *(feature.family for feature in COMPARED.values()),
        GLCM(statistics="ibsi", intensity_range=(0, 4096)),
    )
}


def sketch(family):
    """Four random weighted means of the values, for each of four kinds of image."""
    plain, spotted = picture(), picture("brick").astype(np.uint16) * 4
    spotted[20, 30] = 65535
    cases = [(plain, None), (plain, ring(plain.shape)), (radiograph_like(), None), (spotted, None)]
    if family.takes == "colour":
        cases = [(p, mask, np.stack([p, p[::-1], p // 2])) for p, mask in cases]
    elif family.takes == "channels":
        cases = [(np.stack([p, p[::-1]]), mask) for p, mask in cases]
    # The arcsine keeps a few huge columns from hiding a change in the others.
    values = np.arcsinh([extract([family], *case)[0].astype(float) for case in cases])
    weights = np.random.RandomState(0).standard_normal((values.shape[1], 4))
    return values @ weights / np.linalg.norm(values, axis=1, keepdims=True)


@pytest.mark.parametrize("key", BUILT_IN)
def test_a_key_gives_the_values_that_it_was_pinned_with(key):
    pins = json.loads(PINS.read_text())
    assert key in pins, "a new key: pin it, and give the upgrade step in CHANGELOG.md"
    # Processors round differently, and that can move one of Canny's edges.
    tolerance = 2e-2 if BUILT_IN[key].kind in ("nstf", "wavelet") else 1e-3
    np.testing.assert_allclose(
        sketch(BUILT_IN[key]), pins[key], atol=tolerance, err_msg="raise the family's version"
    )


if __name__ == "__main__":
    pins = json.loads(PINS.read_text()) if PINS.exists() else {}
    pins |= {key: sketch(BUILT_IN[key]).round(6).tolist() for key in BUILT_IN.keys() - pins.keys()}
    lines = (f" {json.dumps(key)}: {json.dumps(pins[key])}" for key in sorted(pins))
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
