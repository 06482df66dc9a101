import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from threadpoolctl import threadpool_info, threadpool_limits

from scripts import fit_codebooks
from tests.reference import local_descriptors as slow
from tests.reference.pictures import picture, radiograph_like, ring
from texture_core.features import RECIPES, Aligned, Fisher, Image, Jets, Layout, Patches, extract
from texture_core.features.families import fisher as fisher_module
from texture_core.kernels import jets

FAMILIES = [feature.family for feature in RECIPES["default"].features]


def distance(family, first, second):
    return np.linalg.norm(family(first) - family(second))


def test_an_image_takes_at_most_32_kb():
    assert sum(values.nbytes for values in extract(FAMILIES, picture())) <= 32_000


@pytest.mark.parametrize("image", [picture(), radiograph_like(), data.coins()])
def test_a_mirror_flips_the_handed_values_and_keeps_the_others(image):
    mirrored = image[:, ::-1]
    assert_allclose(Fisher()(mirrored), Fisher()(image), atol=2e-4)
    assert_allclose(Patches()(mirrored), Patches()(image), atol=2e-4)
    handed = Fisher(handed=True)(image)
    assert np.linalg.norm(handed) > 0.1
    assert_allclose(Fisher(handed=True)(mirrored), -handed, atol=2e-4)


@pytest.mark.parametrize("image", [picture(), radiograph_like(), data.coins()[:150, :61]])
@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_a_family_says_what_a_turn_and_inversion_do_to_it(family, image):
    values = family(image)
    assert_allclose(family(np.rot90(image)), family.turned(values), atol=2e-3)
    assert_allclose(family(image.max() - image), family.inverted(values), atol=2e-3)


def test_aligned_changes_less_under_any_rotation_than_between_subjects():
    horse = np.pad(~data.horse(), 150).astype(np.float32)
    turned = cv2.warpAffine(horse, cv2.getRotationMatrix2D((350, 314), 35, 1), (700, 628))
    other = np.pad(data.coins()[:90, :300], 150)
    assert distance(Aligned(), horse, turned) < 0.4 * distance(Aligned(), horse, other)


@pytest.mark.parametrize("side", [48, 57, 72, 114])
def test_values_change_smoothly_with_the_size_of_a_small_image(side):
    first, second, other = (
        cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
        for image, size in [(data.camera(), side), (data.camera(), side + 1), (data.coins(), side)]
    )
    for family in (Fisher(), Patches()):
        assert distance(family, first, second) < 0.5 * distance(family, first, other)


def test_patches_and_isotropic_jets_ignore_a_quarter_turn():
    image, width = picture(), Jets().blocks[0]
    assert_allclose(Patches()(np.rot90(image)), Patches()(image), atol=2e-4)
    change = np.abs(Jets()(np.rot90(image)) - Jets()(image))
    assert change[:width].max() < 1e-3 < 0.1 < change[width:].max()


def test_patches_change_less_under_any_rotation_than_between_textures():
    brick, grass = data.brick()[128:384, 128:384], data.grass()[128:384, 128:384]
    turn = cv2.getRotationMatrix2D((256, 256), 35, 1)
    turned = cv2.warpAffine(data.brick(), turn, (512, 512), flags=cv2.INTER_CUBIC)[128:384, 128:384]
    assert distance(Patches(), brick, turned) < 0.4 * distance(Patches(), brick, grass)


@pytest.mark.parametrize("family", [Fisher(), Patches(), Layout()], ids=repr)
def test_the_width_of_a_blank_border_and_the_pixel_size_matter_little(family):
    framed = np.pad(data.coins(), 60)
    moved = cv2.resize(np.pad(data.coins(), ((50, 300), (250, 60))), None, fx=1.5, fy=1.5)
    other = np.pad(data.camera(), 60)
    assert distance(family, framed, moved) < 0.4 * distance(family, framed, other)


def test_layout_says_where_an_edge_is_and_which_way_it_faces():
    image = np.random.default_rng(0).random((60, 60)) / 4
    image[:, 45:] += 1
    strengths = dict(zip(Layout().columns, Layout()(image), strict=True))
    assert max(strengths, key=strengths.get).endswith(("column5_0deg", "column6_0deg"))


