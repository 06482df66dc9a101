"""A model outside its store: what `export`, `predict`, `load_model` and `model.from` share."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import Field

from texture_core.errors import TextureError, UsageError
from texture_core.features import Feature, Network
from texture_core.job import networks
from texture_core.learning.model import Model
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Record, Snapshot, StoredModel, StoredRecipe
from texture_core.store.pieces import read_blob
from texture_core.version import __version__

# The evaluation and the examples stay behind: they name the store's images and groups.
_CARRIED = {
    *("key", "settings", "recipe", "reading"),
    *("classes", "class_sizes", "training_images", "largest", "thinnest"),
}


def carried(models: dict[str, StoredModel]) -> dict[str, StoredModel]:
    """Keep only what may be said of each target's model outside its store."""
    return {
        target: StoredModel(**model.model_dump(include=_CARRIED), path="")
        for target, model in models.items()
    }


class Description(Record):
    """All that prediction needs besides the fitted arrays. It names no image, group or place."""

    release: str = __version__
    models: dict[str, StoredModel]
    """By target."""
    images: dict[str, Any]
    """The ``[images]`` settings that turn files into items and pixels."""
    masked: bool
    review_below: float | None = None
    versions: dict[str, int] = Field(default_factory=dict)
    """The version of each family, by its key."""

    @property
    def recipe(self) -> StoredRecipe:
        """All targets have the same features."""
        return next(iter(self.models.values())).recipe


@dataclass(frozen=True)
class PortableModel:
    location: str
    description: Description
    fitted: Callable[[str], Model]
    """Gives a target's model. A store's is read only when it is first asked for."""
    store: tuple[Files, Snapshot] | None = None
    """Where it lives, unless it came as a file."""
    trust: bool = False
    """Whether any network that it names may be downloaded."""

    @classmethod
    def of_store(cls, location: str) -> PortableModel:
        files, snapshot = snapshots.open_latest(location)
        if not snapshot.models:
            raise TextureError(f"{location} has no model. Run its job with [labels] first.")
        return cls.of_snapshot(files, snapshot)

    @classmethod
    def of_snapshot(cls, files: Files, snapshot: Snapshot) -> PortableModel:
        models = carried(snapshot.models)
        naming = snapshot.model_dump(include={"pattern", "tags"}, exclude_defaults=True)
        reading = {key: value for key, value in snapshot.reading.items() if key != "volumes"}
        description = Description(
            models=models,
            images=reading | naming | next(iter(models.values())).reading,
            masked=snapshot.masks is not None,
            review_below=snapshot.review_below,
        )

        def fitted(target: str) -> Model:
            return Model.from_bytes(read_blob(files, snapshot.models[target].path))

        return cls(files.location, description, cache(fitted), (files, snapshot))

    @property
    def models(self) -> dict[str, StoredModel]:
        return self.description.models

    @property
    def snapshot(self) -> Snapshot | None:
        return self.store[1] if self.store else None

    @property
    def has_volumes(self) -> bool:
        return bool(next(iter(self.models.values())).reading.get("volumes"))

    @property
    def needs_slices(self) -> bool:
        """Whether every image that it was trained on had several slices."""
        return all(model.thinnest > 1 for model in self.models.values())

    def refuse_other_axes(self, volumes: bool, setting: str) -> None:
        """Refuse to use a model of planes on volumes, or the reverse.

        Their values have the same columns, but not the same meaning.
        """
        if volumes != self.has_volumes:
            theirs, ours = ("planes", "volumes") if volumes else ("volumes", "single planes")
            raise UsageError(
                f"{self.location} was trained on {theirs}, and cannot predict {ours}. "
                f"Remove {setting}, or train a model on {ours}."
            )

    def features(self) -> tuple[Feature, ...]:
        """Its families, provided that they give here the values that it was trained on."""
        features = []
        for stored in self.description.recipe.features:
            needs = f"{self.location} needs `{stored.table.get('kind')}`"
            try:
                feature = Feature.from_table(stored.table)
            except UsageError as error:
                raise TextureError(f"{needs}, which cannot be had here: {error}") from None
            is_open = isinstance(feature.family, Network) and not feature.family.is_pinned
            if is_open:  # its key would be found by fetching it
                raise TextureError(f"{needs}, but does not say with which weights")
            if feature.key != stored.key:
                raise TextureError(f"{needs} {self._other_version(stored.key, feature)}")
            features.append(feature)
        beside = os.path.dirname(os.path.abspath(self.location))
        return networks.for_prediction(features, self.store, beside, self.trust)

    def _other_version(self, key: str, feature: Feature) -> str:
        if self.store:
            return f"in an earlier version. Run the job of {self.location} with --upgrade first."
        theirs, here = self.description, feature.family
        return (
            f"version {theirs.versions.get(key)} ({key}), and here it is version {here.version} "
            f"({feature.key}). Use texture-core {theirs.release}, which wrote the file, or export "
            "the model again after `run --upgrade` with this release."
        )
