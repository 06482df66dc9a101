"""The classes that a source seems to have, from a look at its names that takes seconds at most."""

from __future__ import annotations

import re
from dataclasses import dataclass
from time import monotonic

import numpy as np
import pandas as pd
import pyarrow as pa

from texture_core.errors import UsageError
from texture_core.inputs.labels.assigning import LabelFile, naming
from texture_core.inputs.labels.folders import folder_labels
from texture_core.inputs.labels.items import Items
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import open_source
from texture_core.texts import one_array

SECONDS = 4.0
"""For listing every name. A larger source is then sampled, in three steps of half as long."""

_PAGE, _SAMPLE = 5000, 200  # files
_NOT_AN_IMAGE = re.compile(
    r"\.(txt|md|rst|log|csv|tsv|xlsx?|ods|parquet|(geo)?json|xml|ya?ml|toml|ini|html?|pdf|docx?"
    r"|py|ipynb|zip|tar|db)$|(^|/)(dicomdir|readme|licen[cs]e|\.[^/]*)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Preview:
    files: pd.Series
    """The names of what may be images. For a stack, its ids."""
    is_whole: bool
    is_stack: bool = False

    @classmethod
    def of(cls, location: str) -> Preview:
        source = open_source(
            location,
            masks=None,
            include=(),
            exclude=(),
            options=ReadOptions(),
            dicom_tag=None,
            salt="",
        )
        if source.is_stack:
            from texture_core.inputs.sources.stack import StackSource

            assert isinstance(source, StackSource)
            ids = one_array(pa.array(np.arange(source.length)))
            return cls(pd.Series(ids, dtype="str"), is_whole=True, is_stack=True)

        names: list[str] = []
        start, is_whole = "", True
        # Names come in order, so the first million may all be of one class. When time is up, a
        # few files stand for each folder, and the folders that are skipped grow ever larger.
        for depth in (0, 3, 2, 1):
            deadline = monotonic() + (SECONDS / 2 if depth else SECONDS)
            while True:
                listing = source.list(start, None, _SAMPLE if depth else _PAGE)
                names += [
                    file.name
                    for file in listing.files
                    if not file.aside and not _NOT_AN_IMAGE.search(file.name)
                ]
                is_whole &= not listing.unreadable
                if listing.rest is None:
                    return cls(pd.Series(names, dtype="str"), is_whole)
                start = listing.rest
                if depth and listing.files and listing.files[-1].name.count("/") >= depth:
                    folder = "/".join(listing.files[-1].name.split("/")[:depth])
                    start, is_whole = max(start, f"{folder}0"), False  # 0 follows the slash
                if monotonic() >= deadline:
                    break
        return cls(pd.Series(names, dtype="str"), is_whole=False)

    def folder_classes(self) -> dict[str, int]:
        counts = folder_labels(self.files).table["label"].value_counts()
        return {str(name): int(count) for name, count in counts.items()}

    def table_classes(self, labels: LabelFile) -> dict[str, int]:
        """The rows with each label, or the empty one. A table that cannot work is a UsageError.

        Unless every file is known, nothing can be said against a row, and all are counted.
        """
        if self.is_whole and len(self.files):
            files = Items.of_files(self.files)
            selected = Items.of_files(files.ids.filter(labels.selector(files)))
            length = len(files) if self.is_stack else None
            labels.check(selected, examples=Items.of_files(files.ids[:1]), stack_length=length)
            classes = labels.classes(selected)
        else:
            classes = labels.classes()
        if not any(classes):
            with naming(labels.location):
                raise UsageError("the label of every image is blank")
        return classes
