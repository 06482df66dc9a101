"""Probabilities, and their sums by group, against the stored predictions and pandas."""

import numpy as np
import pandas as pd
import pytest

from tests.support.project import cli
from texture_core import open_store


def test_training_images_have_their_held_out_probabilities(dishes):
    store = dishes.open()
    table, predictions = store.probabilities(), store.predictions()
    numbers = ["dose_prediction", "dose_prediction_low", "dose_prediction_high"]
    assert list(table) == ["kind_=items", "kind_id", *numbers]
    held_out = store.held_out.to_pandas().set_index("id")
    own = [table.loc[name, f"kind_{label}"] for name, label in held_out["label"].items()]
    np.testing.assert_allclose(own, held_out["label_probability"], atol=1e-6)
    rest = predictions.drop(held_out.index)
    np.testing.assert_allclose(
        table.loc[rest.index].iloc[:, :2].max(axis=1), rest["kind_confidence"]
    )
    np.testing.assert_allclose(table.loc[rest.index, numbers], rest[numbers])
    fair = predictions.loc[held_out.index, "dose_heldout_prediction"]
    np.testing.assert_allclose(table.loc[held_out.index, "dose_prediction"], fair)


def test_groups_span_partitions_and_equal_pandas(dishes):
    store, out = dishes.open(), dishes.folder / "groups.csv"
    cli("export", dishes.job, "groups", out, "--by", "folder")
    found, table = pd.read_csv(out, index_col="folder"), store.probabilities()
    assert found.index.tolist() == [f"dish{k}" for k in (1, 3, 5, 7, 9, 11)]
    table["is_id"] = table["kind_id"] > 0.5
    dishes_ = table.groupby(table.index.str.partition("/").get_level_values(0))
    means = dishes_.mean().loc[found.index]
    assert (found["items"] == 4).all()
    np.testing.assert_allclose(found["kind_id_share"], means["is_id"])
    np.testing.assert_allclose(found["kind_id_probability"], means["kind_id"], atol=1e-6)
    np.testing.assert_allclose(found["dose_prediction"], means["dose_prediction"])
    spread = dishes_["dose_prediction"].std()[found.index]
    np.testing.assert_allclose(found["dose_prediction_sd"], spread)
    assert found["kind_prediction"].tolist() == ["id", "'=items"] * 3

    both = open_store(dishes.job).groups("kind_label", "folder")["items"]
    assert both["id"].tolist() == [3] * 3 and both.sum() == 24


@pytest.mark.parametrize(
    ("what", "options", "words"),
    [
        ("groups", [], "file, folder"),
        ("groups", ["--by", "foldr"], "did you mean 'folder'"),
        ("items", ["--by", "file"], "only for"),
    ],
)
def test_a_mistaken_grouping_is_named(dishes, what, options, words):
    assert words in cli("export", dishes.job, what, dishes.folder / "x.csv", *options, status=2).err


def test_a_class_named_like_another_column_keeps_its_own(project, in_process):
    names = {"across": "id", "down": "id_probability"}
    project.label(*(f"{c}/{k}.png,{name}" for c, name in names.items() for k in range(6))).run()
    table = project.open().probabilities()
    assert list(table) == ["id_probability_probability", "id_probability"]
    assert table.loc["down/0.png", "id_probability"] > 0.5
