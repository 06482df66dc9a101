"""After a run that stopped early, readers get a consistent snapshot or are told to finish."""

import os
import signal

import pytest

from tests.support.project import assert_same, cli, counts
from tests.support.studies import copy_of, picture, relabel, status_of, three_classes
from texture_core import run
from texture_core.errors import TextureError
from texture_core.pipeline.events import Progress

FINISH = "Finish with `texture-core run`"
SWAP = {"across/0.png": "down", "down/0.png": "across"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = three_classes(tmp_path_factory.mktemp("trained"), 15)
    project.run()
    return project


@pytest.fixture
def good(trained, tmp_path):
    return copy_of(trained, tmp_path)


def assert_told_to_finish(project):
    for command, *arguments in (
        ("export", "predictions", project.folder / "out.csv"),
        ("export", "duplicates", project.folder / "out.csv"),
        ("report", project.folder / "out.html"),
        ("search", "noise/1.png"),
        ("search", project.images / "noise/1.png"),
        ("audit",),
    ):
        assert FINISH in cli(command, project.job, *arguments, status=1).err
    assert not list(project.folder.glob("*out*"))
    store = project.open()
    for call in (store.predictions, lambda: store.search(picture("noise", 1))):
        with pytest.raises(TextureError, match=FINISH):
            call()
    assert FINISH in cli("status", project.job).out and status_of(project)["unfinished"]


def test_a_new_model_never_shows_the_old_ones_predictions(good):
    relabel(good, good.labels | SWAP).run("--until", "train")
    assert_told_to_finish(good)
    assert status_of(good)["predicted"] == 0
    assert counts(good.run(), "trained", "predicted") == (False, 45)
    status = status_of(good)
    assert set(good.open().predictions()["model"]) == {status["model"]["key"]}
    assert not status["unfinished"]


@pytest.mark.parametrize("name", ["new.png", pytest.param("down/3.png", marks=pytest.mark.slow)])
def test_an_image_that_was_only_extracted_is_never_exported_blank_or_stale(good, name):
    good.put(name, picture("noise", 99))
    good.run("--until", "extract")
    assert_told_to_finish(good)
    assert name in good.open().features().index


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["train", "predict"])
def test_a_signal_after_extraction_leaves_the_old_model_with_its_predictions(good, stage):
    def stop(event):
        if isinstance(event, Progress) and event.stage == stage and not event.finished:
            os.kill(os.getpid(), signal.SIGTERM)

    before, model = good.state(), status_of(good)["model"]
    with pytest.raises(KeyboardInterrupt):
        run(relabel(good, good.labels | SWAP).job, listener=stop)
    assert_same(good.state(), before)
    assert counts(status_of(good), "model", "unfinished") == (model, False)
    good.run()
    good.assert_as_fresh()
