"""Gather the labelled rows, and fit and evaluate the model if they or its settings changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xxhash
from numpy.typing import NDArray

from texture_core.cluster.child import Watch
from texture_core.learning.evaluation.results import Evaluation
from texture_core.learning.examples import Block, Examples, link
from texture_core.learning.settings import EVALUATION_VERSION, MODEL_VERSION, EvaluationSettings
from texture_core.pipeline.changes import has_current_pseudonym
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.method import key_of
from texture_core.store import items
from texture_core.store.backend import Files
from texture_core.store.pieces import read_blob, write_blob
from texture_core.store.segments import Vectors, rows_per_batch
from texture_core.store.snapshots import StoredModel

MODELS = "models"
_ROWS_FOR_THREADS = 2000
"""Below this BLAS threads gain little, and on a busy machine they can cost 30 times the time."""


@dataclass(frozen=True)
class TrainingSet:
    """The labelled items, in id order."""

    positions: NDArray[np.intp]
    rows: pd.DataFrame

    @classmethod
    def of(cls, table: pd.DataFrame, columns: list[str]) -> TrainingSet:
        # A pseudonym under an old key would not link an image to its patient's others.
        usable = items.holds(table, columns) & has_current_pseudonym(table)
        positions = np.flatnonzero(usable & (table["label"] != ""))
        return cls(positions, table if len(positions) == len(table) else table.iloc[positions])

    @property
    def digest(self) -> str:
        # Which images share a patient counts; the key behind the pseudonyms does not.
        patients = self.rows["patient"].where(self.rows["patient"] != "")
        hasher = xxhash.xxh3_64(pd.factorize(patients)[0].astype("<i8").tobytes())
        for field in ("id", "digest", *items.LABEL_FIELDS):
            hasher.update("\0".join(self.rows[field].tolist()).encode())
        return hasher.hexdigest()

    def examples(self, features: NDArray[np.float32], blocks: tuple[Block, ...]) -> Examples:
        rows = self.rows
        return Examples(
            features,
            blocks,
            labels=rows["label"].to_numpy(str),
            links=link(
                *(rows[key].to_numpy(object) for key in ("file", "picture", "patient", "group"))
            ),
            groups=items.groups(rows).to_numpy(str),
            is_test=(rows["split"] == "test").to_numpy(bool),
        )

    def evaluation(self, settings: EvaluationSettings) -> EvaluationSettings:
        """A table that sets test images aside means them to be used, unless the job says not."""
        if "protocol" not in settings.model_fields_set and (self.rows["split"] == "test").any():
            return settings.model_copy(update={"protocol": "split"})
        return settings

    def grouping_notes(self, result: Evaluation | None, unused_columns: list[str]) -> Iterator[str]:
        patients = self.rows["patient"]
        if len(patients) and patients.iloc[0] and (patients == patients.iloc[0]).all():
            yield (
                "All the labelled images have one DICOM PatientID. If that is a placeholder, set "
                "images.group_by_patient = false, and give the labels a `group` column."
            )
        if result and (loose := result.ungrouped):
            who = "No groups were given, so the images were"
            if loose < len(patients):
                who = f"{loose:,} of the {len(patients):,} labelled images have no group, and were"
            unused = ", ".join(unused_columns)
            yield (
                f"{who} assumed independent. If several come from one patient, specimen or dish, "
                "the accuracy is too high: say so in a `group` column of the labels."
                + (
                    f" Unused columns, which labels.group_column can name: {unused}."
                    if unused
                    else ""
                )
            )


def model_key(context: Context, training: TrainingSet) -> str:
    method = context.method
    settings = method.model.model_dump(mode="json", exclude={"review_below"})
    features = method.recipe.model_dump(include={"features"})
    return key_of(training.digest, features, method.reading, settings, MODEL_VERSION)


def train(context: Context, draft: Draft, unused_columns: list[str]) -> Draft:
    method, old = context.method, draft.snapshot.model
    untrained = items.TRAINING_FIELDS
    if method.borrowed:
        return draft.changing(items.cleared(draft.table, untrained), model=_copy_in(context, old))
    if context.job.labels is None:
        table = items.cleared(draft.table, untrained | items.PREDICTION_FIELDS)
        return draft.changing(table, model=None)

    training = TrainingSet.of(draft.table, method.columns)
    evaluation = training.evaluation(context.job.evaluation)
    key = model_key(context, training)
    named_in_results = unused_columns, str(training.rows["patient"].max())
    evaluation_key = key_of(
        key, evaluation.model_dump(mode="json"), named_in_results, EVALUATION_VERSION
    )
    if old and old.evaluation_key == evaluation_key:
        return draft

    features = gather(context, Vectors.of(training.rows, method.columns), method.width)
    with context.journal.stage("train"):
        from threadpoolctl import threadpool_limits

        from texture_core.learning.training import fit

        examples = training.examples(features, method.blocks())
        with threadpool_limits(1 if len(features) < _ROWS_FOR_THREADS else None):
            fitted = fit(examples, method.model, evaluation)

    notes = [*fitted.notes, *training.grouping_notes(fitted.evaluation, unused_columns)]
    is_same = old is not None and old.key == key and not old.copied_from
    context.summary.trained = not is_same
    model = StoredModel(
        key=key,
        path=old.path if old and is_same else _store(context.files, fitted.model.to_bytes()),
        settings=method.model.model_dump(mode="json", exclude={"review_below"}),
        classes=fitted.model.classes.tolist(),
        training_images=int(fitted.in_training.sum()),
        recipe=method.recipe,
        reading=method.reading,
        evaluation_key=evaluation_key,
        evaluation=fitted.evaluation.model_dump(mode="json") if fitted.evaluation else None,
        notes=notes,
    )
    position = np.full(len(draft.table), -1)
    position[training.positions] = np.arange(len(training.positions))
    learnt = pd.DataFrame({field: getattr(fitted, field) for field in untrained})
    table = items.copied(items.cleared(draft.table, untrained), learnt, position, untrained)
    return draft.changing(table, model=model)


def _store(files: Files, content: bytes) -> str:
    return write_blob(files, MODELS, content, ".npz")


def _copy_in(context: Context, old: StoredModel | None) -> StoredModel:
    borrowed, origin = context.method.borrowed, context.job.model.origin
    assert borrowed is not None
    if old and (old.key, old.copied_from) == (borrowed.model.key, origin):
        return old
    # Its evaluation stays behind: that is about the other store's images, and names its groups.
    kept = {"key", "settings", "classes", "training_images", "recipe", "reading"}
    path = _store(context.files, read_blob(borrowed.files, borrowed.model.path))
    return StoredModel(**borrowed.model.model_dump(include=kept), path=path, copied_from=origin)


def gather(context: Context, vectors: Vectors, width: int) -> NDArray[np.float32]:
    """Workers pick the rows out of their segments, so that no others reach the driver."""
    features = np.empty((len(vectors), width), np.float32)
    batches = list(vectors.batches(rows_per_batch(width)))
    tasks = (partial(_read, context.files, vectors[batch]) for batch in batches)
    workers = context.workers(len(batches))
    with context.journal.stage("gather", len(vectors)) as advance:
        for k, values in workers.map("gather", tasks):
            features[batches[k]] = values
            advance(len(values))
    return features


def _read(files: Files, vectors: Vectors, watch: Watch) -> NDArray[np.float32]:
    return vectors.read(files)
