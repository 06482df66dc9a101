"""Everything that the labelling page can ask and do, without the browser."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from threading import RLock
from typing import Concatenate, Literal, ParamSpec, TypeVar, get_args

import numpy as np

from texture_core.archive.archive import Archive
from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edit, Key, class_name
from texture_core.job.loading import load_job
from texture_core.labelling import offers
from texture_core.labelling.collection import Collection, Where
from texture_core.labelling.progress import Progress, progress
from texture_core.labelling.saving import Change, EditsFile, Rows
from texture_core.labelling.state import Listed, State
from texture_core.labelling.views import Views
from texture_core.learning.arrays import Floats, Integers, squared_distances
from texture_core.settings import unknown
from texture_core.store import snapshots
from texture_core.store.tables.results import chosen_target

View = Literal[
    "all", "cluster", "predicted", "labelled", "unsure", "unfamiliar", "doubtful", "similar"
]

BATCH = 20
CLUSTERS = 24
MAP_POINTS = 1000
LONGEST_NAME = 200

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Item:
    id: str
    label: str
    """Blank for none, like ``prediction``."""
    confirmed: bool
    prediction: str
    """In the view of doubtful labels, the class that the image looks like."""
    confidence: float | None
    reason: str = ""
    """Why it is offered: ``random``, ``typical``, ``unsure`` or ``unfamiliar``."""


@dataclass(frozen=True)
class Page:
    items: list[Item]
    total: int
    """In the whole view. For offers, the unlabelled items that are left."""


@dataclass(frozen=True)
class Cluster:
    number: int
    size: int
    """Its unlabelled items."""
    items: list[Item]
    """The most typical of those."""


@dataclass(frozen=True)
class Point:
    item: Item
    x: float
    y: float
    """Both from 0 to 1."""


def _alone(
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
    when its call returns. What the user can put right is a ``TextureError``.

    ``where`` keeps to the items with some metadata, as in ``{"well": ["A01", "A02"]}``.
    """

    def __init__(self, job: str | os.PathLike[str], target: str | None = None) -> None:
        self.job, self._wanted, self._lock = load_job(job), target, RLock()
        assert self.job.edits_file
        self.path = self.job.edits_file
        """Of the CSV."""
        self._file = EditsFile(self.path, self.job.shared)
        self._drawn: set[str] = set()
        self._skipped: set[str] = set()
        self._open()

    def _open(self) -> None:
        archive = Archive(self.job.store, self._wanted)
        self.targets = archive.targets
        self.target = chosen_target(self._wanted, self.targets)
        """Blank where there is only one."""
        if archive.model and archive.model.continuous:
            raise UsageError("the target is a number, and the page gives classes.")
        self.archive = archive
        """The snapshot that is shown, for pictures. ``refresh`` replaces it."""
        self._collection = Collection(archive, self.job.model.seed)
        self._listed = Listed.of(self._collection, self.target)
        self._views: Views | None = None
        for name in ("_centres", "_membership", "_places"):
            vars(self).pop(name, None)
        self._now()

    def __len__(self) -> int:
        return len(self._collection)

    def is_stale(self) -> bool:
        """Whether a run has published since the store was opened."""
        return snapshots.latest_number(self.archive.files) > self.archive.snapshot.number

    @_alone
    def refresh(self) -> None:
        """Show the newest snapshot. Changes can still be undone."""
        self._open()

    @_alone
    def classes(self) -> dict[str, int]:
        """The number of labels of each. The order is kept, so it can number the keys."""
        state = self._now().state
        return dict(zip(state.classes, state.counts.tolist(), strict=True))

    @_alone
    def metadata(self, limit: int = 500) -> dict[str, list[str]]:
        """Each name with its first values, in sorted order."""
        found = self._collection.metadata.items()
        return {name: values.sort()[:limit].to_pylist() for name, (_, values) in found}

    @_alone
    def items(self, ids: Sequence[str]) -> list[Item]:
        return self._items(self._rows(ids))

    @_alone
    def offers(self, count: int = BATCH, where: Where | None = None) -> Page:
        """The unlabelled items to label next. They stay the same until something changes."""
        views, collection = self._now(), self._collection
        is_open = (views.state.codes < 0) & collection.matching(where)
        left = int(is_open.sum())
        skipped = collection.find(list(self._skipped))
        is_open[skipped[skipped >= 0]] = False
        waiting = collection.shuffled[is_open[collection.shuffled]]
        drawn = waiting[: 0 if where else round(count * offers.RANDOM_SHARE)]
        self._drawn.update(collection.names(drawn))
        reasons = dict.fromkeys(drawn.tolist(), RANDOM)
        if len(pool := waiting[len(drawn) :][: offers.POOL]):
            known = collection.vectors(np.append(views.training, drawn))
            found = offers.choose(collection.vectors(pool), known, views.model, count - len(drawn))
            reasons |= {int(pool[k]): reason for k, reason in found}
        return Page(self._items(np.array(list(reasons), np.intp), list(reasons.values())), left)

    @_alone
    def skip(self, ids: Sequence[str]) -> None:
        """Leave these out of the offers until the page is started again."""
        self._skipped.update(ids)

    @_alone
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
        rank = self._rank(name, of)
        found = np.flatnonzero(~np.isnan(rank) & self._collection.matching(where))
        chosen = found[np.argsort(rank[found], kind="stable")][max(start, 0) :][: max(count, 0)]
        return Page(self._items(chosen, doubtful=name == "doubtful"), len(found))

    @_alone
    def clusters(self, where: Where | None = None, count: int = 8) -> list[Cluster]:
        """Those that have unlabelled items, the largest first, with ``count`` of each."""
        numbers, distances = self._membership.T
        is_open = (self._now().state.codes < 0) & self._collection.matching(where)
        found = []
        for number in range(len(self._centres)):
            if len(own := np.flatnonzero(is_open & (numbers == number))):
                typical = own[np.argsort(distances[own], kind="stable")[:count]]
                found.append(Cluster(number, len(own), self._items(typical)))
        return sorted(found, key=lambda cluster: -cluster.size)

    def map(self, where: Where | None = None, count: int = MAP_POINTS) -> list[Point]:
        """A random sample, with like beside like. It takes seconds, and holds up no other call."""
        from texture_core.reports.feature_map import layout

        with self._lock:
            collection, kept = self._collection, self._places
            shuffled = collection.shuffled
            chosen = shuffled[collection.matching(where)[shuffled]][:count]
            items = self._items(chosen)
        if (key := chosen.tobytes()) not in kept:
            kept[key] = layout(collection.vectors(chosen))
        return [Point(item, *place) for item, place in zip(items, kept[key].tolist(), strict=True)]

    @_alone
    def progress(self) -> Progress:
        views = self._now()
        state, chosen = views.state, views.training
        known = self._collection.vectors(chosen), state.codes[chosen], views.links
        return progress(*known, state.is_fair[chosen], int(state.counts.sum()), len(self))

    @_alone
    def give(self, ids: Sequence[str], name: str, view: str = "offers") -> Change:
        """Label the items, and add the class if it is new. ``view`` says where they were found."""
        name = _checked(name)

        def edit(old: Edit) -> Edit:
            return old._replace(label=name, confirmed=old.confirmed and old.label == name)

        def decide() -> Rows:
            return {**self._class_rows(name), **self._image_rows(ids, view, edit)}

        return self._file.change(f"Labelled {len(ids):,} as {name}", decide)

    @_alone
    def clear(self, ids: Sequence[str]) -> Change:
        """Leave the items unlabelled, whatever the job's table or folders say."""

        def decide() -> Rows:
            cleared = self._image_rows(ids, "", lambda old: old._replace(label="", confirmed=False))
            is_listed = self._listed.codes[self._rows([key.id for key in cleared])] >= 0
            pairs = zip(cleared.items(), is_listed, strict=True)
            return {key: edit if kept or any(edit.others) else None for (key, edit), kept in pairs}

        return self._file.change(f"Cleared {len(ids):,}", decide)

    @_alone
    def confirm(self, ids: Sequence[str]) -> Change:
        """Say that their labels are right, which takes them out of `audit`."""

        def decide() -> Rows:
            found = self._image_rows(ids, "doubtful", lambda old: old._replace(confirmed=True))
            return {key: edit for key, edit in found.items() if edit.label}

        return self._file.change(f"Confirmed {len(ids):,}", decide)

    @_alone
    def add_class(self, name: str) -> Change:
        name = _checked(name)
        return self._file.change(f"Added {name}", lambda: self._class_rows(name))

    @_alone
    def rename_class(self, old: str, new: str, merge: bool = False) -> Change:
        """The job's own labels are renamed too. Taking another class's name needs ``merge``."""
        new = _checked(new)

        def decide() -> Rows:
            state, target = self._now().state, self._column
            self._code(old)
            if new != old and new in state.classes and not merge:
                raise UsageError(f"there is a class {new!r} already")
            _refuse_twin(new, [name for name in state.classes if name != old])
            names = (new if name == old else name for name in state.classes)
            rows: dict[Key, Edit | None] = {Key(target, name=name): Edit(name) for name in names}
            rows.setdefault(Key(target, name=old), None)
            for key, edit in state.edits.rows.items():
                if key.target == target and edit.label == old and not key.name:
                    rows[key] = None if key.renamed_from == new else edit._replace(label=new)
            if new != old and old in self._listed.names and old not in state.edits.renamed(target):
                rows[Key(target, renamed_from=old)] = Edit(new)
            return rows

        return self._file.change(f"Renamed {old} to {new}", decide)

    @_alone
    def remove_class(self, name: str) -> Change:
        """Only a class with no labels can go."""

        def decide() -> Rows:
            if self._now().state.counts[self._code(name)]:
                raise UsageError(
                    f"{name!r} has labels. Clear them, or merge it with another class."
                )
            return {Key(self._column, name=name): None}

        return self._file.change(f"Removed {name}", decide)

    @_alone
    def undo(self, token: str | None = None) -> Change | None:
        """Take back the change with this token, or else the last. None if there is none."""
        return self._file.undo(token)

    @property
    def _column(self) -> str:
        """What the file calls the target."""
        return self.target

    def _now(self) -> Views:
        edits = self._file.read()
        if self._views is None or self._views.state.edits is not edits:
            model, labels = self.archive.model, self.job.labels
            known = model.classes if model and self.job.model.origin else []
            state = State.of(self._collection, self._listed, edits, self._column, known)
            self._views = Views(
                self._collection, state, self.target, labels and labels.group_column
            )
        return self._views

    def _rows(self, ids: Sequence[str]) -> Integers:
        found = self._collection.find(ids)
        if (found < 0).any():
            raise UsageError(f"the store has no image {ids[int(found.argmin())]!r}")
        return found

    def _code(self, name: str) -> int:
        if name not in (classes := self._now().state.classes):
            raise UsageError(unknown("class", name, classes))
        return classes.index(name)

    def _class_rows(self, name: str) -> Rows:
        classes = self._now().state.classes
        if name in classes:
            return {}
        _refuse_twin(name, classes)
        return {Key(self._column, name=each): Edit(each) for each in (*classes, name)}

    def _image_rows(
        self, ids: Sequence[str], view: str, edit: Callable[[Edit], Edit]
    ) -> dict[Key, Edit]:
        state, rows = self._now().state, {}
        for name, row in zip(ids, self._rows(ids).tolist(), strict=True):
            chosen = RANDOM if name in self._drawn else "offers" if view == RANDOM else view
            rows[Key(self._column, name)] = edit(
                state.edited.get(row) or Edit(state.label(row), chosen)
            )
        return rows

    def _items(
        self, chosen: Integers, reasons: list[str] | None = None, doubtful: bool = False
    ) -> list[Item]:
        views, items = self._now(), []
        state, predicted = views.state, views.predicted(chosen).tolist()
        for k, (name, row) in enumerate(
            zip(self._collection.names(chosen), chosen.tolist(), strict=True)
        ):
            code, confidence = predicted[k]
            guess = (state.classes[int(code)], confidence) if code >= 0 else ("", None)
            guess = (views.doubts[row][0], None) if doubtful else guess
            reason = reasons[k] if reasons else ""
            items.append(
                Item(name, state.label(row), bool(state.is_confirmed[row]), *guess, reason)
            )
        return items

    def _rank(self, name: View, of: str) -> Floats:
        """Lower comes first, and NaN is not in the view."""
        views, collection = self._now(), self._collection
        codes, rank = views.state.codes, np.arange(len(self), dtype=np.float64)
        match name:
            case "all":
                return rank
            case "labelled":
                rank[list(views.state.edited)] = -1 - np.arange(len(views.state.edited))
                return np.where(codes == self._code(of) if of else codes >= 0, rank, np.nan)
            case "doubtful":
                rank[:] = np.nan
                rank[list(views.doubts)] = [chance for _, chance in views.doubts.values()]
                return rank
            case "similar":
                query = collection.vectors(own := self._rows([of]))
                distances = collection.apply(lambda v: squared_distances(v, query)[:, 0])
                distances[own] = -1
                return distances
            case "cluster":
                if not str(of).isdecimal():
                    raise UsageError(f"{of!r} is not the number of a cluster")
                numbers, distances = self._membership.T
                found = np.where(numbers == int(of), distances, np.nan)
            case "predicted":
                predicted, confidence = views.predicted().T
                found = np.where(predicted == self._code(of), -confidence, np.nan)
            case "unsure":
                found = views.least_sure()
            case "unfamiliar":
                found = -views.unfamiliarity(self._centres)
            case _:
                raise UsageError(unknown("view", name, get_args(View)))
        return np.where(codes < 0, found, np.nan)

    @cached_property
    def _centres(self) -> Floats:
        sample = self._collection.vectors(self._collection.shuffled[: offers.POOL])
        return offers.cluster_centres(sample, int(np.clip(len(sample) // 8, 1, CLUSTERS)))

    @cached_property
    def _membership(self) -> Floats:
        """Each item's cluster, and how far it is from the centre."""

        def nearest(vectors: Floats) -> Floats:
            distances = squared_distances(vectors, self._centres)
            return np.column_stack([distances.argmin(axis=1), distances.min(axis=1)])

        return self._collection.apply(nearest)

    @cached_property
    def _places(self) -> dict[bytes, Floats]:
        return {}


def _checked(name: str) -> str:
    name = class_name(name)
    if not name or len(name) > LONGEST_NAME or not name.isprintable():
        raise UsageError(f"a class needs a name of 1 to {LONGEST_NAME} characters, on one line")
    return name


def _refuse_twin(name: str, classes: list[str]) -> None:
    for other in classes:
        if other != name and other.casefold() == name.casefold():
            raise UsageError(f"there is a class {other!r} already, which differs only in case")
