import pytest

from tests.learning.synthetic import blobs, trained
from texture_core.learning.holding_back import is_much_worse, lost_classes


def labels(text):
    """One letter for each image's label, and a dot for an image without one."""
    return {key: label for key, label in enumerate(text.replace(" ", "")) if label != "."}


@pytest.mark.parametrize(
    "after, lost",
    [
        ("aaaaaaaaaa bbbbb cccc", ""),
        ("aaaaaaaaaa bbbbb ....", ""),  # too small to count
        ("aaaaaaaaaa ..... cccc", "b"),
        ("aaaaaaaaaa ..... cccc xxxxx", "b"),  # other images under a new name
        ("xxxxxxxxxx yyyyy zzzz", ""),  # renamed
        ("aaaaaaaaay ..yyy cccc yyy", ""),  # renamed, with some added and dropped
        ("aaaaaaaaaa ayyyy cccc", ""),  # renamed, with one corrected
        ("bbbbbbbbbb xxxxx cccc", ""),  # a took b's name, and b a new one
        ("aaaaaaaaaa ....y cccc", "b"),  # renamed, but nearly gone
        ("aaaaaaaaaa aaaaa cccc", "b"),  # merged into a larger class
        ("bbbbbbbbbb bbbbb cccc", "a"),  # merged into a smaller one
        ("bbbbbbbbbb ..... cccc", "a"),  # put in the place of another
        ("xxxxxxxxxx xxxxx cccc", "ab"),  # merged under a new name
        ("xxxxxxyyyy bbbbb cccc", "a"),  # divided
        ("", "ab"),
    ],
)
def test_lost_classes(after, lost):
    assert lost_classes(labels("aaaaaaaaaa bbbbb cccc"), labels(after)) == list(lost)


@pytest.fixture(scope="module")
def figure():
    result = trained(blobs((6, 6)), "pnn").evaluation

    def make(accuracy, low=0.0, held_out=None):
        values = {"balanced_accuracy": accuracy, "balanced_accuracy_interval": (low, 1.0)}
        return result.model_copy(update=values | {"held_out": held_out})

    return make


def test_much_worse_is_over_ten_points_lower_and_below_the_interval(figure):
    assert is_much_worse(figure(0.8, low=0.75), figure(0.69))
    assert not is_much_worse(figure(0.8, low=0.75), figure(0.7))
    assert not is_much_worse(figure(0.8, low=0.6), figure(0.65))


def test_resubstitution_is_judged_by_its_held_out_figure(figure):
    standing = figure(1.0, low=0.98, held_out=figure(0.8, low=0.75))
    assert is_much_worse(standing, figure(1.0, held_out=figure(0.5)))
    assert not is_much_worse(standing, figure(0.85, held_out=figure(0.8)))


def test_the_first_labels_of_a_further_class_do_not_hold_a_model_back():
    standing = trained(blobs((60, 60), gap=8), "mahalanobis").evaluation
    examples = blobs((60, 60), gap=8)
    examples.labels[[0, 119]] = "c"
    new = trained(examples, "mahalanobis").evaluation
    assert new.balanced_accuracy < 0.7 and not is_much_worse(standing, new)
    assert is_much_worse(standing, trained(blobs((60, 60, 2), gap=0), "mahalanobis").evaluation)


def test_a_model_without_a_figure_does_not_replace_one_that_beat_chance(figure):
    assert is_much_worse(figure(0.9, low=0.8), None)
    assert not is_much_worse(figure(0.65, low=0.4), None)
    assert not is_much_worse(None, figure(0.1)) and not is_much_worse(None, None)
