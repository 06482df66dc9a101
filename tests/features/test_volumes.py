"""Families on volumes: those that take one whole, and those that pool its slices."""

from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.families import Millilitres
from texture_core.errors import ImageError, UsageError
from texture_core.features import Grid, Hu, Intensity, Layout, extract


class CloseUp(Millilitres):
    ignores_frame: ClassVar = True


VOLUME = np.random.default_rng(0).integers(-1000, 1000, (20, 30, 40), dtype=np.int16)
LESION = np.zeros(VOLUME.shape, bool)
LESION[5:15, 10:20, 10:30] = True


def test_a_family_that_takes_volumes_gets_all_voxels_and_their_spacing():
    highest = VOLUME[LESION].max()
    assert_allclose(Millilitres()(VOLUME, LESION, spacing=(4, 1, 0.5)), [4, highest, 0])
    assert_allclose(CloseUp()(VOLUME, LESION, spacing=(4, 1, 0.5)), [4, highest, 4])
    assert Millilitres()(VOLUME)[0] == 24
    assert Millilitres()(VOLUME[0], spacing=(5, 2))[0] == 12
    [both] = extract([Millilitres()], np.stack([VOLUME, VOLUME + 1]), LESION, grid=Grid((1, 1, 1)))
    assert_allclose(both, [2, highest, 0, 2, highest + 1, 0])


def test_other_families_average_slices_within_the_mask():
    expected = np.mean([Intensity()(VOLUME[z], LESION[z]) for z in (5, 7, 9, 11, 13)], axis=0)
    assert_allclose(Intensity()(VOLUME, LESION, spacing=(3, 1, 1)), expected, 1e-5, 1e-5)


def test_pooled_values_turn_as_a_planes_do():
    upright, turned = (
        Layout()(v, spacing=(3, 1, 1)) for v in (VOLUME, np.rot90(VOLUME, 1, (1, 2)))
    )
    assert_allclose(Layout().turned(upright), turned, atol=1e-3)


def test_context_reaches_around_a_lesion_within_its_slices():
    family = Layout(context=True)
    expected = np.mean([family(VOLUME[z], LESION[z]) for z in (5, 7, 9, 11, 13)], axis=0)
    assert_allclose(family(VOLUME, LESION, spacing=(3, 1, 1)), expected, atol=1e-6)


def test_a_volume_of_one_slice_is_that_slice():
    assert_array_equal(Hu()(VOLUME[:1], spacing=(3, 1, 1)), Hu()(VOLUME[0]))


@pytest.mark.parametrize("padding", [-2048, np.nan])
def test_slices_of_padding_are_not_pooled(padding):
    padded = np.pad(VOLUME.astype(np.float32), [(30, 7), (0, 0), (0, 0)], constant_values=padding)
    assert_allclose(Hu()(padded, spacing=(1, 1, 1)), Hu()(VOLUME, spacing=(1, 1, 1)))


def scan(outside):
    """A noisy body in air, in a round field of view."""
    radius = np.hypot(*np.ogrid[-32:32, -32:32])
    noise = np.random.default_rng(0).normal(0, 8, (12, 64, 64))
    body = np.where(radius < 20, 40 + 20 * noise, -1000 + noise).clip(-1024).astype(np.int16)
    return np.where(radius < 32, body, outside), np.broadcast_to(radius < 32, body.shape)


def test_a_scanners_padding_and_slices_of_air_change_nothing():
    def values(*arrays):
        return Intensity()(*arrays, spacing=(3, 1, 1))

    plain, field = scan(-1024)
    air = np.random.default_rng(1).normal(-1000, 8, (20, 64, 64)).astype(np.int16)
    for arrays in ([scan(-3024)[0]], [plain, field], [np.concatenate([air, plain, air[:3]])]):
        assert_array_equal(values(*arrays), values(plain))


def test_values_that_are_not_hounsfield_units_are_left_alone():
    phase = (VOLUME * 3)[:1]
    phase[:, :2] = -3141
    assert_array_equal(Intensity()(phase, spacing=(1, 1, 1)), Intensity()(phase[0]))


@pytest.mark.parametrize("family", [Hu(), Millilitres(), CloseUp()])
def test_an_empty_mask_is_refused(family):
    with pytest.raises(ImageError, match="no valid pixels"):
        family(VOLUME, LESION & False, spacing=(1, 1, 1))


@pytest.mark.parametrize("spacing", [1, (1, 0, 1), (1, np.nan), "ab", (1, 1, 1, 1)])
def test_a_spacing_must_be_a_length_for_each_axis(spacing):
    with pytest.raises(UsageError, match="for each axis"):
        Hu()(VOLUME, spacing=spacing)
