"""Keys, job-file tables, users' own families and the pages that describe them."""

import json
import pickle
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.features import (
    COMPARED,
    GLCM,
    LBP,
    RECIPES,
    Family,
    Feature,
    catalogue,
    column_names,
)

DOCS = Path(__file__).parents[2] / "docs"
FEATURES = [*COMPARED.values(), *(f for recipe in RECIPES.values() for f in recipe.features)]


def python(code, folder=None):
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, text=True)


def test_the_papers_widths():
    widths = {kind: len(feature.family.columns) for kind, feature in COMPARED.items()}
    assert widths == {
        "nstf": 2700,
        "glcm": 52,
        "lbp": 78,
        "wavelet": 50,
        "hu": 7,
        "region": 7,
        "tamura": 4,
        "entropy": 3,
        "gcm": 4,
    }
    assert len(column_names(f.family for f in RECIPES["glcm-gcm"].features)) == 12


def test_tables_and_pickles_round_trip():
    for feature in FEATURES:
        assert Feature.from_table(json.loads(json.dumps(feature.to_table()))) == feature
        assert pickle.loads(pickle.dumps(feature)).family.key == feature.family.key


def test_a_key_follows_the_resolved_parameters_alone():
    assert re.fullmatch("lbp-[0-9a-f]{12}", LBP().key)
    assert LBP().key == Feature.from_table({"kind": "lbp", "radius": 3, "pca": 5}).family.key
    assert LBP().key != LBP(radius=2).key
    assert GLCM().key == GLCM(statistics="haralick", distances=1).key


def test_columns_stay_unique_when_a_kind_recurs():
    names = column_names([LBP(), LBP(radius=1), LBP()])
    assert names[::26] == ["lbp_uniform0", "lbp2_uniform0", "lbp3_uniform0"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "needs a kind"),
        ({"kind": "lpb"}, "did you mean 'lbp'"),
        ({"kind": "lbp", "radious": 2}, "did you mean 'radius'"),
        ({"kind": "lbp", "wieght": 2}, "did you mean 'weight'"),
        ({"kind": "lbp", "pca": 0}, "pca"),
        ({"kind": "nstf", "size": 100}, "size.*multiple of 8"),
        ({"kind": "no_such_module:Family"}, "cannot be imported"),
        ({"kind": "json:JSONDecoder"}, "not a subclass"),
        ({"kind": "texture_core.features:Family"}, "must define compute"),
    ],
)
def test_a_wrong_table_is_explained(table, message):
    with pytest.raises(UsageError, match=message):
        Feature.from_table(table)


@pytest.mark.parametrize(
    "parameters, message",
    [({"level": 3}, "^glcm: unknown key 'level'; did you mean 'levels'"), ({"size": 1}, "size: ")],
)
def test_wrong_parameters_in_python_are_explained(parameters, message):
    with pytest.raises(UsageError, match=message):
        GLCM(**parameters)


def test_families_state_the_side_that_they_work_at():
    sides = [feature.family.working_side for feature in RECIPES["default"].features]
    assert sides == [400, 64, 400, None, 64, 128]
    assert (LBP().working_side, LBP(size=96).working_side) == (None, 96)


def test_declarations_load_no_heavy_library():
    loaded = python(
        "import sys; from texture_core.features import *;"
        "[(f().key, f().columns) for f in FAMILIES.values()]; kernels_are_cached(FAMILIES);"
        "print(*sys.modules)"
    )
    heavy = {"numba", "cv2", "scipy", "sklearn", "skimage", "pywt", "pandas", "torch"}
    assert not heavy & {*loaded.split()}


LOADED = "{name for name in sys.modules if name.startswith('texture_core.kernels.')}"


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "hybrid"])
def test_nothing_is_left_to_load_after_warming_up(recipe):
    late = python(
        "import sys, numpy; from texture_core.features import *;"
        f"families = [feature.family for feature in RECIPES[{recipe!r}].features];"
        f"warm_up(families); before = {LOADED};"
        "assert kernels_are_cached(family.kind for family in families);"
        "extract(families, numpy.eye(70, 90), numpy.tri(70, 90));"
        "extract(families, numpy.arange(8000).reshape(20, 20, 20), grid=Grid((2.0, 1.0, 1.0)));"
        f"print(*{LOADED} - before)"
    )
    assert not late.split()


def test_warming_up_loads_only_what_is_needed_and_all_families_need_everything():
    few, left = python(
        "import sys; from texture_core import kernels; from texture_core.features import *;"
        f"warm_up([LBP()]); print(*{LOADED});"
        f"warm_up([family() for family in FAMILIES.values()]); before = {LOADED};"
        f"[getattr(kernels, name) for name in dir(kernels)]; print('left:', *{LOADED} - before)"
    ).splitlines()
    assert "kernels.lbp" in few
    assert "kernels.fourier" not in few
    assert left == "left:"


def test_the_documented_family_works_and_its_key_follows_its_source(tmp_path):
    section = (DOCS / "methods.md").read_text(encoding="utf-8").partition("## Your own family")[2]
    source, job = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    script = (
        "from texture_core.features import Feature;"
        f"feature = Feature.from_table({tomllib.loads(job)['features'][0]});"
        "assert Feature.from_table(feature.to_table()) == feature;"
        "family = feature.family;"
        "print(family.key, *family.columns, *family([[0, 1, 2, 8, 99]], [[1, 1, 1, 1, 0]]))"
    )
    (tmp_path / "my_features.py").write_text(source)
    key, *values = python(script, tmp_path).split()
    assert values == ["histogram_bin0", "histogram_bin1", "0.75", "0.25"]
    (tmp_path / "my_features.py").write_text(source + "\nEDITED = True\n")
    assert python(script, tmp_path).split()[0] != key


class Constant(Family):
    values: list[str]

    def names(self):
        return ["a", "b"]

    def compute(self, image):
        return [float(value) for value in self.values]


@pytest.mark.parametrize("values", [["1"], ["1", "nan"], ["inf", "1"]])
def test_a_broken_family_is_not_blamed_on_the_image(values):
    with pytest.raises(TextureError, match=r"Constant\.compute returned") as raised:
        Constant(values=values)(np.eye(3))
    assert not isinstance(raised.value, ImageError)


def test_the_catalogue_page_is_current():
    assert (DOCS / "features.md").read_text(encoding="utf-8") == catalogue.markdown()


def test_every_parameter_is_described():
    lbp = catalogue.describe("lbp")
    assert (lbp.width, lbp.parameters[1].name, lbp.parameters[1].default) == (26, "points", 24)
    for feature in FEATURES:
        assert all(
            parameter.doc for parameter in catalogue.describe(feature.family.kind).parameters
        )
