"""The family's values, from real networks and from a tiny one."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

from tests.reference.pictures import picture, ring
from texture_core import TextureFeatures
from texture_core.errors import TextureError, UsageError
from texture_core.features import Network, extract

pytestmark = pytest.mark.networks
PHOTOGRAPH = data.astronaut()[30:254, 100:324]


def row(family, image, mask=None, **options):
    return TextureFeatures(family, **options).transform([image], [mask])[0]


@pytest.fixture
def tiny(tmp_path, save_network):
    return Network(model=str(save_network(tmp_path)))


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_a_real_network_gives_what_transformers_does(name):
    import torch
    from transformers import AutoModel

    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    photograph = PHOTOGRAPH.copy()
    photograph[:3, :3] = 255
    pixels = torch.tensor((photograph / 255 - mean) / deviation).float().permute(2, 0, 1)
    with torch.inference_mode():
        expected = AutoModel.from_pretrained(name)(pixels[None]).pooler_output.numpy().ravel()
    found = row(Network(model=name), photograph)
    assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-5)


def test_threads_change_no_value_and_stay_as_the_caller_set_them():
    import torch

    expected, usual = Network()(picture()), torch.get_num_threads()
    torch.set_num_threads(3)
    assert_array_equal(Network()(picture()), expected)
    assert torch.get_num_threads() == 3
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(Network(), [picture()] * 2)), [expected] * 2)
    torch.set_num_threads(usual)


def test_colour_counts_and_bit_depth_and_a_hot_pixel_do_not(tiny):
    gray, dim = picture(), PHOTOGRAPH.astype(np.uint16) * 16
    assert_array_equal(row(tiny, np.dstack([gray] * 3)), tiny(gray))
    assert_allclose(tiny(gray.astype(np.uint16) * 16 + 100), tiny(gray), atol=1e-5)
    assert_allclose(row(tiny, dim), row(tiny, PHOTOGRAPH), atol=1e-5)
    dim[100, 100, 0] = 65535
    assert_allclose(row(tiny, dim), row(tiny, PHOTOGRAPH), atol=1e-3)
    assert abs(row(tiny, PHOTOGRAPH[..., ::-1]) - row(tiny, PHOTOGRAPH)).max() > 0.02


def test_each_channel_is_measured_on_its_own(tiny):
    channels = np.stack([picture(), picture("brick") * 100.0])
    assert_allclose(extract([tiny], channels)[0], np.hstack([*map(tiny, channels)]), atol=1e-6)


@pytest.mark.parametrize("image", [PHOTOGRAPH, PHOTOGRAPH[..., 0]], ids=["colour", "gray"])
def test_a_mask_hides_the_rest_unless_it_marks_an_object(tiny, image):
    mask, other = ring(image.shape[:2]), image.copy()
    other[~mask] = 255 - other[~mask]
    assert_array_equal(row(tiny, other, mask), row(tiny, image, mask))
    assert (row(tiny, other, mask, objects=True) != row(tiny, image, mask, objects=True)).any()


def test_flat_and_tiny_images_have_values(tiny):
    for image in (np.zeros((1, 1)), np.eye(1, 900), np.full((9, 9, 3), (1e300, 0, -5))):
        assert np.isfinite(row(tiny, image)).all()


def test_a_folder_that_is_saved_again_gives_its_new_weights(tmp_path, tiny, save_network):
    key, values = tiny.key, tiny(picture())
    save_network(tmp_path, seed=1)
    assert tiny.key != key
    assert not np.allclose(tiny(picture()), values)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_folders_own_code_is_not_run(tmp_path, tiny, save_network):
    folder = save_network(tmp_path / "with-code")
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    edit_config(folder, auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    assert_array_equal(Network(model=str(folder))(picture()), tiny(picture()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "home-made"}, "own code is never run"),
        ({"num_hidden_layers": 2}, "which would be random"),
        ({"pretrained_cfg": {}}, "built by timm"),
        ({"image_size": 36}, "cannot measure a picture of 32 pixels"),
    ],
)
def test_an_unusable_network_is_refused_with_a_cause(tmp_path, tiny, changes, message):
    edit_config(tmp_path, **changes)
    with pytest.raises(UsageError, match=message):
        tiny(picture())


def test_pickled_weights_and_other_weights_are_refused(tmp_path, tiny, forget):
    with pytest.raises(TextureError, match="has other weights"):
        Network(model=str(tmp_path), digest="0" * 64)(picture())
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(UsageError, match="Pickled weights"):
        tiny(picture())
