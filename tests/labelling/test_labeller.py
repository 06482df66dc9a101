"""Classes, views, offers and progress, on one store of four kinds of image."""

import shutil

import numpy as np
import pytest

from tests.support.in_process import with_partitions_of, without_cluster
from tests.support.project import Project, texture
from texture_core.errors import UsageError
from texture_core.labelling.labeller import Labeller
from texture_core.labelling.progress import Known, progress

SIZES = {"across": 70, "down": 70, "tiled": 58, "rare": 2}


def picture(kind, seed):
    if kind in ("across", "down"):
        return texture(kind, seed)
    noise = np.random.default_rng(seed).integers(0, 256, (32, 32), np.uint8)
    return noise if kind == "rare" else noise[::8, ::8].repeat(8, axis=0).repeat(8, axis=1)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("labelling"))
    for kind, size in SIZES.items():
        for k in range(size):
            project.put(f"{kind}/{'ab'[k % 2]}_{k}.png", picture(kind, k))
    images = {"source": str(project.images), "pattern": "{sort}/{side}_{number}.png"}
    project.configure(store=str(project.store), images=images, labels=None)
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        with_partitions_of(patch, 64)
        project.run()
    return project


@pytest.fixture
def page(stored, tmp_path):
    return Labeller(shutil.copy(stored.job, tmp_path))


def kind_of(item):
    return item.id.split("/")[0]


def follow(page, batches):
    for _ in range(batches):
        items = page.offers().items
        for kind in {*map(kind_of, items)}:
            page.give([item.id for item in items if kind_of(item) == kind], kind)


def test_classes_keep_their_order_through_renaming_and_undo(page):
    for name in ("b", "a", "c"):
        page.add_class(name)
    page.give(["down/a_0.png"], "a")
    page.rename_class("a", "z")
    assert [*page.classes().items()] == [("b", 0), ("z", 1), ("c", 0)]
    page.remove_class("b")
    page.undo(), page.undo()
    assert [*page.classes().items()] == [("b", 0), ("a", 1), ("c", 0)]


def test_mistakes_are_refused_and_change_nothing(page):
    page.give(["down/a_0.png"], "a"), page.add_class("b")
    for call, cause in [
        (lambda: page.add_class("A"), "only in case"),
        (lambda: page.add_class(" "), "needs a name"),
        (lambda: page.rename_class("a", "b"), "already"),
        (lambda: page.remove_class("a"), "has labels"),
        (lambda: page.give(["nowhere.png"], "c"), "no image"),
        (lambda: page.view("best"), "view"),
        (lambda: page.offers(where={"plate": "1"}), "metadata"),
    ]:
        with pytest.raises(UsageError, match=cause):
            call()
    assert page.classes() == {"a": 1, "b": 0}


def test_an_image_that_has_gone_does_not_cost_the_others_their_labels(page):
    page.give(["gone.png", "down/a_0.png"], "a")
    assert page.classes() == {"a": 1}


def test_one_correction_leaves_the_sample_and_its_folds_as_they_were(page, monkeypatch):
    monkeypatch.setattr("texture_core.labelling.views.MAX_ROWS", 60)
    for kind in ("across", "down"):
        page.give([i.id for i in page.view("all", where={"sort": kind}, count=70).items], kind)
    before = page._now()
    page.give(page._collection.names(before.training[:1]), "down")
    after = page._now()
    _, was, now = np.intersect1d(before.training, after.training, return_indices=True)
    assert len(was) >= 58 and np.abs(before.links[was] - after.links[now]).max() <= 2


def test_the_first_offers_show_every_kind_even_a_rare_one(page):
    offered = page.offers()
    assert {*map(kind_of, offered.items)} == {*SIZES}
    assert page.offers() == offered
    page.skip([item.id for item in offered.items])
    assert not {item.id for item in page.offers().items} & {item.id for item in offered.items}


def test_offers_run_to_the_end_and_skipped_images_come_back(page):
    where = {"sort": "rare"}
    page.skip(["rare/a_0.png"])
    assert [item.id for item in page.offers(where=where).items] == ["rare/b_1.png"]
    page.give(["rare/b_1.png"], "rare")
    assert [item.id for item in page.offers(where=where).items] == ["rare/a_0.png"]
    page.give([item.id for item in page.view("all", count=200).items], "any")
    assert page.offers().items == page.clusters() == []


def test_views_are_paged_and_filtered(page):
    assert page.metadata()["side"] == ["a", "b"]
    clusters = page.clusters()
    assert sum(cluster.size for cluster in clusters) == 200
    assert page.view("cluster", str(clusters[0].number)).total == clusters[0].size
    for kind in ("across", "down", "tiled"):
        page.give([f"{kind}/a_{k}.png" for k in range(0, 40, 2)], kind, "cluster")
    assert kind_of(page.view("unfamiliar").items[0]) == "rare"
    follow(page, 2)

    whole = page.view("predicted", "down", count=200)
    assert {*map(kind_of, whole.items)} == {"down"}
    assert whole.total + page.view("labelled", "down").total == 70
    assert page.view("predicted", "down", start=5, count=3).items == whole.items[5:8]
    some = page.view("predicted", "down", {"side": "b"}, count=200).items
    assert some == [item for item in whole.items if "/b_" in item.id]
    confidences = [item.confidence for item in page.view("unsure").items]
    assert confidences == pytest.approx(sorted(confidences), abs=1e-5)
    similar = page.view("similar", "tiled/a_4.png", count=4).items
    assert [item.id for item in similar][1:] == [*page.archive.search("tiled/a_4.png", 3).index]

    wrong = whole.items[0].id
    page.give([wrong], "tiled", "predicted")
    assert page.view("labelled").items[0].id == wrong
    assert (wrong, "down") in [(item.id, item.prediction) for item in page.view("doubtful").items]
    assert [point.y for point in page.map({"sort": "rare"})] == [0.5, 0.5]


def test_progress_levels_off_once_predictions_stand_still(page):
    assert not page.progress().curve
    page.skip(["rare/a_0.png", "rare/b_1.png"])
    follow(page, 11)
    found = page.progress()
    assert found.curve[-1].labels == found.labelled and found.curve[-1].accuracy > 0.9
    assert found.levelled and "add little" in found.message


def test_progress_does_not_leak_across_groups():
    """The labels tell only the group, so a fair accuracy is that of chance."""
    random, groups = np.random.default_rng(0), np.arange(240) % 40
    vectors = random.normal(size=(40, 64))[groups] + random.normal(0, 0.1, (240, 64))
    found = [
        progress(Known(vectors, groups % 2, links, groups >= 0), vectors, {"a": 120, "b": 120}, 999)
        for links in (groups, np.arange(240))
    ]
    assert found[0].curve[-1].low < 0.5 < 0.95 < found[1].curve[-1].accuracy
