"""Labels from the names of folders."""

from __future__ import annotations

import pandas as pd
from pyarrow import compute

from texture_core.inputs.labels import values
from texture_core.inputs.labels.result import Labels, as_frame, spread
from texture_core.inputs.labels.text import encode, tidy
from texture_core.texts import one_array


def folder_labels(files: pd.Series) -> Labels:
    """The first folder that tells images apart is the class; folders under it do not matter.

    ``train/CLASS/...`` with ``test/CLASS/...``, or ``CLASS/train/...``, also gives the split.
    """
    paths = one_array(files)
    codes, distinct = encode(compute.replace_substring_regex(paths, r"/?[^/]*$", ""))
    folders: list[list[str]] = [
        folder.split("/") if folder else [] for folder in distinct.to_pylist()
    ]
    while _is_wrapped(folders):
        folders = [parts[1:] for parts in folders]
    levels = [[parts[k] if len(parts) > k else "" for parts in folders] for k in (0, 1)]
    if _are_splits(levels[0]) and any(levels[1]):
        levels.reverse()
        levels[0] = [
            name if split.lower() in values.SPLITS else ""
            for name, split in zip(*levels, strict=True)
        ]
    columns = {"label": tidy(one_array(levels[0]))}
    values.refuse_twins("folder", columns["label"].unique())
    if _are_splits(levels[1]):
        splits = [name if name.lower() in values.SPLITS else "" for name in levels[1]]
        columns["split"] = values.as_splits(splits)
    return Labels(as_frame({part: spread(texts, codes) for part, texts in columns.items()}, files))


def _is_wrapped(folders: list[list[str]]) -> bool:
    """Whether one folder holds everything, as after unpacking an archive."""
    tops = {parts[0] for parts in folders if parts}
    below = [parts[1] for parts in folders if len(parts) > 1]
    return len(tops) == 1 and bool(below) and not _are_splits(list(tops))


def _are_splits(names: list[str]) -> bool:
    """A lone class that is called train, among cars and boats, is not a split."""
    found = {name.lower() for name in names if name}
    return bool(found & values.TRAIN) and (found <= values.SPLITS or len(found & values.SPLITS) > 1)
