"""What a snapshot's manifest says. docs/store.md describes the same for other readers."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from math import isnan
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from texture_core.store.pieces import key_of
from texture_core.version import __version__
from texture_core.wording import about_each

FORMAT = 2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class StoredFeature(Record):
    key: str
    table: dict[str, Any]
    """The ``[[features]]`` table, with every parameter resolved."""
    working_side: int | None = None
    """The longest side at which it looks at an image; None for full size."""


class StoredRecipe(Record):
    name: str | None = None
    """The recipe's name, or None when the job listed its own features."""
    features: list[StoredFeature] = []
    model: dict[str, Any] = {}


class ModelEvent(Record):
    """A line of a target's history. It holds only figures, so it outlasts any erasure."""

    when: datetime | None = None
    model: str = ""
    labels: int
    balanced_accuracy: float | None = None
    mae: float | None = None
    flipped: int = 0
    held_back: bool = False

    @classmethod
    def of(cls, model: StoredModel, when: datetime | None = None) -> ModelEvent:
        fair = (model.evaluation or {}).get("held_out") or model.evaluation or {}
        figures = {name: fair.get(name) for name in ("balanced_accuracy", "mae")}
        return cls(when=when, model=model.key, labels=model.training_images, **figures)


class HeldBack(Record):
    """A new model that was not good enough to replace the standing one."""

    key: str
    """A key of both models, so that the same pair is not trained and compared again."""
    reason: str
    event: ModelEvent | None = None
    """The new model's line in the history."""

    @property
    def message(self) -> str:
        return (
            f"{self.reason} It was held back, and the standing model stays. Mend the labels, or "
            "take the new model with `run --accept-model`."
        )


class StoredModel(Record):
    key: str
    path: str
    settings: dict[str, Any]
    classes: list[str]
    class_sizes: dict[str, int] = {}
    """The number of training labels of each class."""
    training_images: int
    largest: int = 0
    """The most pixels in a training image as it was stored; 0 if that is not known."""
    thinnest: int = 0
    """The fewest slices in a training volume; 0 for planes."""
    recipe: StoredRecipe
    reading: dict[str, Any]
    job_key: str = ""
    """A key of the job's settings. A worse model is held back only while they are unchanged."""
    examples: str | None = None
    """A table of the labelled images that it was trained or tested on, with held-out results."""
    copied_from: str | None = None
    seen: str | None = None
    """For a copied model, a table of the pictures and pseudonyms that it was trained on."""
    evaluation_key: str | None = None
    evaluation: dict[str, Any] | None = None
    comparison: dict[str, Any] | None = None
    winner: list[dict[str, Any]] = []
    """The ``[[features]]`` tables that won the comparison."""
    notes: list[str] = []
    held_back: HeldBack | None = None
    """The newer model that was refused in favour of this one, if there is one."""

    @property
    def continuous(self) -> bool:
        """Whether the model predicts numbers and not classes."""
        return not self.classes


class StoredIndex(Record):
    key: str
    """What the projection was fitted for: the families and their weights."""
    path: str
    sample: str
    """A blob with the digests of the images that it was fitted on."""
    checked: str = ""
    """A key of the store's contents when the sample was last found to represent them."""


class StoredLabels(Record):
    path: str
    key: str
    """A key of what chose the rows. Until it changes, only changed partitions are read again."""
    labelled: int
    edits: str = ""
    """The digest of the labelling page's file, if there was one."""


class Results(Record):
    """A partition's predictions, or the places of its search vectors."""

    path: str
    made_by: str
    """The snapshot's ``models_key``, or the projection's path."""
    complete: bool = True
    """False once the items have changed. The rows of unchanged images are still valid."""
    counts: dict[str, int] = {}
    totals: dict[str, list[float]] = {}
    """For each target, the sums of its ``outcome_columns``, from which drift is judged."""
    urgency: dict[str, float] = {}
    """For each target, the urgency of the first image on its review list."""


def is_current(results: Results | None, maker: str) -> bool:
    return results is not None and results.complete and results.made_by == maker


class Partition(Record):
    """The tables of a range of files, with a summary that spares most runs from reading them."""

    first: str
    last: str
    """The names of its first and last file."""
    ids: tuple[str, str]
    """The ids of its first and last item."""
    files: str
    items: str
    fingerprint: int | None
    """The sum of the files' signatures, or None while any file is still to be read."""
    counts: dict[str, int]
    columns: list[str]
    """The columns that every usable item has."""
    partial_columns: list[str]
    """The columns that only some of its items have."""
    expected: int
    """The number of items that its listing led to expect."""
    digests: str
    """A key of its images' digests, under which the snapshot's ``contents`` list them."""
    grids: int = 0
    """A sum that changes with any image's spacing, which its digest does not cover."""
    largest: int
    """The most pixels in one source image."""
    pseudonyms: list[str]
    """The prefixes of its patients' and studies' pseudonyms, which tell the keys that made them."""
    metadata: list[str] = []
    """The names that its items' metadata has."""
    in_labels: bool = False
    """Whether the table of labels is up to date with its items."""
    compact: bool = False
    predictions: Results | None = None
    index: Results | None = None

    @property
    def stop(self) -> str:
        """The first name that sorts after its last file's."""
        return self.last + "\0"

    @property
    def tables(self) -> list[str]:
        return [self.files, self.items, *(r.path for r in (self.predictions, self.index) if r)]


class Mix(Record):
    """How some images were predicted."""

    images: int
    classes: dict[str, float]
    """Each class's share."""
    mean: float | None
    """The mean prediction, where the target is a number."""
    unfamiliar: float


