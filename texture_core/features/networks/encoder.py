"""A frozen vision network in PyTorch. It is built from Transformers' own classes, and from bytes
that were checked, so that a repository can neither run code nor have anything else fetched.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from texture_core.errors import TextureError, UsageError
from texture_core.features.networks.weights import (
    CONFIG,
    PROCESSOR,
    Reader,
    Weights,
    digest_of,
    require_extra,
)
from texture_core.kernels.arrays import Floats

USUAL_SIZE = 224
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
# These settings can name code, other files or other repositories.
_IGNORED = ("auto_map", "implementation", "quantization", "transformers_weights", "kernel_config")
_UNUSED_WEIGHTS = ("pooler", "mask_token", "num_batches_tracked")

LOADED: dict[str, Encoder] = {}
"""By digest, for the life of the process."""
_LOADING = threading.Lock()


def load(name: str, digest: str, read: Reader) -> Encoder:
    with _LOADING:
        if digest not in LOADED:
            require_extra()
            LOADED[digest] = Encoder(name, checked(name, digest, read()))
        return LOADED[digest]


def checked(name: str, digest: str, weights: Weights) -> Weights:
    if (found := digest_of(weights)) != digest:
        raise TextureError(
            f"the network {name!r} has other weights here ({found[:12]}) than those that are "
            f"needed ({digest[:12]}). Put the original files back."
        )
    return weights


class Encoder:
    def __init__(self, name: str, weights: Weights) -> None:
        """It empties ``weights``, so that they are not in memory twice."""
        self._name = name
        if CONFIG not in weights or not weights.keys() - {CONFIG, PROCESSOR}:
            raise UsageError(
                f"the network {name!r} needs a {CONFIG} and a model.safetensors. Pickled weights "
                "such as pytorch_model.bin can run code, and are never read; Transformers' "
                "`save_pretrained` writes the safe kind."
            )
        with self._refusing("cannot be used"):
            processor = _IMAGENET | json.loads(weights.pop(PROCESSOR, b"{}"))
            self.size = _side(processor)
            """Of the pictures that it was trained on."""
            is_normalised = processor.get("do_normalize", True)
            self._mean, self._deviation = (
                np.array(processor[key] if is_normalised else plain, np.float32).reshape(-1, 1, 1)
                for key, plain in (("image_mean", 0), ("image_std", 1))
            )
            self._model = _build(json.loads(weights.pop(CONFIG), object_hook=_plain), weights)
        self._channels: int = getattr(self._model.config, "num_channels", 3)
        names = (name.rpartition(".")[2] for name, _ in self._model.named_parameters())
        self._has_class_token = not {"cls_token", "class_embedding"}.isdisjoint(names)

    def __call__(self, picture: Floats) -> Floats:
        """From red, green and blue in 0..1, as (3, H, W), to the last layer's summary.

        One picture at a time on one thread, since sums in another order would round otherwise.
        """
        import torch

        planes = picture if self._channels == 3 else picture.mean(axis=0, keepdims=True)
        planes = (planes - self._mean[: len(planes)]) / self._deviation[: len(planes)]
        problem = f"cannot measure a picture of {picture.shape[1]} pixels"
        with self._refusing(problem), _one_thread(), torch.inference_mode():
            last = self._model(pixel_values=torch.tensor(planes[None])).last_hidden_state[0].numpy()
        if last.ndim == 3:  # a plane for each unit
            return np.array(last.mean(axis=(1, 2)))
        return np.array(last[0] if self._has_class_token else last.mean(axis=0))

    def width(self, size: int | None) -> int:
        """Found by a trial, which also shows that it takes pictures of this size."""
        side = size or self.size
        picture = np.random.default_rng(0).random((3, side, side), np.float32)
        values = self(picture)
        if not np.array_equal(values, self(picture)):
            raise UsageError(f"the network {self._name!r} gives other values each time")
        return len(values)

    @contextmanager
    def _refusing(self, problem: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # each architecture has its own complaints
            cause = str(error).strip().partition("\n")[0]
            raise UsageError(f"the network {self._name!r} {problem}: {cause}") from None


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    names_another = isinstance(settings.get("backbone"), str)
    if names_another or "pretrained_cfg" in settings or "timm" in _kind(settings):
        raise ValueError(
            "it is built by timm or on another network. Choose a plain Transformers model, "
            "such as microsoft/resnet-50"
        )
    return {
        key: value
        for key, value in settings.items()
        if not key.startswith("_") and not any(word in key for word in _IGNORED)
    }


def _kind(settings: dict[str, Any]) -> str:
    return str(settings.get("model_type"))


def _side(processor: dict[str, Any]) -> int:
    size = processor.get("do_center_crop", True) and processor.get("crop_size")
    size = size or processor.get("size") or USUAL_SIZE
    return int(size if isinstance(size, int) else min(filter(None, size.values())))


def _build(settings: dict[str, Any], weights: Weights) -> Any:
    import safetensors.torch
    import torch
    from transformers import CONFIG_MAPPING, MODEL_MAPPING

    if _kind(settings) not in CONFIG_MAPPING:
        raise ValueError(
            f"Transformers has no architecture {_kind(settings)!r}, and a repository's own code "
            "is never run"
        )
    config = CONFIG_MAPPING[_kind(settings)].from_dict(settings)
    tensors: dict[str, Any] = {}
    while weights:
        tensors |= safetensors.torch.load(weights.popitem()[1])
    for name in tensors:  # PyTorch's own memory is always aligned alike, and so rounds alike
        tensors[name] = tensors[name].clone()
    with _quiet():
        model, report = MODEL_MAPPING[type(config)].from_pretrained(
            None, config=config, state_dict=tensors, dtype=torch.float32, output_loading_info=True
        )
    for name in sorted(report["missing_keys"]):
        if not any(word in name for word in _UNUSED_WEIGHTS):
            raise ValueError(f"its files lack {name}, which would be random")
    model = getattr(model, "vision_model", model)  # the half of CLIP that sees
    if model.main_input_name != "pixel_values":
        raise ValueError("it does not take images")
    return model.eval()


@contextmanager
def _quiet() -> Iterator[None]:
    """Every worker would draw a progress bar, and list the classifier's weights as unused."""
    from transformers.utils import logging

    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


@contextmanager
def _one_thread() -> Iterator[None]:
    import torch

    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
