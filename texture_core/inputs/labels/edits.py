"""The CSV in which the labelling page keeps its changes to a job's labels."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import xxhash

from texture_core.errors import UsageError
from texture_core.inputs.labels.fingerprints import Fingerprint, Present, Rows
from texture_core.inputs.labels.label_file import blaming_labels
from texture_core.texts import plain

RANDOM = "random"
"""Marks an image that the page chose at random. Only such images give a fair accuracy."""

_COLUMNS = ("id", "label", "chosen", "confirmed", "renamed_from", "target", "fingerprint", "order")
_WORDS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet would run, trim, or turn into a number, a date or a truth value.
_FRAGILE = re.compile(
    rf"[\s=+\-@'#].*|.*\s|true|false|(?=.*\d)([\W\d]|({_WORDS})[a-z]*+|[ap]m?|[etz])+",
    re.IGNORECASE | re.DOTALL,
)
_WHOLE_NUMBER = re.compile(r"0|[1-9]\d{0,10}")
_GONE = " (gone)"
_NO = ("", "no", "n", "false", "0")


class Key(NamedTuple):
    """What a row is about: an image (``id``), a renaming (``renamed_from``) or else a class."""

    target: str
    id: str = ""
    renamed_from: str = ""
    name: str = ""


class Edit(NamedTuple):
    label: str
    """A blank label takes away the one that the job gives the image."""
    chosen: str = ""
    """``RANDOM``, or the view in which the image was found."""
    confirmed: bool = False
    fingerprint: Fingerprint | None = None
    others: tuple[str, ...] = ()
    """The cells of columns that the user has added."""


@dataclass(frozen=True)
class Edits:
    rows: dict[Key, Edit] = field(default_factory=dict)
    other_columns: tuple[str, ...] = ()
    location: str = ""

    @property
    def name(self) -> str:
        return Path(self.location).name

    @cached_property
    def digest(self) -> str:
        """A hash of what the rows say about labels, which does not depend on their order."""
        said = sorted(repr((key, edit[:4])) for key, edit in self.rows.items() if not key.name)
        return xxhash.xxh3_64_hexdigest("".join(said).encode())

    @property
    def targets(self) -> list[str]:
        """The targets that have at least one row about an image."""
        return sorted({key.target for key in self.rows if key.id})

    def images(self, target: str) -> dict[str, Edit]:
        return {key.id: edit for key, edit in self.rows.items() if key.id and key.target == target}

    def renamed(self, target: str) -> dict[str, str]:
        """The new name of each of the job's labels that has been renamed."""
        own = (row for row in self.rows.items() if row[0].target == target)
        return {key.renamed_from: edit.label for key, edit in own if key.renamed_from}

    def classes(self, target: str) -> list[str]:
        """The classes that have a row of their own, in the order of the page's number keys."""
        return [key.name for key in self.rows if key.name and key.target == target]

    def find(self, target: str, present: Present) -> Rows:
        """Where each of a target's ``images`` is now, or -1."""
        images = self.images(target)
        return present.follow(list(images), [edit.fingerprint for edit in images.values()])

    def concerned(self, present: Present) -> list[int]:
        """The rows among which ``find`` looks, where ``present`` is only a part of the items."""
        seen = (edit.fingerprint.content for edit in self.rows.values() if edit.fingerprint)
        named = present.rows([key.id for key in self.rows if key.id])
        found = (self.find(target, present) for target in self.targets)
        return [row for row in chain(named, *found, *present.holders(seen).values()) if row >= 0]

    def followed(self, present: Present) -> Edits:
        """The same rows, under the ids and fingerprints that their images have now.

        The row of an image that is gone stays, in case it comes back. If its id has passed to
        another image, it gets one that names none.
        """
        keys: dict[Key, Key] = {}
        rows = dict(self.rows)
        for target in self.targets:
            images, found = self.images(target), self.find(target, present)
            ids, seen = list(images), [edit.fingerprint for edit in images.values()]
            changed = [
                k
                for k, (one, row) in enumerate(zip(seen, found, strict=True))
                if one and row >= 0 and one.content != present.contents[row]
            ]
            for k, one in zip(changed, present.fingerprints(found[changed]), strict=True):
                rows[Key(target, ids[k])] = images[ids[k]]._replace(fingerprint=one)
            now = iter(present.ids.take(found[found >= 0]).to_pylist())
            for old, row, named in zip(ids, found, present.rows(ids), strict=True):
                key = Key(target, next(now) if row >= 0 else old)
                while row < 0 <= named and (key in self.rows or key in keys.values()):
                    key = Key(target, key.id + _GONE)
                keys[Key(target, old)] = key
        return replace(self, rows={keys.get(key, key): edit for key, edit in rows.items()})

    def to_bytes(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow([*_COLUMNS, *self.other_columns])
        in_order = sorted(self.rows.items(), key=lambda row: bool(row[0].id))
        for order, (key, edit) in enumerate(in_order, 1):
            own = key.id, edit.label, edit.chosen, "yes" * edit.confirmed, key.renamed_from
            others = edit.others or ("",) * len(self.other_columns)
            cells = map(_as_text, (*own, key.target, str(edit.fingerprint or "")))
            writer.writerow([*cells, order, *others])
        content = text.getvalue()
        return content.encode("ascii" if content.isascii() else "utf-8-sig")  # Excel needs the mark

    @classmethod
    def from_bytes(cls, content: bytes, location: str, sole: str = "") -> Edits:
        """Parse the file, even after a spreadsheet has saved it with rows or columns reordered.

        Rows that name no target belong to the target ``sole``.
        """
        with blaming_labels(location):
            lines = _lines(content)
            _, header = next(lines)
            names = [next((c for c in _COLUMNS if plain(c) == plain(h)), None) for h in header]
            places = [names.index(name) if name in names else -1 for name in _COLUMNS]
            others = [k for k in range(len(header)) if k not in places]
            found: dict[Key, Edit] = {}
            orders: dict[Key, float] = {}
            for number, cells in lines:
                if any(cells[len(header) :]):
                    raise UsageError(f"row {number} has more cells than the header")
                if any("\n" in cell for cell in cells[places[1] :][:1]):
                    raise UsageError(f"the label in row {number} has a quote that is not closed")
                cells += [""] * (len(header) + 1 - len(cells))
                image, label, chosen, confirmed, old, target, seen, order = (
                    _bare(cells[k]) for k in places
                )
                label, own = class_name(label), tuple(cells[k] for k in others)
                target, old = target or sole, class_name(old)
                key = Key(target, image) if image else Key(target, "", old, "" if old else label)
                is_confirmed = confirmed.lower() not in _NO
                edit = Edit(label, chosen.lower(), is_confirmed, Fingerprint.parse(seen), own)
                orders.setdefault(key, int(order) if order.isdecimal() else math.inf)
                if (image or label) and found.setdefault(key, edit).label != label:
                    raise UsageError(
                        f"row {number} gives {image or old!r} the label {label!r}, and an earlier "
                        f"one gives it {found[key].label!r}; delete one of them"
                    )
        rows = {key: found[key] for key in sorted(found, key=orders.__getitem__)}
        return cls(rows, tuple(header[k] for k in others), location)


def content_of(path: str | None) -> bytes | None:
    """The file's bytes, or None if the job has no such file."""
    try:
        return Path(path).read_bytes() if path else None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError(f"cannot read the labels in {path}: {error.strerror}") from None


def read_edits(path: str | None, sole: str) -> Edits | None:
    content = content_of(path)
    return None if content is None else Edits.from_bytes(content, str(path), sole)


def class_name(text: str) -> str:
    """Trim a name and compose its accents, as is done for the labels of a table."""
    return normalize("NFC", text.strip())


def refuse_twin(name: str, classes: Iterable[str], remedy: str = "") -> None:
    """Refuse a class name that differs from an existing one only in case."""
    for other in classes:
        if other != name and other.casefold() == name.casefold():
            raise UsageError(
                f"the classes {other!r} and {name!r} would differ only in case{remedy}"
            )


def _as_text(cell: str) -> str:
    """Add an apostrophe where a spreadsheet would otherwise change the cell.

    >>> [_as_text(cell) for cell in ("a/001.png", "7", "007", "=A1", "MARCH1")]
    ['a/001.png', '7', "'007", "'=A1", "'MARCH1"]
    """
    return f"'{cell}" if _FRAGILE.fullmatch(cell) and not _WHOLE_NUMBER.fullmatch(cell) else cell


def _bare(cell: str) -> str:
    """Undo ``_as_text``."""
    return cell[1:] if cell.startswith("'") else cell.strip()


def _lines(content: bytes) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows below it, each with its number."""
    from texture_core.inputs.labels.reading import as_utf8, parsing

    text = as_utf8(content).decode("utf-8-sig")
    for separator in ",;\t|":
        file = io.StringIO(text, newline="")
        lines = enumerate(csv.reader(file, delimiter=separator, skipinitialspace=True), 1)
        with parsing("CSV"):
            for number, cells in lines:
                if {*_COLUMNS[:3]} <= {*map(plain, cells)}:
                    return iter([(number, cells), *lines])
    raise UsageError(
        "this name is kept for the labelling page's file, which has the columns id, label and "
        "chosen. Restore its header, or move the file away"
    )
