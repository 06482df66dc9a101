import pickle

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tests.reference.pictures import picture, ring
from texture_core import TextureFeatures, read_images
from texture_core.errors import ImageError, UsageError
from texture_core.features import GLCM, LBP, RECIPES


@pytest.mark.parametrize("recipe", RECIPES)
def test_rows_are_those_of_the_python_call(recipe):
    images = [picture(), picture("coins", 90, 40)]
    masks = [None, ring((90, 40))]
    families = [feature.family for feature in RECIPES[recipe].features]
    expected = [np.concatenate([f(images[i], masks[i]) for f in families]) for i in (0, 1)]
    assert_array_equal(TextureFeatures(recipe).fit_transform(images, masks=masks), expected)


def test_stacks_generators_clones_and_pickles_agree():
    stack = np.array([picture(), picture("brick")])
    transformer = TextureFeatures([GLCM(), LBP()])
    expected = transformer.transform(list(stack))
    assert expected.dtype == np.float32
    assert_array_equal(clone(transformer).fit_transform(iter(stack)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(transformer)).transform(stack), expected)
    assert transformer.transform([]).shape == (0, 78)


def test_named_columns_in_a_data_frame():
    table = TextureFeatures(LBP()).set_output(transform="pandas").fit_transform([picture()])
    assert tuple(table.columns) == LBP().columns


def test_classifies_textures_in_a_pipeline():
    pictures = (data.brick(), data.grass(), data.gravel())
    tiles = [each[y : y + 64, :128] for each in pictures for y in range(0, 512, 64)]
    pipeline = make_pipeline(TextureFeatures([GLCM(), LBP()]), StandardScaler(), SVC())
    assert cross_val_score(pipeline, tiles, np.repeat([0, 1, 2], 8), cv=2).mean() > 0.9


@pytest.mark.parametrize(
    ("features", "images", "masks", "error", "message"),
    [
        ("shape-textur", [picture()], None, UsageError, "did you mean 'shape-texture'"),
        ([LBP], [picture()], None, UsageError, "families such as"),
        (LBP(), picture(), None, UsageError, r"pass \[image\]"),
        (LBP(), np.ones((20, 30, 3)), None, UsageError, "one colour image"),
        (LBP(), np.ones((20, 30, 4)), None, UsageError, "one colour image"),
        (LBP(), [picture()], [], UsageError, "one mask"),
        (LBP(), [picture(), np.ones((4, 4, 3))], None, ImageError, "image 1: .*channel_axis"),
        (LBP(), [np.ones((40, 50, 60))], None, ImageError, "channel_axis"),
        (LBP(), [picture(), np.ones((2, 9, 9))], None, ImageError, "image 1: .*other channels"),
        (LBP(), "a.png", None, UsageError, r"pass \[image\]"),
    ],
)
def test_mistakes_are_explained(features, images, masks, error, message):
    with pytest.raises(error, match=message):
        TextureFeatures(features).fit_transform(images, masks=masks)


def test_paths_planes_and_arrays_of_a_colour_picture_agree(tmp_path):
    image, mask = data.astronaut()[:90, :100], ring((90, 100))
    Image.fromarray(image).save(path := tmp_path / "a.png")
    Image.fromarray(mask).save(mask_path := tmp_path / "mask.png")
    opaque = np.dstack([image, np.full(mask.shape, 255, np.uint8)])
    hidden = np.ma.array(image, mask=np.dstack([~mask] * 3))
    pairs = [(path, mask_path), (str(path), mask), (image, mask), (opaque, mask), (hidden, None)]
    pairs += [(next(read_images(path, mask=mask_path)), None), (next(read_images(path)), mask)]
    rows = TextureFeatures("cells").transform(*zip(*pairs, strict=True))
    assert rows[0, -100:].any()
    assert_array_equal(rows, rows[[0] * len(pairs)])


def test_gray_has_the_same_values_when_it_is_given_as_colour():
    rows = TextureFeatures("cells").transform([picture(), np.dstack([picture()] * 3)])
    assert_array_equal(*rows)


def test_channels_are_chosen_and_named(tmp_path):
    stack = np.array([picture(), picture("brick")])
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "CYX"})
    swapped = TextureFeatures(LBP(), channel=[1, 0]).set_output(transform="pandas")
    table = swapped.fit_transform([tmp_path / "a.tif", stack, np.dstack(stack)])
    assert list(table.columns[::26]) == ["lbp_uniform0@1", "lbp_uniform0@0"]
    assert_array_equal(table, [np.concatenate([LBP()(stack[1]), LBP()(stack[0])])] * 3)

    by_name = TextureFeatures(LBP(), channel=["dna", "actin"]).fit([stack])
    assert by_name.get_feature_names_out()[26] == "lbp_uniform0@actin"
    assert len(TextureFeatures(LBP()).fit(stack[None]).get_feature_names_out()) == 52


def test_all_channels_are_taken_from_an_array_a_file_or_a_table_of_files(tmp_path):
    stack, names = np.array([picture(), picture("brick")]), ["dna", "actin"]
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "CYX"})
    for name, plane in zip(names, stack, strict=True):
        tifffile.imwrite(tmp_path / f"{name}.tif", plane)
    files = [tmp_path / f"{name}.tif" for name in names]
    rows = TextureFeatures(LBP()).transform([stack, tmp_path / "a.tif", files])
    table = TextureFeatures(LBP(), channel=names).fit_transform(pd.DataFrame([files]))
    assert_array_equal(rows, table[[0, 0, 0]])
