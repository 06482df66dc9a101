"""The rows of the file that each of the user's actions adds, replaces or removes."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass

from texture_core.errors import UsageError
from texture_core.inputs.labels.edits import RANDOM, Edit, Key, class_name, refuse_twin
from texture_core.inputs.labels.targets import NO, YES
from texture_core.labelling.collection import Collection
from texture_core.labelling.saving import Rows
from texture_core.labelling.state import State

LONGEST_NAME = 200


@dataclass(frozen=True)
class Changes:
    collection: Collection
    state: State
    drawn: Set[str]
    """The ids that have been offered at random."""
    positive: str | None
    """The class that the job's ``evaluation.positive`` names."""

    def give(self, ids: Sequence[str], name: str, view: str) -> Rows:
        name = _checked(name)
        given = {
            key: old._replace(label=name, confirmed=old.confirmed and old.label == name)
            for key, old in self._standing(ids, view).items()
        }
        return {**self.add_class(name), **self._passed(ids), **given}

    def clear(self, ids: Sequence[str]) -> Rows:
        """Remove labels. A blank row stays to hide the job's own label, or to keep remarks."""
        standing = self._standing(ids, "")
        is_listed = self.state.listed.codes[self.collection.rows([k.id for k in standing])] >= 0
        return {
            key: old._replace(label="", confirmed=False) if hides or any(old.others) else None
            for (key, old), hides in zip(standing.items(), is_listed, strict=True)
        }

    def confirm(self, ids: Sequence[str]) -> Rows:
        standing = self._standing(ids, "doubtful").items()
        return {key: old._replace(confirmed=True) for key, old in standing if old.label}

    def add_class(self, name: str) -> Rows:
        name, target = _checked(name), self.state.target
        if name in self.state.classes:
            return {}
        if target.is_finding:
            raise UsageError(f"the finding {target.column} is {YES} or {NO}, not {name!r}")
        refuse_twin(name, self.state.classes)
        return {Key(target.column, name=each): Edit(each) for each in (*self.state.classes, name)}

    def rename_class(self, old: str, new: str, merge: bool) -> Rows:
        state, column, new = self.state, self.state.target.column, _checked(new)
        state.code(old)
        if old in state.target.fixed_classes:
            raise UsageError(f"{old!r} keeps its name: a finding or a borrowed model gives it")
        if new != old and new in state.classes and not merge:
            raise UsageError(f"there is a class {new!r} already")
        refuse_twin(new, [name for name in state.classes if name != old])
        names = (new if name == old else name for name in state.classes)
        changed: dict[Key, Edit | None] = {Key(column, name=name): Edit(name) for name in names}
        changed.setdefault(Key(column, name=old), None)
        for key, edit in state.edits.rows.items():
            if key.target == column and edit.label == old and not key.name:
                changed[key] = None if key.renamed_from == new else edit._replace(label=new)
        # The job goes on using the old name, so `run` needs a row that leads to the new one.
        if (
            new != old
            and old in (*state.listed.names, self.positive)
            and old not in state.new_names
        ):
            changed[Key(column, renamed_from=old)] = Edit(new)
        return changed

    def remove_class(self, name: str) -> Rows:
        if self.state.counts[self.state.code(name)]:
            raise UsageError(f"{name!r} has labels. Clear them, or merge it with another class.")
        # Besides its own row, it may have those of images that are gone.
        column, rows = self.state.target.column, self.state.edits.rows
        return {k: None for k, edit in rows.items() if (k.target, edit.label) == (column, name)}

    def _standing(self, ids: Sequence[str], view: str) -> dict[Key, Edit]:
        """Each image's row as it is, or as it would be written.

        A run may have removed some of the images, and that must not cost the others their labels.
        """
        state, found, standing = self.state, self.collection.find(ids), {}
        if (found < 0).all():
            self.collection.rows(ids)  # which names the first
        found = found[found >= 0]
        names, prints = self.collection.names(found), self.collection.present.fingerprints(found)
        for name, row, seen in zip(names, found.tolist(), prints, strict=True):
            old = state.edited.get(row) or Edit(state.label(row), _not_random(view))
            chosen = RANDOM if name in self.drawn else old.chosen
            standing[Key(state.target.column, name)] = old._replace(chosen=chosen, fingerprint=seen)
        return standing

    def _passed(self, ids: Sequence[str]) -> Rows:
        """Mark as random the picked items that chance drew before these.

        Draws that passed them over would leave out the hard images, and flatter the accuracy.
        """
        state, collection = self.state, self.collection
        drawn = collection.find([name for name in ids if name in self.drawn])
        passed = collection.shuffled[: collection.turns[drawn[drawn >= 0]].max(initial=0)]
        passed = passed[(state.codes[passed] >= 0) & ~state.is_fair[passed]]
        return {
            Key(state.target.column, name): state.edited[row]._replace(chosen=RANDOM)
            for name, row in zip(collection.names(passed), passed.tolist(), strict=True)
        }


def _not_random(view: str) -> str:
    """Only a draw makes an image random, whatever a request calls its view."""
    return "" if RANDOM in view.lower() else view.lower()


def _checked(name: str) -> str:
    name = class_name(name)
    if not name or len(name) > LONGEST_NAME or not name.isprintable():
        raise UsageError(f"a class needs a name of 1 to {LONGEST_NAME} characters, on one line")
    return name
