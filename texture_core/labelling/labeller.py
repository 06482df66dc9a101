"""Everything that the labelling page can ask and do, without the browser."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, wraps
from threading import RLock
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from texture_core.archive.archive import Archive
from texture_core.archive.search import SearchIndex
from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM
from texture_core.job.loading import load_job
from texture_core.labelling import offers
from texture_core.labelling.changes import Changes
from texture_core.labelling.collection import Collection, Where
from texture_core.labelling.pages import Cluster, Item, Page, Point, View, items_of, ranks
from texture_core.labelling.progress import Known, Progress, progress
from texture_core.labelling.saving import EditsFile
from texture_core.labelling.state import Listed, State, Target, stored_labels
from texture_core.labelling.views import Views
from texture_core.store import snapshots
from texture_core.store.tables.results import chosen_target

BATCH = 12
MAP_POINTS = 1000
_WATCHED = 2000
"""Items on which `progress` watches the predictions change."""

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _locked(
    method: Callable[Concatenate[Labeller, Arguments], Result],
) -> Callable[Concatenate[Labeller, Arguments], Result]:
    @wraps(method)
    def locked(self: Labeller, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with self._lock:
            return method(self, *args, **kwargs)

    return locked


class Labeller:
    """A job whose store has been run once. Any thread may call it.

    Every call sees the file of labels as it is then, whoever changed it. A change is on the disk
    when its call returns, with a token for ``undo``. Whatever the user can put right raises a
    ``TextureError``.

    ``where`` keeps to the items with some metadata, as in ``{"well": ["A01", "A02"]}``.
    """

    def __init__(self, job: str | os.PathLike[str], target: str | None = None) -> None:
        self._job_file, self._wanted, self._lock = os.path.abspath(job), target, RLock()
        self.job = load_job(job)
        assert self.job.edits_file
        self.path = self.job.edits_file
        """Where the labels are saved."""
        self._file = self._edits_file()
        self._drawn: set[str] = set()
        self._skipped: set[str] = set()
        self._open()

    def _edits_file(self) -> EditsFile:
        job = self.job
        return EditsFile(self.path, job.sole_target, job.shared, lambda: self._collection.present)

    def _open(self, shown: str | None = None) -> None:
        """Open the newest snapshot, and stay on the ``shown`` target if it is still there."""
        archive = Archive(self.job.store)
        models, fields = archive.snapshot.models, stored_labels(archive).column_names
        named = (name.partition(":")[2] for name in fields if ":" in name)
        targets = list(dict.fromkeys([*models, *named])) or [""]
        classed = [name for name in targets if not (name in models and models[name].continuous)]
        usual = shown if shown in classed else next(iter(classed), None)
        if (target := chosen_target(self._wanted or usual, targets)) not in classed:
            others = f" Choose another with --target: {', '.join(classed)}." * bool(classed)
            raise UsageError(
                f"{target or 'the target'} is a number, and the labelling page gives only classes. "
                f"Numbers go in the job's table of labels.{others}"
            )
        if target in models and target != archive.target:
            archive = Archive(self.job.store, target)
        SearchIndex(archive)  # which refuses an unfinished store, while the old one is still open
        self._views: Views | None = None
        self._file.forget()
        for name in ("_collection", "_listed"):  # so that two snapshots' vectors are never held
            vars(self).pop(name, None)
        self.archive = archive
        """The snapshot that is shown, for pictures. ``refresh`` replaces it."""
        self.targets, self.target = targets, target
        """An only target's name is blank."""
        self._now()

    @cached_property
    def _collection(self) -> Collection:
        return Collection(self.archive, self.target, self.job.model.seed)

    @cached_property
    def _listed(self) -> Listed:
        return Listed.of(self._collection)

    @_locked
    def __len__(self) -> int:
        return len(self._collection)

    def is_stale(self) -> bool:
        """Whether a run has published since the store was opened."""
        return snapshots.latest_number(self.archive.files) > self.archive.snapshot.number

    @_locked
    def refresh(self) -> None:
        """Show the newest snapshot, under the job as it is now. Changes can still be undone."""
        before, self.job = self.job, load_job(self._job_file)
        if self.job.sole_target != before.sole_target:  # or labels would go to the old column
            self._file = self._edits_file()
        self._open(self.target)

    @_locked
    def classes(self) -> dict[str, int]:
        """Each class's number of labels, in a stable order that gives the classes their keys."""
        state = self._now().state
        return dict(zip(state.classes, state.counts.tolist(), strict=True))

    @_locked
    def metadata(self, limit: int = 500) -> dict[str, list[str]]:
        """Each name with its first values, in sorted order."""
        found = self._collection.metadata.items()
        return {name: values.sort()[:limit].to_pylist() for name, (_, values) in found}

    @_locked
    def items(self, ids: Sequence[str]) -> list[Item]:
        return items_of(self._now(), self._collection.rows(ids))

    @_locked
    def offers(self, count: int = BATCH, where: Where | None = None) -> Page:
        """The unlabelled items to label next. They stay the same until something changes."""
        views, collection = self._now(), self._collection
        is_open = (views.state.codes < 0) & collection.matching(where)
        left = int(is_open.sum())
        skipped = collection.find(list(self._skipped))
        if np.isin(np.flatnonzero(is_open), skipped, invert=True).any():
            is_open[skipped[skipped >= 0]] = False
        waiting = collection.shuffled[is_open[collection.shuffled]]
        seen = np.append(skipped[skipped >= 0], views.training)
        # What is drawn from a part of the collection says nothing fair about the whole.
        drawn = waiting[: 0 if where else offers.random_count(count, views.model)]
        self._drawn.update(collection.names(drawn))
        reasons = {}
        if len(pool := waiting[len(drawn) :][: offers.POOL]):
            known = collection.vectors(np.append(seen, drawn))
            found = offers.choose(collection.vectors(pool), known, views.model, count - len(drawn))
            reasons = {int(pool[k]): reason for k, reason in found}
        reasons |= dict.fromkeys(drawn.tolist(), RANDOM)
        items = zip(
            items_of(views, np.array(list(reasons), np.intp)), reasons.values(), strict=True
        )
        return Page([replace(item, reason=reason) for item, reason in items], left)

    @_locked
    def skip(self, ids: Sequence[str]) -> None:
        """Leave these out of the offers for as long as there are others."""
        self._skipped.update(ids)

    @_locked
    def view(
        self, name: View, of: str = "", where: Where | None = None, start: int = 0, count: int = 60
    ) -> Page:
        """One page of a view. Those marked * hold only unlabelled items.

        ============  ======================================================
        all           Every item, in the store's order
        cluster *     The cluster whose number is ``of``, the typical first
        predicted *   Of the class ``of``, the surest first
        labelled      With the label ``of``, or with any; the newest first
        unsure *      The least sure first
        unfamiliar *  The least like the labelled items first
        doubtful      Labels that the model disputes, and nobody confirmed
        similar       The nearest to the id ``of``, which comes first
        ============  ======================================================
        """
        rank = ranks(views := self._now(), name, of)
        found = np.flatnonzero(~np.isnan(rank) & self._collection.matching(where))
        chosen = found[np.argsort(rank[found], kind="stable")][max(start, 0) :][: max(count, 0)]
        return Page(items_of(views, chosen, doubtful=name == "doubtful"), len(found))

    @_locked
    def clusters(self, where: Where | None = None, count: int = 8) -> list[Cluster]:
        """The clusters with unlabelled items, the largest first, each with ``count`` of them."""
        views, (numbers, distances) = self._now(), self._collection.membership.T
        is_open = (views.state.codes < 0) & self._collection.matching(where)
        found = []
        for number in range(len(self._collection.centres)):
            if len(own := np.flatnonzero(is_open & (numbers == number))):
                typical = own[np.argsort(distances[own], kind="stable")[:count]]
                found.append(Cluster(number, len(own), items_of(views, typical)))
        return sorted(found, key=lambda cluster: -cluster.size)

    def map(self, where: Where | None = None, count: int = MAP_POINTS) -> list[Point]:
        """A random sample, with like beside like. It takes seconds, and holds up no other call."""
        from texture_core.reports.feature_map import layout

        with self._lock:
            collection, kept = self._collection, self._collection.layouts
            shuffled = collection.shuffled
            chosen = shuffled[collection.matching(where)[shuffled]][:count]
            items = items_of(self._now(), chosen)
        if (key := chosen.tobytes()) not in kept:
            kept[key] = layout(collection.vectors(chosen))
        return [Point(item, *place) for item, place in zip(items, kept[key].tolist(), strict=True)]

    def progress(self) -> Progress:
        """Work out the learning curve. This fits many models, but holds up no other call."""
        with self._lock:
            views, collection, counts = self._now(), self._collection, self.classes()
            state, chosen = views.state, views.training
            known = Known(
                collection.vectors(chosen), state.codes[chosen], views.links, state.is_fair[chosen]
            )
        others = collection.vectors(collection.shuffled[-_WATCHED:])
        return progress(known, others, counts, len(collection))

    @_locked
    def give(self, ids: Sequence[str], name: str, view: str = "offers") -> str:
        """Label the items, and add the class if it is new. ``view`` says where they were found."""
        return self._file.change(lambda: self._changes().give(ids, name, view))

    @_locked
    def clear(self, ids: Sequence[str]) -> str:
        """Leave the items unlabelled, whatever the job's table or folders say."""
        return self._file.change(lambda: self._changes().clear(ids))

    @_locked
    def confirm(self, ids: Sequence[str]) -> str:
        """Say that their labels are right, which takes them out of `audit`."""
        return self._file.change(lambda: self._changes().confirm(ids))

    @_locked
    def add_class(self, name: str) -> str:
        return self._file.change(lambda: self._changes().add_class(name))

    @_locked
    def rename_class(self, old: str, new: str, merge: bool = False) -> str:
        """Rename a class in the job's own labels too. A name that is taken needs ``merge``."""
        return self._file.change(lambda: self._changes().rename_class(old, new, merge))

    @_locked
    def remove_class(self, name: str) -> str:
        """Remove a class that has no labels."""
        return self._file.change(lambda: self._changes().remove_class(name))

    @_locked
    def undo(self, token: str | None = None) -> bool:
        """Take back the change with this token, or else the last. False if there is none."""
        return self._file.undo(token)

    def _changes(self) -> Changes:
        state = self._now().state
        return Changes(self._collection, state, self._drawn, self.job.evaluation.positive)

    def _now(self) -> Views:
        edits = self._file.read()
        if self._views is None or self._views.state.edits is not edits:
            target, labels = Target.of(self.job, self.archive, self.target), self.job.labels
            state = State.of(self._collection, self._listed, edits, target)
            self._views = Views(self._collection, state, labels.group_column if labels else None)
        return self._views
