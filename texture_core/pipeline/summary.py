"""What a run reports. ``run --json`` prints these fields."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict

from texture_core.learning.evaluation.results import AnyEvaluation


class Stage(StrEnum):
    INGEST = "ingest"
    EXTRACT = "extract"
    TRAIN = "train"
    PREDICT = "predict"

    def reaches(self, other: Stage) -> bool:
        stages = list(Stage)
        return stages.index(self) >= stages.index(other)


@dataclass(frozen=True)
class RunOptions:
    until: Stage = Stage.PREDICT
    retry_failed: bool = False
    allow_removal: bool = False
    upgrade: bool = False
    accept_model: bool = False


class TargetSummary(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    classes: dict[str, int]
    evaluation: AnyEvaluation | None


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    run: str
    store: str
    snapshot: int = 0
    published: bool = False
    """False when nothing was out of date."""
    items: int = 0
    """Usable images in the store."""
    added: int = 0
    changed: int = 0
    removed: int = 0
    failed: int = 0
    """Files, planes and folders that this run could not read."""
    failures: dict[str, str] = {}
    """The first few of them, with their causes."""
    unreadable: int = 0
    """Everything in the store's list of errors, from earlier runs too."""
    passed_over: int = 0
    """Files in the source that are not images to index, among them ``masks`` and ``thumbnails``."""
    masks: int = 0
    thumbnails: int = 0
    other_channels: int = 0
    """Files that fit ``images.pattern``, with a channel that is not measured."""
    blank: int = 0
    """Tiles that show nothing or lie outside the mask, and planes whose mask is empty."""
    kind: str = "image"
    """What an item is: an image, an object or a tile."""
    extracted: int = 0
    labelled: int = 0
    unmatched_labels: int = 0
    blank_labels: int = 0
    """Rows of the label table that name an image and give no label."""
    classes: dict[str, int] = {}
    """The number of training labels of each of the model's classes."""
    trained: bool = False
    held_back: bool = False
    """The new model was much worse than the standing one, which stays. ``notes`` says why."""
    predicted: int = 0
    flipped: int = 0
    """Unchanged images whose prediction changed with the model."""
    drift: list[str] = []
    """A sentence for each target whose new images differ from the usual ones."""
    unfamiliar: int = 0
    """Images in the store that are unlike anything that the model was trained on."""
    review: int = 0
    """The unfamiliar images, and those with less confidence than ``model.review_below``."""
    evaluation: AnyEvaluation | None = None
    targets: dict[str, TargetSummary] = {}
    """Several targets each have their ``classes`` and ``evaluation`` here instead."""
    notes: list[str] = []
    seconds: float = 0


class Forecast(BaseModel):
    """What ``run --dry-run`` expects. Files are counted, since their planes are not known yet.

    Objects and tiles are counted in a sample of the files.
    """

    model_config = ConfigDict(defer_build=True)

    dry_run: bool = True
    store: str
    kind: str
    """What an item is: an image, an object or a tile."""
    items: int
    added: int
    changed: int
    """Files whose signature changed, or that are tried again. Their pixels may be the same."""
    removed: int
    failed: int
    extracted: int
    predicted: int
    trained: bool
    estimated_seconds: float
    """For reading and extraction on ``workers`` cores like this machine's."""
    workers: int
    estimated_bytes: int
    free_bytes: int | None
    notes: list[str]
