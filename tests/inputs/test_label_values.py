"""Labels as numbers, as findings, and as a choice of classes."""

import numpy as np
import pytest

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.targets import Kind
from texture_core.inputs.options import LabelColumns
from texture_core.texts import one_array


def read(columns, files=None, **settings):
    columns = columns if isinstance(columns, dict) else {"value": columns}
    ids = one_array([str(k) for k in range(len(next(iter(columns.values()))))])
    metadata = {name: one_array(list(map(str, cells))) for name, cells in columns.items()}
    items = Items(ids, one_array(files) if files else ids, metadata)
    found = Labels.of({}, items, LabelColumns(label_column=list(columns), **settings))
    table = found.table.drop(columns=["group", "split"]).fillna("-")
    return {part.partition(":")[2]: " ".join(table[part]) for part in table}, found.targets


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1.50|2|2.0|-3e2|+.5|\u22124|012", "1.5 2 2 -300 0.5 -4 12"),
        ("1,5|2,250|1.234,5|1 000", "1.5 2.25 1234.5 1000"),
        ("1,250|2.5|1,000,000", "1250 2.5 1000000"),
        ("1.250|2", "1.25 2"),
        ("1,5|2.5", "1.5 2.5"),
        ("|NA|n/a|#N/A|-|nan|7", "- - - - - - 7"),
        ("045Y|006M", "45 0.5"),
    ],
)
def test_numbers_as_people_type_them(typed, meant):
    assert read(typed.split("|"), continuous=True) == ({"": meant}, {"": Kind.NUMBER})


@pytest.mark.parametrize("cell", ["3 months", ">90", "10-12", "inf", "1e999", "1,2,3", "1,250"])
def test_what_is_not_one_number_is_named(cell):
    with pytest.raises(UsageError, match=f"'{cell}'"):
        read([cell, "4"], continuous=True)


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "labels",
    [
        RANDOM.integers(18, 90, 60).tolist(),
        RANDOM.normal(50, 12, 5000).round().astype(int).tolist(),
        RANDOM.integers(18, 90, 2000).tolist(),
        RANDOM.random(8).round(3).tolist(),
        [f"{k},5" for k in range(12)] * 3,
        [*(f"{k:03}Y" for k in range(20, 60)), "", "unknown"],
        [*range(40, 70), ">90"],
    ],
)
def test_measurements_must_be_declared(labels):
    with pytest.raises(UsageError, match=r"labels\.continuous = true"):
        read(labels)
    assert read(labels, continuous=False)[1] == {"": Kind.CLASSES}


@pytest.mark.parametrize(
    "labels",
    [
        [0, 1, 2, 3, 4],
        [*range(10)],
        [*range(100)] * 3,
        [*range(10, 50)] * 3,
        [k for k in range(1, 101) for _ in range(2 + k % 7)],
        [*range(1001, 1400, 7)] * 4,
        [k for k in range(40) for _ in range(3 + 200 // (k + 1))],
        [0.1, 0.3, 1, 3, 10, 30] * 8,
        [f"c{k}" for k in range(50)],
    ],
)
def test_numbered_classes_need_no_setting(labels):
    assert read(labels)[1] == {"": Kind.CLASSES}


def test_a_measurement_that_the_list_forgets_is_refused():
    columns = {"age": range(40), "size": RANDOM.random(40), "kind": [*range(24), *range(16)]}
    with pytest.raises(UsageError, match=r'continuous = \["age", "size"\]'):
        read(columns, continuous=["age"])
    assert read(columns, continuous=["age", "size"])[1]["kind"] is Kind.CLASSES


def test_a_files_many_tiles_do_not_make_its_measurement_a_class():
    with pytest.raises(UsageError, match="continuous"):
        read([*range(20, 50)] * 9, files=[f"{k}.svs" for k in range(30)] * 9)


def test_each_finding_is_a_target():
    cells = ["Edema|Mass", " Mass |", "No Finding", "", "['Edema']"]
    labels, kinds = read(cells, separator="|")
    assert labels == {"Edema": "yes no no - yes", "Mass": "yes yes no - no"}
    assert set(kinds.values()) == {Kind.FINDING}
    assert read(cells, separator="|", classes="No Finding")[0] == {"No Finding": "no no yes - no"}
    with pytest.raises(UsageError, match="differ only in case"):
        read(["Mass", "mass|Edema"], separator="|")
    with pytest.raises(UsageError, match="'Edema;Mass' lists findings"):
        read(["Mass|Edema", "Edema;Mass"], separator="|")


def test_several_columns_of_different_kinds():
    columns = {"view": ["PA", "AP", "LL"], "age": ["3", "", "4,5"], "seen": ["a;b", "a", "none"]}
    labels, _ = read(columns, continuous=["age"], separator=";", classes=["PA", "AP"])
    assert labels == {"view": "PA AP -", "age": "3 - 4.5", "a": "yes yes no", "b": "yes no no"}
    with pytest.raises(UsageError, match=r"labels\.classes: unknown label 'pa'"):
        read(columns, classes=["pa"])


@pytest.mark.parametrize(
    "settings",
    [{"continuous": True}, {"continuous": ["c"]}, {"label_column": ["a", "a"]}],
)
def test_settings_that_name_no_one_target(settings):
    with pytest.raises(ValueError, match=r"continuous|twice"):
        LabelColumns(**{"label_column": ["a", "b"], **settings})
