"""The model file: an ``.npz`` of plain arrays, which is checked as if a stranger had sent it.

docs/predicting.md describes its layout.
"""

from __future__ import annotations

import io
import os
import sys
import zipfile
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

import numpy as np
import xxhash
from numpy.typing import NDArray

from texture_core import locations
from texture_core.errors import TextureError, UsageError
from texture_core.inputs.options import ReadOptions
from texture_core.job.portable import Description, PortableModel, carried
from texture_core.learning.model import Model
from texture_core.store.manifest import StoredModel
from texture_core.version import __version__

MODEL_FORMAT = 1
"""Raised whenever an older release would misread a new file."""

_FORMAT = "texture_core_model_format"
"""The name of the first array, which is therefore among the first bytes of the file."""
_HEAD_BYTES = 128
_MOST_BYTES = 4 << 30
_MOST_GROWTH = 20
"""A file may unpack to this many times its size. Ours are never compressed, and hardly shrink."""

Arrays = dict[str, NDArray[Any]]


def write_model_file(model: PortableModel, path: Path) -> None:
    versions = {feature.key: feature.family.version for feature in model.features()}
    models = {target: _without_paths(stored) for target, stored in model.models.items()}
    description = model.description.but(models=models, versions=versions, release=__version__)
    arrays: Arrays = {"description": np.asarray(description.model_dump_json(exclude_none=True))}
    for number, target in enumerate(model.models):
        arrays |= model.fitted(target).to_arrays(f"{number}.")
    head = {_FORMAT: np.asarray(MODEL_FORMAT), "checksum": np.asarray(_checksum(arrays))}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **head, **arrays)


def _without_paths(model: StoredModel) -> StoredModel:
    """Keep only the last name of a network's folder, if that lies outside the job's own."""
    features = []
    for feature in model.recipe.features:
        if feature.table["kind"] == "network":
            folder = PureWindowsPath(feature.table["model"])
            if folder.anchor or str(folder).startswith(("~", "..")):
                feature = feature.but(table=feature.table | {"model": folder.name})
        features.append(feature)
    return model.but(recipe=model.recipe.but(features=features))


def is_model_file(path: Path) -> bool:
    """Whether the file starts as a model file does, even if the rest is damaged."""
    with path.open("rb") as file:
        return _is_marked(file)


def read_model_file(location: str, *, trust: bool = False) -> PortableModel:
    """Read and check a model file.

    ``trust`` allows a user's own families, whose modules may lie beside the file, and the download
    of any network that it names.
    """
    try:
        file = locations.open_binary(location)
    except OSError as error:
        raise UsageError(f"cannot read the model {location}: {error.strerror}") from None
    with file:
        try:
            description, models = _parse(location, _read_arrays(location, file))
        except TextureError:
            raise
        except Exception:  # zipfile, zlib, NumPy and pydantic each have their own
            if not _is_marked(file):
                raise TextureError(
                    f"{location} is not a texture-core model. "
                    "`texture-core export JOB model OUT.npz` writes one."
                ) from None
            raise TextureError(
                f"{location} is damaged or cut short. Copy or export it again."
            ) from None
    kinds = (str(feature.table.get("kind")) for feature in description.recipe.features)
    if own := [kind for kind in kinds if ":" in kind]:
        if not trust:
            raise UsageError(
                f"{location} asks to import and run {', '.join(map(repr, own))}. If you trust it, "
                "allow that with --trust, `trust=True` in Python, or model.trust in a job."
            )
        if (folder := os.path.dirname(os.path.abspath(location))) not in sys.path:
            sys.path.append(folder)
    return PortableModel(location, description, models.__getitem__, trust=trust)


def _is_marked(file: BinaryIO) -> bool:
    file.seek(0)
    return _FORMAT.encode() in file.read(_HEAD_BYTES)


def _read_arrays(location: str, file: BinaryIO) -> Arrays:
    size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Only these two methods stop at the size that a member declares.
        methods = {member.compress_type for member in members}
        is_bounded = methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        unpacked = sum(member.file_size for member in members)
        if not is_bounded or unpacked > min(_MOST_GROWTH * size + (1 << 24), _MOST_BYTES):
            raise TextureError(
                f"{location} was refused: it would unpack to {unpacked / 1e6:,.0f} MB, or is "
                "compressed as no model is."
            )
        if (found := int(_read_array(archive, f"{_FORMAT}.npy"))) > MODEL_FORMAT:
            raise TextureError(
                f"{location} has model format {found}, and texture-core {__version__} reads "
                f"formats up to {MODEL_FORMAT}. Upgrade texture-core."
            )
        names = set(archive.namelist()) - {f"{_FORMAT}.npy"}
        return {name.removesuffix(".npy"): _read_array(archive, name) for name in names}


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
    if array.dtype.kind not in "biufU" or not array.itemsize:
        raise ValueError(f"{name} holds neither numbers nor text")
    return array


def _parse(location: str, arrays: Arrays) -> tuple[Description, dict[str, Model]]:
    if str(arrays.pop("checksum")) != _checksum(arrays):
        raise ValueError("the checksum differs")
    description = Description.model_validate_json(str(arrays["description"]))
    if not description.recipe.features:
        raise ValueError("there are no features")
    if unknown := sorted(description.images.keys() - ReadOptions.model_fields.keys()):
        raise TextureError(f"{location} needs images.{unknown[0]}. Upgrade texture-core.")
    ReadOptions(**description.images)
    models = {}
    for number, target in enumerate(description.models):
        model = models[target] = Model.from_arrays(arrays, f"{number}.")
        model.predict(np.zeros((1, model.reduction.maps[-1].columns.stop)))  # its parts must fit
    # Whatever else the file says of a model could point into the store that borrows it.
    return description.but(models=carried(description.models)), models


def _checksum(arrays: Arrays) -> str:
    hasher = xxhash.xxh3_128()
    for name, array in sorted(arrays.items()):
        hasher.update(f"{name} {array.dtype.str} {array.shape}".encode())
        hasher.update(array.tobytes())
    return hasher.hexdigest()
