"""Near duplicates among the labelled images stay on one side of every split."""

from dataclasses import replace

import numpy as np
from PIL import Image

from tests.learning.synthetic import trained
from tests.support.project import Project
from texture_core.learning.copies import link_copies
from texture_core.learning.evaluation.compare import compare
from texture_core.learning.examples import Block, Examples
from texture_core.learning.settings import EvaluationSettings, ModelSettings


def pictures(shown, labels, width=300):
    """Noise in which rows that show the same picture differ only slightly."""
    random, count = np.random.default_rng(0), len(shown)
    features = random.normal(size=(count, width))[shown] + random.normal(0, 0.02, (count, width))
    return Examples(
        features.astype(np.float32),
        (Block("noise", width),),
        np.array(list("abc"))[labels],
        np.arange(count),
        np.full(count, ""),
        np.zeros(count, bool),
    )


def pairs(width=300):
    return pictures(np.arange(120) // 2, np.arange(120) // 60, width)


def test_copies_with_arbitrary_labels_score_at_chance():
    fitted = trained(pairs(), "kernel-ridge")
    low, high = fitted.evaluation.balanced_accuracy_interval
    assert low < 0.5 < high and fitted.evaluation.independent_groups == 60
    assert fitted.heldout_confidence.mean() < 0.7  # the inner splits keep them together too
    assert "120 labelled images are near duplicates" in fitted.notes[-1]


def test_a_comparison_links_copies_without_holding_the_features():
    examples = pairs()

    def start_folds(function, arguments):
        return lambda: [function(examples, argument) for argument in arguments]

    bare = replace(examples, features=examples.features[:, :0])
    result = compare(bare, ModelSettings(), EvaluationSettings(folds=2), start_folds)
    assert result.nested.independent_groups == 60 and result.balanced_accuracy < 0.7


def test_a_copy_of_a_test_image_is_not_trained_on():
    examples = replace(pairs(), is_test=np.isin(np.arange(120), [0, 60]))
    fitted = trained(examples, "nearest-mean", protocol="split")
    assert np.flatnonzero(~fitted.in_training).tolist() == [0, 1, 60, 61]


def test_nothing_is_linked_or_said_without_cause():
    distinct = pictures(np.arange(40), np.arange(40) // 20)
    grouped = replace(pairs(), links=np.arange(120) // 4)
    for examples in (distinct, grouped, pairs(width=12)):
        links, notes = link_copies(examples, seed=0)
        assert links.tolist() == examples.links.tolist() and not notes


def test_a_uniform_class_is_not_taken_for_one_picture():
    shown = np.array([0, 0, *range(2, 40), 40, 40, 40, 40])
    links, notes = link_copies(pictures(shown, np.arange(44) // 20), seed=0)
    assert links[0] == links[1] and len(set(links)) == 43
    assert notes[1].startswith("4 labelled images look like copies")


def test_a_blank_frame_in_every_patient_does_not_join_them():
    rows = np.arange(60)
    examples = replace(pictures(rows * (rows % 6 > 0), rows // 30), links=rows // 6)
    assert trained(examples, "nearest-mean").evaluation.independent_groups == 10


def test_a_job_links_lossy_copies(tmp_path):
    project = Project(tmp_path).configure(features=[{"kind": "layout"}])
    for k in range(16):
        coarse = np.random.default_rng(k).integers(0, 256, (8, 8), np.uint8)
        image = Image.fromarray(coarse).resize((96, 96), Image.Resampling.BICUBIC)
        project.put(f"{'ab'[k % 2]}/{k}.png", np.asarray(image))
        image.save(project.images / f"{'ab'[k % 2]}/{k}.jpg", quality=85)
    evaluation = project.run()["evaluation"]
    assert (evaluation["images"], evaluation["independent_groups"]) == (32, 16)
