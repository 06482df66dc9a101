"""What a job's features and model mean for one store: its recipe, as pinned, or another's model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any

from pydantic import ValidationError

from texture_core.errors import TextureError, UsageError
from texture_core.features import RECIPES, Columns, Feature, for_objects
from texture_core.inputs.options import ReadOptions
from texture_core.job.loading import names_a_store
from texture_core.job.model_file import read_model_file
from texture_core.job.networks import as_built, with_networks
from texture_core.job.portable import PortableModel
from texture_core.job.schema import Job
from texture_core.learning.arrays import Integers
from texture_core.learning.examples import Block
from texture_core.learning.settings import ModelSettings
from texture_core.settings import explain, unknown
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredFeature, StoredRecipe
from texture_core.store.places import feature_column

_READING = ("channel", "max_side")
_BORROWING = {"origin", "trust"}
_CUTTING = {"mask_value", "objects", "tile", "level"}


@dataclass(frozen=True)
class Method:
    recipe: StoredRecipe
    features: tuple[Feature, ...]
    options: ReadOptions
    model: ModelSettings
    borrowed: PortableModel | None = None
    notes: tuple[str, ...] = ()

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that decide an image's pixels, and that go with a model."""
        own = self.options.model_dump(mode="json", include=set(_READING))
        return own | {"volumes": True} if self.options.volumes else own

    @property
    def ingest(self) -> dict[str, Any]:
        """The ``reading``, and how this store's images are masked and cut into items."""
        own = self.options.model_dump(mode="json", include=_CUTTING, exclude_defaults=True)
        return self.reading | own

    @property
    def columns(self) -> list[str]:
        return [feature_column(feature.key) for feature in self.recipe.features]

    @property
    def channels(self) -> tuple[int | str, ...] | None:
        """The channels whose values are joined in a row, or None where an image is one plane."""
        return self.options.channel if isinstance(self.options.channel, tuple) else None

    @property
    def width(self) -> int:
        return self._columns(self.features).width

    def column_names(self) -> list[str]:
        return self._columns(self.features).names

    def blocks(self, named: Mapping[str, Feature] | None = None) -> tuple[Block, ...]:
        named = named or {f"{k}.{f.family.kind}": f for k, f in enumerate(self.features)}
        widths = self._columns(named.values()).blocks
        return tuple(
            Block(
                name,
                width,
                feature.pca,
                feature.weight * weight,
                feature.family.standardize,
                feature.family.signature_axes,
                feature.family.needs_evidence,
            )
            for (name, feature), own in zip(named.items(), widths, strict=True)
            for width, weight in zip(own, cycle(feature.family.block_weights))
        )

    def moves(self, named: Mapping[str, Feature] | None = None) -> Integers | None:
        return self._columns(named.values() if named else self.features).moves

    def _columns(self, features: Iterable[Feature]) -> Columns:
        return Columns((feature.family for feature in features), self.channels)


def suited(feature: Feature, options: ReadOptions) -> Feature:
    """Adapt a feature to a job that measures objects or volumes."""
    family = for_objects(feature.family) if options.objects else feature.family
    return replace(feature, family=family, pooled=options.volumes and family.takes != "volume")


def resolve_method(job: Job, snapshot: Snapshot, *, upgrade: bool = False) -> Method:
    """Work out the job's features and model settings for this store.

    A store stays on the version of a recipe that it was built with, until ``upgrade`` is set.
    """
    job.offer_modules()
    options = ReadOptions(**{key: getattr(job.images, key) for key in ReadOptions.model_fields})
    if job.labels:
        options = options.model_copy(update={"tags": job.labels.tags(job.images)})
    if job.model.origin:
        return _borrow(job, snapshot, options)
    if job.recipe not in RECIPES:
        raise UsageError(unknown("recipe", job.recipe, RECIPES))

    released = RECIPES[job.recipe]
    features = [_feature(table, k) for k, table in enumerate(job.features)] or released.features
    pinned, notes = snapshot.recipe, list[str]()
    pin = partial(as_built, StoredRecipe() if upgrade else pinned, job.folder, notes)
    features = with_networks((suited(feature, options) for feature in features), pin)
    recipe = _stored(None if job.features else job.recipe, features, released.model)
    if not upgrade and pinned.features and recipe != pinned:
        remedy = "`texture-core run --upgrade` moves to it, and extracts what changed"
        # A recipe measures objects or volumes in another way, and that extracts everything anyway.
        use = snapshot.reading.get("objects", False), snapshot.has_volumes
        is_same_use = use == (options.objects, options.volumes)
        if recipe.name and recipe.name == pinned.name and is_same_use:
            recipe, features = pinned, features_of(pinned, remedy)
            notes.append(f"This release has a newer {recipe.name!r} recipe. {remedy}.")
        else:
            _refuse_new_versions(recipe, pinned, remedy)
    return Method(recipe, tuple(features), options, _model(job, recipe.model), notes=tuple(notes))


