"""The files of a pretrained network, from a folder or from the Hugging Face Hub."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath

from texture_core.errors import TextureError, UsageError

CONFIG, PROCESSOR = "config.json", "preprocessor_config.json"
# Nothing else is ever fetched or opened, so no code and no pickle is.
_NAMES = (CONFIG, PROCESSOR, "model.safetensors", "model-*-of-*.safetensors")
_LIBRARIES = ("torch", "transformers", "safetensors", "huggingface_hub")

Weights = dict[str, bytes]
"""A network's files, by name."""
Reader = Callable[[], Weights]


def require_extra() -> None:
    if missing := [name for name in _LIBRARIES if not find_spec(name)]:
        raise UsageError(
            f"the `network` family needs {missing[0]}, wherever it measures images. "
            "Install it with: pip install 'texture-core[networks]'"
        )


def digest_of(weights: Weights) -> str:
    """The SHA-256 of what ``sha256sum`` prints for the files."""
    lines = (f"{hashlib.sha256(weights[name]).hexdigest()}  {name}\n" for name in sorted(weights))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def own_folder(model: str, start: str) -> Path | None:
    """The folder that ``model`` names, as seen from ``start``. None: it is a name on the Hub."""
    path = os.path.join(start, os.path.expanduser(model))
    return Path(path) if os.path.isdir(path) else None


def from_hub(model: str, revision: str | None, *, download: bool = True) -> Path:
    """A folder in Hugging Face's own cache, which is named after the commit."""
    require_extra()
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            model, revision=revision, allow_patterns=list(_NAMES), local_files_only=not download
        )
    except Exception as error:  # the Hub's client and its HTTP library each have their own
        cause = str(error).strip().partition("\n")[0]
        raise TextureError(
            f"the network {model!r} is not a folder, and cannot be fetched from the Hugging Face "
            f"Hub ({cause}). Check its name and the connection. To work offline, copy its folder "
            "beside the job or the model."
        ) from None
    return Path(folder)


def copies(model: str, start: str, name: str, revision: str | None) -> Iterator[Path]:
    """Where it may be already: the folder, one with its last name in ``start``, and the cache."""
    for path in dict.fromkeys([model, PureWindowsPath(model).name]):  # either kind of slash
        if folder := own_folder(path, start):
            yield folder
    require_extra()
    with suppress(TextureError):
        yield from_hub(name, revision, download=False)


def read_folder(folder: Path) -> Weights:
    return {path.name: path.read_bytes() for path in files_in(folder)}


def files_in(folder: Path) -> list[Path]:
    return [path for name in _NAMES for path in folder.glob(name) if path.is_file()]
