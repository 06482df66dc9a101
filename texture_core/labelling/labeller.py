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
from texture_core.archive.search import SearchIndex
from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edit, Key, class_name, refuse_twin
from texture_core.inputs.labels.targets import NO, YES
from texture_core.job.loading import load_job
from texture_core.labelling import offers
from texture_core.labelling.collection import Collection, Where
from texture_core.labelling.progress import Known, Progress, progress
from texture_core.labelling.saving import Change, EditsFile, Rows
from texture_core.labelling.state import Listed, State, stored_labels
from texture_core.labelling.views import Views
from texture_core.learning.arrays import Floats, Integers, squared_distances
from texture_core.settings import unknown
from texture_core.store import snapshots
from texture_core.store.tables.results import chosen_target

View = Literal[
    "all", "cluster", "predicted", "labelled", "unsure", "unfamiliar", "doubtful", "similar"
]

BATCH = 12
MAP_POINTS = 1000
LONGEST_NAME = 200
_WATCHED = 2000
"""Items on which `progress` watches the predictions change."""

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
        self._file = EditsFile(self.path, self.job.sole_target, self.job.shared)
        self._drawn: set[str] = set()
        self._skipped: set[str] = set()
        self._open()

    def _open(self) -> None:
        archive = Archive(self.job.store)
        models, fields = archive.snapshot.models, stored_labels(archive).column_names
        named = (name.partition(":")[2] for name in fields if ":" in name)
        targets = list(dict.fromkeys([*models, *named])) or [""]
        classed = [name for name in targets if not (name in models and models[name].continuous)]
        if (
            target := chosen_target(self._wanted or next(iter(classed), None), targets)
        ) not in classed:
            others = f" Choose another with --target: {', '.join(classed)}." * bool(classed)
            raise UsageError(
                f"{target or 'the target'} is a number, and the labelling page gives only classes. "
                f"Numbers go in the job's table of labels.{others}"
            )
        if target in models and target != archive.target:
            archive = Archive(self.job.store, target)
        SearchIndex(archive)  # which refuses an unfinished store, while the old one is still open
        self._views: Views | None = None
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

    @_alone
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
        return Page(self._items(np.array(list(reasons), np.intp), list(reasons.values())), left)

    @_alone
    def skip(self, ids: Sequence[str]) -> None:
        """Leave these out of the offers for as long as there are others."""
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
        numbers, distances = self._collection.membership.T
        is_open = (self._now().state.codes < 0) & self._collection.matching(where)
        found = []
        for number in range(len(self._collection.centres)):
            if len(own := np.flatnonzero(is_open & (numbers == number))):
                typical = own[np.argsort(distances[own], kind="stable")[:count]]
                found.append(Cluster(number, len(own), self._items(typical)))
        return sorted(found, key=lambda cluster: -cluster.size)

    def map(self, where: Where | None = None, count: int = MAP_POINTS) -> list[Point]:
        """A random sample, with like beside like. It takes seconds, and holds up no other call."""
        from texture_core.reports.feature_map import layout

        with self._lock:
            collection, kept = self._collection, self._collection.layouts
            shuffled = collection.shuffled
            chosen = shuffled[collection.matching(where)[shuffled]][:count]
            items = self._items(chosen)
        if (key := chosen.tobytes()) not in kept:
            kept[key] = layout(collection.vectors(chosen))
        return [Point(item, *place) for item, place in zip(items, kept[key].tolist(), strict=True)]

    @_alone
    def progress(self) -> Progress:
        views = self._now()
        state, chosen, collection = views.state, views.training, self._collection
        known = Known(
            collection.vectors(chosen), state.codes[chosen], views.links, state.is_fair[chosen]
        )
        others = collection.vectors(collection.shuffled[-_WATCHED:])
        return progress(known, others, self.classes(), len(self))

    @_alone
    def give(self, ids: Sequence[str], name: str, view: str = "offers") -> Change:
        """Label the items, and add the class if it is new. ``view`` says where they were found."""
        name = _checked(name)

        def edit(old: Edit) -> Edit:
            return old._replace(label=name, confirmed=old.confirmed and old.label == name)

        def decide() -> Rows:
            return {
                **self._class_rows(name),
                **self._passed(ids),
                **self._image_rows(ids, view, edit),
            }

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
            if old in self._fixed_classes:
                raise UsageError(f"{old!r} keeps its name: a finding or a borrowed model gives it")
            if new != old and new in state.classes and not merge:
                raise UsageError(f"there is a class {new!r} already")
            refuse_twin(new, [name for name in state.classes if name != old])
            names = (new if name == old else name for name in state.classes)
            changed: dict[Key, Edit | None] = {Key(target, name=name): Edit(name) for name in names}
            changed.setdefault(Key(target, name=old), None)
            for key, edit in state.edits.rows.items():
                if key.target == target and edit.label == old and not key.name:
                    changed[key] = None if key.renamed_from == new else edit._replace(label=new)
            if new != old and old in self._listed.names and old not in state.edits.renamed(target):
                changed[Key(target, renamed_from=old)] = Edit(new)
            return changed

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
        return self.target or self.job.sole_target

    @property
    def _is_finding(self) -> bool:
        labels = self.job.labels
        return bool(labels and labels.separator and self.target not in labels.label_column)

    @property
    def _fixed_classes(self) -> list[str]:
        model = self.archive.snapshot.models.get(self.target)
        if model and model.copied_from:
            return model.classes
        return [YES, NO] if self._is_finding else []

    def _now(self) -> Views:
        edits = self._file.read()
        if self._views is None or self._views.state.edits is not edits:
            known, labels = self._fixed_classes, self.job.labels
            state = State.of(self._collection, self._listed, edits, self._column, known)
            self._views = Views(self._collection, state, labels.group_column if labels else None)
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
        if self._is_finding:
            raise UsageError(f"the finding {self.target} is {YES} or {NO}, not {name!r}")
        refuse_twin(name, classes)
        return {Key(self._column, name=each): Edit(each) for each in (*classes, name)}

    def _image_rows(
        self, ids: Sequence[str], view: str, edit: Callable[[Edit], Edit]
    ) -> dict[Key, Edit]:
        state, changed = self._now().state, {}
        for name, row in zip(ids, self._rows(ids).tolist(), strict=True):
            old = state.edited.get(row) or Edit(state.label(row), view.lower().replace(RANDOM, ""))
            new = edit(old._replace(chosen=RANDOM) if name in self._drawn else old)
            changed[Key(self._column, name)] = new
        return changed

    def _passed(self, ids: Sequence[str]) -> Rows:
        """Mark as random the picked items that chance drew before these.

        Draws that passed them over would leave out the hard images, and flatter the accuracy.
        """
        state, shuffled = self._now().state, self._collection.shuffled
        if not (drawn := [name for name in ids if name in self._drawn]):
            return {}
        passed = shuffled[: np.flatnonzero(np.isin(shuffled, self._rows(drawn)))[-1]]
        passed = passed[(state.codes[passed] >= 0) & ~state.is_fair[passed]]
        pairs = zip(self._collection.names(passed), passed.tolist(), strict=True)
        return {
            Key(self._column, name): state.edited[row]._replace(chosen=RANDOM)
            for name, row in pairs
        }

    def _items(
        self, chosen: Integers, reasons: list[str] | None = None, doubtful: bool = False
    ) -> list[Item]:
        if not len(chosen):
            return []
        views, items = self._now(), []
        state, predicted = views.state, views.predicted(chosen).tolist()
        for k, (name, row) in enumerate(
            zip(self._collection.names(chosen), chosen.tolist(), strict=True)
        ):
            code, chance = predicted[k]
            guess, confidence = (state.classes[int(code)], chance) if code >= 0 else ("", None)
            if doubtful:
                guess, confidence = views.doubts[row][0], None
            label, confirmed = state.label(row), bool(state.is_confirmed[row])
            items.append(
                Item(name, label, confirmed, guess, confidence, reasons[k] if reasons else "")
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
                numbers, distances = self._collection.membership.T
                found = np.where(numbers == int(of), distances, np.nan)
            case "predicted":
                predicted, confidence = views.predicted().T
                found = np.where(predicted == self._code(of), -confidence, np.nan)
            case "unsure":
                found = views.least_sure()
            case "unfamiliar":
                found = -views.unfamiliarity()
            case _:
                raise UsageError(unknown("view", name, get_args(View)))
        return np.where(codes < 0, found, np.nan)


def _checked(name: str) -> str:
    name = class_name(name)
    if not name or len(name) > LONGEST_NAME or not name.isprintable():
        raise UsageError(f"a class needs a name of 1 to {LONGEST_NAME} characters, on one line")
    return name