@pytest.mark.parametrize(("shape", "step"), [((61, 83), 1), ((140, 173), 3), ((310, 341), 5)])
def test_jets_match_the_formula_across_tiles(shape, step, monkeypatch):
    monkeypatch.setattr(jets, "TILE", 48)
    image = picture("gravel", *shape)
    assert_allclose(Jets()(image), slow.jets(image.astype(float), step), atol=1e-3)


def test_layout_hardly_notices_that_a_fine_texture_was_resized():
    gravel, other = data.gravel()[:200, :200], data.gravel()[200:400, :200]
    resized = cv2.resize(gravel, (150, 150), interpolation=cv2.INTER_AREA)
    assert distance(Layout(), gravel, resized) < 0.1 * distance(Layout(), gravel, other)


def test_jets_see_fine_structure_that_resampling_averages_away():
    def field(seed, axis):
        """Large shapes, under faint stripes that are one pixel wide."""
        random = np.random.default_rng(seed)
        shapes = cv2.resize(random.random((12, 12)), (1600, 1600), interpolation=cv2.INTER_CUBIC)
        return (
            shapes
            + 0.01 * random.standard_normal(shapes.shape)
            + 0.03 * (np.indices(shapes.shape)[axis] % 2)
        )

    level, same_shapes, same_stripes = field(0, 0), field(0, 1), field(1, 0)
    assert distance(Fisher(), level, same_shapes) < distance(Fisher(), level, same_stripes)
    assert distance(Jets(), level, same_shapes) > distance(Jets(), level, same_stripes)


def test_a_large_field_needs_a_few_planes_of_memory():
    image = np.random.default_rng(0).integers(4096, size=(2500, 2500), dtype=np.uint16)
    extract(FAMILIES, picture())
    tracemalloc.start()
    try:
        extract(FAMILIES, image, np.tri(2500, dtype=bool))
        assert tracemalloc.get_traced_memory()[1] < 5 * 4 * image.size
    finally:
        tracemalloc.stop()


def test_the_callers_blas_threads_change_no_value_and_are_restored():
    def row(image):
        return np.concatenate(extract(FAMILIES, image))

    with threadpool_limits(1):
        expected = row(data.camera())
    with threadpool_limits(2):
        assert_array_equal(row(data.camera()), expected)
    before = threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(row, [data.camera()] * 3)), [expected] * 3)
    assert threadpool_info() == before


def test_a_flat_image_has_no_gradients_and_no_patches():
    assert not np.concatenate(extract([Fisher(), Patches(), Layout()], np.full((40, 50), 7))).any()


def test_a_mask_crops_to_its_bounding_box():
    image = picture()
    mask = ring(image.shape)
    padded = extract(FAMILIES, np.pad(image, 30, "reflect"), np.pad(mask, 30))
    assert_array_equal(np.concatenate(padded), np.concatenate(extract(FAMILIES, image, mask)))


def test_the_key_follows_the_codebook(tmp_path, monkeypatch):
    before, shipped = Fisher().key, fisher_module.GRADIENTS
    edited = tmp_path / "edited.npz"
    edited.write_bytes(shipped.path.read_bytes() + b".")
    monkeypatch.setattr(type(shipped), "path", edited)
    monkeypatch.setattr(fisher_module, "GRADIENTS", replace(shipped))
    assert Fisher().key != before


@pytest.mark.parametrize("plan", fit_codebooks.PLANS, ids=lambda plan: plan[0].name)
def test_the_script_rebuilds_a_codebook_like_the_shipped_one(plan, monkeypatch):
    monkeypatch.setattr(fit_codebooks, "CROPS_A_PICTURE", 2)
    vocabulary = plan[0]
    rebuilt, shipped = fit_codebooks.fit(*plan), vocabulary.codebook
    assert rebuilt.means.shape == shipped.means.shape
    assert np.linalg.norm(rebuilt.axes @ shipped.axes.T) ** 2 > 0.95 * len(shipped.axes)
    image = picture()
    own, mirrored = (
        rebuilt.fisher_vector(vocabulary.describe(Image.checked(pixels)))
        for pixels in (image, image[:, ::-1])
    )
    assert_allclose(own[:2], mirrored[1::-1], atol=2e-4)