def features_of(recipe: StoredRecipe, remedy: str) -> tuple[Feature, ...]:
    """The stored families, provided that they still give the stored values."""
    features = tuple(Feature.from_table(stored.table) for stored in recipe.features)
    for stored, feature in zip(recipe.features, features, strict=True):
        if feature.key != stored.key:
            raise _has_new_version(stored, remedy)
    return features


def _refuse_new_versions(recipe: StoredRecipe, pinned: StoredRecipe, remedy: str) -> None:
    """Refuse a new version of a built-in family. Users may change their own families freely."""
    for new in recipe.features:
        for old in pinned.features:
            if new.table == old.table and new.key != old.key and ":" not in new.table["kind"]:
                raise _has_new_version(old, remedy)


def _has_new_version(stored: StoredFeature, remedy: str) -> TextureError:
    kind = stored.table["kind"]
    return TextureError(f"`{kind}` has a new version since the store was built. {remedy}.")


def _feature(table: dict[str, Any], position: int) -> Feature:
    try:
        return Feature.from_table(table)
    except UsageError as error:
        raise UsageError(f"[[features]] number {position + 1}: {error}") from None


def _stored(name: str | None, features: Iterable[Feature], model: dict[str, Any]) -> StoredRecipe:
    stored = [
        StoredFeature(key=f.key, table=f.to_table(), working_side=f.family.working_side)
        for f in features
    ]
    return StoredRecipe(name=name, features=stored, model=model)


def _model(job: Job, defaults: dict[str, Any]) -> ModelSettings:
    chosen = job.model.model_dump(exclude_unset=True, exclude=_BORROWING)
    asks_for_kernel = "gamma" in chosen or chosen.get("classifier") == "kernel-ridge"
    if asks_for_kernel and defaults.get("classifier") == "linear":
        defaults = defaults | {"classifier": "kernel-ridge"}
    if chosen.get("classifier", defaults.get("classifier")) != defaults.get("classifier"):
        defaults = {}  # they are another classifier's options
    try:
        return ModelSettings.model_validate(defaults | chosen)
    except ValidationError as error:
        raise UsageError(f"model.{explain(error)}") from None


def _borrow(job: Job, snapshot: Snapshot, options: ReadOptions) -> Method:
    origin, notes = str(job.model.origin), []
    try:
        is_store = names_a_store(origin) and not origin.lower().endswith(".npz")
        borrowed = (
            replace(PortableModel.of_store(origin), trust=job.model.trust)
            if is_store
            else read_model_file(origin, trust=job.model.trust)
        )
    except (TextureError, OSError) as error:
        if {model.copied_from for model in snapshot.models.values()} != {origin}:
            raise TextureError(f"model.from: {error}") from error
        borrowed = PortableModel.of_snapshot(Files.at(job.store), snapshot)
        notes.append(f"Cannot read {origin}, so the model copied from it earlier is used: {error}")

    model = next(iter(borrowed.models.values()))  # all targets have the same features
    features = borrowed.features()
    if "volumes" in job.images.model_fields_set:
        borrowed.refuse_other_axes(options.volumes, "images.volumes")
    try:
        theirs_read = ReadOptions(**options.model_dump() | model.reading)
    except ValidationError as error:
        raise UsageError(f"model.from brings its own settings, and {explain(error)}") from None
    conflicts = [
        *(["features"] if job.features else []),
        *(["recipe"] if job.recipe not in ("default", model.recipe.name) else []),
        *(f"model.{key}" for key in job.model.model_fields_set - {*_BORROWING, "review_below"}),
        *(
            f"images.{key}"
            for key in _READING
            if getattr(options, key) not in (None, getattr(theirs_read, key))
        ),
    ]
    if conflicts:
        raise UsageError(
            f"model.from brings its own features and settings: remove {', '.join(conflicts)}"
        )
    settings = ModelSettings(review_below=job.model.review_below)
    return Method(model.recipe, features, theirs_read, settings, borrowed, tuple(notes))
