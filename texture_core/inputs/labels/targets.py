"""What a column of labels asks a model to learn: classes, a number, or several findings."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.errors import UsageError, prefixed
from texture_core.inputs.labels import values
from texture_core.inputs.labels.numbers import as_numbers, look_continuous
from texture_core.inputs.options import LabelColumns
from texture_core.settings import unknown
from texture_core.texts import Positions, Texts, encode, one_array, tidy

YES, NO = "yes", "no"
_NO_FINDING = re.compile(r"(?i)no[ _-]?findings?|none|nothing|normal|negative|healthy|")


class Kind(Enum):
    CLASSES = auto()
    NUMBER = auto()
    FINDING = auto()


@dataclass(frozen=True)
class Cells:
    """A text for each item, as its position among the distinct texts, or -1 for none."""

    codes: Positions
    distinct: Texts
    counts: NDArray[np.intp]
    """How many rows or files give each text. A file counts once, however many tiles it has."""
    heading: str = ""
    is_typed: bool = False
    """Whether people typed it, so that it may spell one class in two ways, or list several."""

    @classmethod
    def of(cls, texts: Texts, files: Texts, heading: str = "") -> Cells:
        codes, distinct = encode(tidy(one_array(texts)))
        pairs = np.unique(encode(files)[0].astype(np.int64) * len(distinct) + codes)
        return cls(codes, distinct, np.bincount(pairs % max(len(distinct), 1)), heading)

    @property
    def in_use(self) -> list[str]:
        """The distinct texts, with a blank for any that no row about an image has."""
        return list(compute.if_else(self.counts > 0, self.distinct, "").to_pylist())


class Target(NamedTuple):
    kind: Kind
    codes: Positions
    labels: list[str]
    """The label that each code stands for."""


def read_targets(columns: Mapping[str, Cells], settings: LabelColumns) -> dict[str, Target]:
    """The targets of these label columns. A single column of classes or numbers has no name."""
    targets: dict[str, Target] = {}
    known: set[str] = set()
    for column, cells in columns.items():
        name = column if len(columns) > 1 else ""
        with prefixed(name, UsageError):
            if _is_continuous(column, settings):
                targets[name] = Target(Kind.NUMBER, cells.codes, as_numbers(cells.in_use))
            elif settings.separator and (not name or _lists_findings(cells, settings.separator)):
                for finding, labels in _findings(cells, settings):
                    is_taken = name and (finding in columns or finding in targets)
                    own = f"{name}_{finding}" if is_taken else finding
                    targets[own] = Target(Kind.FINDING, cells.codes, labels)
                listed = (text.split(settings.separator) for text in cells.distinct.to_pylist())
                known.update(values.bare(part) for parts in listed for part in parts)
            else:
                targets[name] = Target(Kind.CLASSES, cells.codes, _classes(column, cells, settings))
                known.update(filter(None, cells.distinct.to_pylist()))
    if settings.classes and all(any(cells.in_use) for cells in columns.values()):
        for wanted in sorted(set(settings.classes) - known):
            raise UsageError(f"labels.classes: {unknown('label', wanted, sorted(known)[:30])}")
    return targets


def _is_continuous(column: str, settings: LabelColumns) -> bool:
    if not isinstance(settings.continuous, tuple):
        return bool(settings.continuous)
    return column in settings.continuous if column else bool(settings.continuous)


def _lists_findings(cells: Cells, separator: str) -> bool:
    """Whether the separator is meant for this column, which is one of several."""
    marks = rf"(?i)\Q{separator}\E|^no[ _-]?findings?$"
    return bool(compute.match_substring_regex(cells.distinct, marks).true_count)


def _classes(column: str, cells: Cells, settings: LabelColumns) -> list[str]:
    labels = cells.in_use
    used = one_array([label for label in labels if label])
    if not set(settings.classes).isdisjoint(cells.distinct.to_pylist()):
        labels = [label if label in settings.classes else "" for label in labels]
    elif settings.continuous not in (False, ()):
        _refuse_measurements(column, cells, settings)
    if cells.is_typed:
        values.refuse_two_spellings("label", used)
        if settings.separator is None:
            values.refuse_combinations(labels, cells.distinct.to_pylist())
    return labels


def _refuse_measurements(column: str, cells: Cells, settings: LabelColumns) -> None:
    """Refuse classes that look like measurements.

    If the job already lists some targets as numbers, only an obvious omission is refused.
    """
    labels = cells.in_use
    listed = settings.continuous if isinstance(settings.continuous, tuple) else ()
    if not look_continuous(labels, cells.counts.tolist(), cells.heading, beyond_doubt=bool(listed)):
        return
    used = [label for label in labels if label]
    is_only = len(settings.label_column) <= 1
    as_number = json.dumps(is_only or [*listed, column], ensure_ascii=False)
    as_classes = "list them in labels.classes" if listed else "labels.continuous = false"
    raise UsageError(
        f"the labels look like measurements, not classes: they are {len(used):,} different "
        f"numbers, such as {', '.join(map(repr, used[:3]))}. Set labels.continuous = {as_number} "
        f"to predict a number, or {as_classes} to make each a class"
    )


def _findings(cells: Cells, settings: LabelColumns) -> Iterator[tuple[str, list[str]]]:
    """Yield each finding, with yes or no for each distinct cell. A blank cell stays blank."""
    texts = cells.in_use
    lists = [{values.bare(part) for part in text.split(settings.separator)} for text in texts]
    names = sorted(set().union(*lists))
    values.refuse_two_spellings("finding", one_array(names))
    for name in names:  # Otherwise its images would be taught as having neither finding.
        if len({*map(values.bare, re.split(r"[|;\n]", name))} & {*names} - {""}) > 1:
            raise UsageError(f"{name!r} lists findings; put {settings.separator!r} between them")
    chosen = [name for name in names if name in settings.classes]
    for name in chosen or [name for name in names if not _NO_FINDING.fullmatch(name)]:
        answers = (YES if name in found else NO for found in lists)
        yield name, [text and answer for text, answer in zip(texts, answers, strict=True)]
