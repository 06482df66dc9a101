"""What a source and its labels seem to hold, from a look that takes seconds at most."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic

import numpy as np
import pandas as pd
import pyarrow as pa

from texture_core.errors import UsageError
from texture_core.inputs.labels.folders import folder_labels
from texture_core.inputs.labels.header import Headers
from texture_core.inputs.labels.items import SourceInfo
from texture_core.inputs.labels.label_file import LabelFile, blaming_labels
from texture_core.inputs.labels.reading import read_table
from texture_core.inputs.options import LabelColumns
from texture_core.inputs.sources.source import File, Source
from texture_core.locations import open_binary
from texture_core.texts import one_array

SECONDS = 4.0
"""For listing every name. A larger source is then sampled, in three steps of half as long."""

_PAGE, _SAMPLE = 5000, 200  # files
_NOT_AN_IMAGE = re.compile(
    r"\.(txt|md|rst|log|csv|tsv|xlsx?|ods|parquet|(geo)?json|xml|ya?ml|toml|ini|html?|pdf|docx?"
    r"|py|ipynb|zip|tar|db|exe|dll|inf|bat|jar)$|(^|/)(dicomdir|readme|licen[cs]e|\.[^/]*)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Preview:
    source: Source | None
    """None where it cannot be listed from here."""
    listed: list[File]
    """What may be images. For a stack, its runs."""
    is_whole: bool
    masks: Sequence[str] = ()
    """The names of those that lie among the images."""
    noted: Mapping[str, File] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source, before: Preview | None = None) -> Preview:
        """The DICOM series that were found ``before`` are not looked for again."""
        if source.is_stack:
            return cls(source, source.list("", None, 1).files, is_whole=True)
        listed: list[File] = []
        masks: list[str] = []
        start, is_whole = "", True
        noted = dict(before.noted) if before else {}
        # Names come in order, so the first million may all be of one class. When time is up, a
        # few files stand for each folder, and the folders that are skipped grow ever larger.
        for depth in (0, 3, 2, 1):
            deadline = monotonic() + (SECONDS / 2 if depth else SECONDS)
            while True:
                listing = source.list(start, None, _SAMPLE if depth else _PAGE, noted.get)
                noted |= {file.name: file for file in listing.files if file.note}
                listed += [
                    file
                    for file in listing.files
                    if not file.aside and (file.members or not _NOT_AN_IMAGE.search(file.name))
                ]
                masks += [file.name for file in listing.files if file.aside == "mask"]
                is_whole &= not listing.unreadable
                if listing.rest is None:
                    return cls(source, listed, is_whole, masks, noted)
                start = listing.rest
                if depth and listing.files and listing.files[-1].name.count("/") >= depth:
                    folder = "/".join(listing.files[-1].name.split("/")[:depth])
                    start, is_whole = max(start, f"{folder}0"), False  # 0 follows the slash
                if monotonic() >= deadline:
                    break
        return cls(source, listed, False, masks, noted)

    @cached_property
    def files(self) -> pd.Series:
        """The names of what may be images. For a stack, its ids."""
        if self.source and self.source.is_stack:
            from texture_core.inputs.sources.stack import StackSource

            assert isinstance(self.source, StackSource)
            return pd.Series(one_array(pa.array(np.arange(self.source.length))), dtype="str")
        return pd.Series([file.name for file in self.listed], dtype="str")

    def spread(self, count: int) -> list[File]:
        """Up to so many files, from all over the listing."""
        return spread(self.listed, count)

    def folder_classes(self) -> dict[str, int]:
        counts = folder_labels(self.files).table["label"].value_counts()
        return {str(name): int(count) for name, count in counts.items()}

    def table_classes(self, labels: LabelFile, outline: SourceInfo) -> dict[str, int]:
        """The rows with each label, or the empty one. A table that cannot work is a UsageError.

        Unless every file is known, nothing can be said against a row, and all are counted.
        """
        if self.source and self.is_whole and len(self.files):
            selected = outline.unread(self.files[labels.selector(outline.unread(self.files))])
            length = len(self.files) if self.source.is_stack else None
            labels.check(selected, examples=outline.unread(self.files[:1]), stack_length=length)
            classes = labels.classes(selected)
        else:
            classes = labels.classes()
        if not classes:
            with blaming_labels(labels.location):
                raise UsageError("no row names an image")
        return classes


def spread(files: Sequence[File], count: int) -> list[File]:
    return sorted(random.Random(0).sample(files, min(count, len(files))))


@dataclass(frozen=True)
class _Onlooker(Headers):
    """Finds no header, so that it is shown the top of every sheet, or under every separator."""

    tops: list[Sequence[Sequence[str]]] = field(default_factory=list)

    def find(self, rows: Sequence[Sequence[str]]) -> None:
        self.tops.append(rows)

    def explain(self, rows: Sequence[Sequence[str]]) -> UsageError:
        return UsageError("it was only looked at")


def first_cells(location: str) -> dict[str, list[str]]:
    """A table's first cells by header, before anything is known of what its columns are for."""
    onlooker = _Onlooker(LabelColumns(), SourceInfo())
    with suppress(UsageError, OSError), open_binary(location) as file:
        read_table(file.read(), onlooker)
    tops = onlooker.tops
    if tops and [row[0] for row in tops[-1] if row] == ["well"]:  # the grid of a plate, unrolled
        tops = tops[-1:]
    starts = (rows[k:] for rows in tops for k in range(len(rows)))
    header, *body = max(starts, key=lambda rows: sum(map(bool, rows[0])), default=[[]])
    return {
        name.strip(): [row[k].strip() for row in body if len(row) > k and row[k].strip()]
        for k, name in enumerate(header)
        if name.strip()
    }
