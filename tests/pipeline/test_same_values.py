import numpy as np
import pytest
from distributed import Client, LocalCluster
from PIL import Image

import texture_core
from tests.support.project import assert_same
from texture_core.features import RECIPES


@pytest.mark.parametrize("recipe", sorted(RECIPES))
def test_every_interface_gives_the_same_values(project, recipe):
    project.configure(recipe=recipe, features=None, model=None, cluster={"workers": 2}).run()
    stored = project.open().features()
    images = [np.asarray(Image.open(project.images / name)) for name in stored.index]

    families = [feature.family for feature in RECIPES[recipe].features]
    called = [np.concatenate([family(image) for family in families]) for image in images]
    transformer = texture_core.TextureFeatures(recipe)
    np.testing.assert_array_equal(stored, called)
    np.testing.assert_array_equal(stored, transformer.fit_transform(images))
    assert list(stored.columns) == list(transformer.get_feature_names_out())
    project.assert_as_fresh()  # on one worker


@pytest.mark.slow
def test_a_callers_client_is_used_and_left_as_it_was(project):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback) as cluster,
        Client(cluster) as client,
    ):
        assert texture_core.run(project.job, client=client).predicted == 12
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) > 0
        assert client.submit(abs, -1).result() == 1
    assert_same(project.state(), project.fresh_state())
    assert project.open().features(lazy=True).compute().equals(project.open().features())
