"""Fit and evaluate a model beside the scheduler, if its examples or its settings changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from texture_core.cluster.on_demand import Cluster
from texture_core.job.method import Method
from texture_core.learning.examples import Examples
from texture_core.learning.settings import EVALUATION_VERSION, MODEL_VERSION, EvaluationSettings
from texture_core.pipeline.events import Journal
from texture_core.pipeline.stages.gather import folds_on_workers, gather, locate
from texture_core.pipeline.stages.training_set import TrainingSet
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot, StoredModel
from texture_core.store.pieces import MODELS, key_of, write_blob
from texture_core.store.places import Vectors
from texture_core.store.tables import rows
from texture_core.store.tables.items import areas
from texture_core.store.tables.results import HeldOutRow

if TYPE_CHECKING:
    from texture_core.learning.training import Fitted

_ROWS_FOR_THREADS = 2000
"""With fewer rows BLAS threads gain little, and on a busy machine they can be 30 times slower."""
_ROWS_FOR_WORKERS = 200
"""Folds on fewer rows are over before this machine's workers could import the classifiers."""
_FOLD_MEMORY = 5
"""A fold needs this many times its features' memory. If a worker lacks that, the driver does it."""
_USUAL_MEMORY = 2 * 10**9


@dataclass(frozen=True)
class TrainingPlan:
    """Everything that decides a model and its evaluation."""

    target: str
    training: TrainingSet
    method: Method
    evaluation: EvaluationSettings
    unused_columns: list[str]
    """The label table's other columns, which a note suggests as groups."""
    gathered: dict[str, tuple[Any, Vectors]] = field(default_factory=dict, repr=False)
    """The features that were read last. Targets with the same images share them."""

    @property
    def settings(self) -> dict[str, Any]:
        model = self.method.model.for_numbers() if self.training.continuous else self.method.model
        return model.model_dump(mode="json", exclude={"review_below"})

    @property
    def model_key(self) -> str:
        method = self.method
        if method.borrowed:
            return method.borrowed.models[self.target].key
        features = method.recipe.model_dump(include={"features"})
        return key_of(self.training.digest, features, method.reading, self.settings, MODEL_VERSION)

    @property
    def evaluation_key(self) -> str:
        training = self.training
        protocol = training.evaluation(self.evaluation).model_dump(mode="json")
        shown = self.unused_columns, training.named_in_results, EVALUATION_VERSION
        picked = training.picked.nonzero()[0].tolist()
        return key_of(self.model_key, training.digest, protocol, shown, *picked)


def train(
    files: Files, draft: Snapshot, plan: TrainingPlan, cluster: Cluster, journal: Journal
) -> StoredModel:
    """Train and evaluate a model, unless the draft's own came from the very same plan."""
    old, key = draft.models.get(plan.target), plan.model_key
    if old and old.evaluation_key == plan.evaluation_key and not old.copied_from:
        return old
    examples, vectors = gather_examples(files, draft, plan, cluster, journal)
    with journal.stage("train"):
        from threadpoolctl import threadpool_limits

        from texture_core.learning.training import fit

        room = cluster.workers().guard.memory or _USUAL_MEMORY
        fits = _FOLD_MEMORY * 4 * len(vectors) * plan.method.width < room
        pays = cluster.is_remote or len(vectors) >= _ROWS_FOR_WORKERS
        folds = (
            folds_on_workers("fold", files, vectors, examples, cluster) if fits and pays else None
        )
        protocol = plan.training.evaluation(plan.evaluation)
        with threadpool_limits(1 if len(vectors) < _ROWS_FOR_THREADS else None):
            fitted = fit(examples, plan.method.model, protocol, folds)

    if old and old.key == key and not old.copied_from:
        path = old.path  # only the evaluation has changed
    else:
        path = write_blob(files, MODELS, fitted.model.to_bytes(), ".npz")
    sizes = Counter(examples.labels[fitted.in_training].tolist())
    model = StoredModel(
        key=key,
        path=path,
        settings=plan.settings,
        classes=fitted.model.classes.tolist(),
        class_sizes={name: sizes[name] for name in fitted.model.classes.tolist()},
        training_images=sizes.total(),
        largest=int(areas(plan.training.table)[fitted.in_training].max()),
        thinnest=int(plan.training.table["depth"].to_numpy()[fitted.in_training].min()),
        recipe=plan.method.recipe,
        reading=plan.method.reading,
    )
    return with_results(files, model, plan, fitted)


def gather_examples(
    files: Files, draft: Snapshot, plan: TrainingPlan, cluster: Cluster, journal: Journal
) -> tuple[Examples, Vectors]:
    method, table = plan.method, plan.training.table
    if (key := key_of(table["id"].to_pylist())) not in plan.gathered:
        plan.gathered.clear()
        _, vectors = locate(files, draft, table, method.columns, cluster)
        plan.gathered[key] = gather(files, vectors, method.width, cluster, journal), vectors
    features, vectors = plan.gathered[key]
    return plan.training.examples(features, method.blocks(), method.moves()), vectors


def with_results(
    files: Files, model: StoredModel, plan: TrainingPlan, fitted: Fitted
) -> StoredModel:
    """Return the model with its evaluation and its table of examples."""
    table = plan.training.table
    held_out = {name: getattr(fitted, name) for name in HeldOutRow._fields}
    examples = rows.beside(table, rows.as_kind(HeldOutRow, table, **held_out))
    grouping = plan.training.grouping_notes(fitted.evaluation, plan.unused_columns)
    return model.but(
        examples=rows.write_table(files, examples),
        evaluation_key=plan.evaluation_key,
        evaluation=fitted.evaluation.model_dump(mode="json") if fitted.evaluation else None,
        notes=[*fitted.notes, *grouping],
    )