class Arrivals(Record):
    """The images that a run added, beside those that were there before."""

    new: Mix
    usual: Mix
    drift: str | None
    """A sentence for the user, if the two mixes differ by more than chance explains."""


class StoredChanges(Record):
    """What the last run that published did to the images and their predictions."""

    run: str
    when: datetime
    finished: bool
    """If the run stopped early, the next takes these changes over and adds the predictions."""
    counts: dict[str, int]
    tables: list[str]
    removed: list[str]
    """Tables of the removed images. They are not among the snapshot's blobs, so `gc` erases them
    after its grace period, as it does those images' pixels."""
    arrivals: dict[str, Arrivals] = {}
    """How the new images were predicted, for each target."""


class Marked(Record):
    """An image near the head of the review list."""

    id: str
    prediction: str
    confidence: float | None
    unfamiliar: bool
    unfamiliarity: float

    @classmethod
    def of(cls, row: dict[str, Any]) -> Marked:
        return cls(**row | {"confidence": None if isnan(row["confidence"]) else row["confidence"]})


class Snapshot(Record):
    number: int = 0
    """Zero for a store with nothing published yet."""
    format: int = FORMAT
    version: str = __version__
    run: str = ""
    created: datetime | None = None
    shared: bool = False
    source: str = ""
    masks: str | None = None
    pattern: str | None = None
    tags: list[str] = []
    """The DICOM elements that are kept as metadata."""
    found_channels: list[str] = []
    """The channels that the first run found by the pattern, if the job does not list them."""
    stack: bool = False
    mounts: list[str] = []
    """The folders under the source that were mount points, and held files."""
    label_file: str | None = None
    reading: dict[str, Any] = {}
    """The ingest settings, such as ``channel`` and ``max_side``."""
    failures_key: str = ""
    """The version and limits under which the failed files were tried."""
    recipe: StoredRecipe = StoredRecipe()
    networks: dict[str, dict[str, str]] = {}
    """By a pretrained network's digest, the blob that holds each of its files."""
    columns: str | None = None
    """A blob with the names of the feature columns."""
    labels: StoredLabels | None = None
    models: dict[str, StoredModel] = {}
    """The model of each target. Where there is only one target, its name is blank."""
    index: StoredIndex | None = None
    review_below: float | None = None
    changes: StoredChanges | None = None
    history: dict[str, list[ModelEvent]] = {}
    """The models that each target has had, the oldest first."""
    marked: dict[str, list[Marked]] = {}
    """The head of each target's review list."""
    partitions: list[Partition] = []
    """The partitions, in order of their files' names."""
    contents: dict[str, list[str]] = {}
    """Blobs that list the images' digests, each with the ``digests`` keys that it covers."""
    items: str | None = None
    """In format 1, the one table of everything."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"models": {"": fields["model"]}} if fields.get("model") else fields

    @property
    def models_key(self) -> str:
        """The key that up-to-date predictions carry. It is blank where there is no model."""
        keys = {target: model.key for target, model in self.models.items()}
        return keys.get("", "") if keys.keys() <= {""} else key_of(keys)

    @property
    def noun(self) -> str:
        """What its items are: "object", "tile" or "image"."""
        reading = self.reading
        return "object" if reading.get("objects") else "tile" if reading.get("tile") else "image"

    @property
    def has_volumes(self) -> bool:
        return bool(self.reading.get("volumes"))

    @property
    def is_held_back(self) -> bool:
        return any(model.held_back for model in self.models.values())

    @property
    def is_finished(self) -> bool:
        """Whether every image has its prediction and its place in the search index."""
        made_by, index = self.models_key, self.index
        return all(
            index
            and is_current(partition.index, index.path)
            and (not made_by or is_current(partition.predictions, made_by))
            for partition in self.partitions
        )

    @property
    def arrivals(self) -> dict[str, Arrivals]:
        return self.changes.arrivals if self.changes else {}

    @property
    def drift(self) -> list[str]:
        return about_each({t: [one.drift] if one.drift else [] for t, one in self.arrivals.items()})

    @property
    def counts(self) -> dict[str, int]:
        names = ("items", "labelled", "predicted", "unfamiliar", "review", "unreadable")
        asides = ("passed_over", "masks", "thumbnails", "other_channels", "blank")
        total = Counter(dict.fromkeys((*names, *asides), 0))
        total["labelled"] = self.labels.labelled if self.labels else 0
        made_by = self.models_key
        for partition in self.partitions:
            total.update(partition.counts)
            results = partition.predictions
            if results and results.made_by == made_by:
                # Until the next prediction, each part of a split partition has the whole's results.
                most = partition.counts.get("items", 0)
                total.update({name: min(count, most) for name, count in results.counts.items()})
        return dict(total)

    @property
    def metadata(self) -> list[str]:
        return list(dict.fromkeys(name for p in self.partitions for name in p.metadata))

    @property
    def placing_tables(self) -> list[str]:
        """The tables that point to segments."""
        paths = [p.items for p in self.partitions]
        paths += [p.index.path for p in self.partitions if p.index]
        return [self.items] if self.items else paths

    @property
    def blobs(self) -> list[str]:
        index = self.index
        paths = [self.items, self.columns, self.labels.path if self.labels else None]
        paths += [path for m in self.models.values() for path in (m.path, m.examples, m.seen)]
        paths += [path for network in self.networks.values() for path in network.values()]
        paths += [index.path, index.sample] if index else []
        paths += self.changes.tables if self.changes else []
        paths += [*self.contents, *(path for p in self.partitions for path in p.tables)]
        return [path for path in paths if path]
