"""What holds where PyTorch is not installed."""

import pytest

from texture_core.errors import UsageError
from texture_core.features import RECIPES, Columns, Network
from texture_core.features.networks import encoder, weights


@pytest.fixture(autouse=True)
def nothing_installed(monkeypatch):
    monkeypatch.setattr(weights, "find_spec", lambda name: None)
    monkeypatch.setattr(encoder, "LOADED", {})


def test_a_job_says_what_to_install_and_leaves_no_store(project):
    message = project.configure(recipe="hybrid", features=None, model=None).run(status=2)
    assert "pip install 'texture-core[networks]'" in message
    assert not project.store.exists()


def test_so_does_a_call():
    with pytest.raises(UsageError, match=r"texture-core\[networks\]"):
        Network()([[0, 1], [2, 3]])


def test_hybrid_is_default_and_a_network():
    *ours, last = RECIPES["hybrid"].features
    assert (tuple(ours), last.family) == (RECIPES["default"].features, Network())
    assert Columns([Network()], ["dna", "actin"]).blocks == [(384, 384)]


def test_the_key_follows_the_weights_and_not_their_place():
    usual = Network().pinned()
    assert Network(model="elsewhere", digest=usual.digest, width=384).key == Network().key
    assert Network(digest="0" * 64).key != Network().key != Network(size=448).key
