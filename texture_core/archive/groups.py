"""Predictions summed up by well, file, study or label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.archive.outcomes import Outcomes, free_names, prefixed
from texture_core.archive.tables import Store
from texture_core.errors import UsageError
from texture_core.settings import unknown
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.results import groups as groups_of

_OWN_KEYS = ("file", "folder", "group", "label", "patient", "study")


def group_table(store: Store, by: Sequence[str]) -> pd.DataFrame:
    store.require_model()
    labels = {prefixed(target, "label"): target for target in store.targets}
    known = list(dict.fromkeys([*store.snapshot.metadata, *_OWN_KEYS, *labels]))
    if not (by := list(dict.fromkeys(by))):
        raise UsageError(f"say with --by what makes a group: {', '.join(known)}")
    for name in by:
        if name not in known:
            raise UsageError(unknown("column to group by", name, known))

    tallies = {target: Tally() for target in store.targets}
    for partition in store.snapshot.partitions:
        found = {target: Outcomes.of(store, partition, target) for target in store.targets}
        keys = {
            name: key_of(store, found[labels[name]].images, "label")
            if name in labels
            else key_of(store, found[store.target].images, name)
            for name in by
        }
        for target, tally in tallies.items():
            tally.add(keys, found[target])

    parts: list[pd.DataFrame] = []
    for target, tally in tallies.items():
        own = tally.table().iloc[:, min(len(parts), 1) :]  # the number of items is given once
        names = [name if name == "items" else prefixed(target, name) for name in own.columns]
        taken = {*by, *(name for part in parts for name in part.columns)}
        parts.append(own.set_axis(free_names(names, taken, "_"), axis="columns"))
    table = pd.concat(parts, axis="columns").reset_index()
    table[by] = table[by].replace("", None)
    return table.set_index(by)


def key_of(store: Store, images: pa.Table, name: str) -> pa.ChunkedArray:
    """Each image's value of a name that makes groups."""
    if name in store.snapshot.metadata:
        return metadata.unpacked(images, [name])[name]
    if name == "folder":
        return pc.replace_substring_regex(images["file"], "/?[^/]*$", "", max_replacements=1)
    if name == "file" and store.snapshot.stack:
        return pc.replace_substring_regex(images["id"], "@.*", "")
    return groups_of(images) if name == "group" else images[name]


class Tally:
    """Sums by group, which grow a partition at a time."""

    def __init__(self) -> None:
        self._sums: list[pd.DataFrame] = []
        self._classes: list[str] = []

    def add(self, keys: Mapping[str, pa.ChunkedArray], found: Outcomes) -> None:
        images, self._classes = found.images, found.classes
        votes = found.codes[:, None] == np.arange(len(found.classes))
        values = found.values if found.classes else found.values[:, :1] ** np.array([1, 2])
        counts = [
            np.ones(len(images)),
            rows.filled(images, "label"),
            rows.flags(images["unfamiliar"]),
            ~np.isnan(values[:, 0]),
        ]
        sums = pd.DataFrame(np.column_stack([*counts, votes, np.nan_to_num(values)]))
        by = [pd.Index(key.to_pandas(), name=name) for name, key in keys.items()]
        self._sums.append(sums.groupby(by, sort=False).sum())

    def table(self) -> pd.DataFrame:
        """A row for each group, in natural order. Shares and means are of the predicted images."""
        sums = pd.concat(self._sums)
        sums = sums.groupby(level=list(range(sums.index.nlevels)), sort=False).sum()
        sums = sums.sort_index(key=_naturally)
        classes, columns = self._classes, dict[str, NDArray[Any]]()
        counts, votes, totals = np.split(sums.to_numpy(), [4, 4 + len(classes)], axis=1)
        items, labelled, unfamiliar, scored = counts.astype(np.int64).T
        with np.errstate(invalid="ignore", divide="ignore"):
            means, shares = totals / scored[:, None], votes / votes.sum(axis=1, keepdims=True)
            if not classes:
                variance = (means[:, 1] - means[:, 0] ** 2).clip(0) * scored / (scored - 1)
                spread = np.where(scored > 1, np.sqrt(variance), np.nan)
                columns = {"prediction": means[:, 0], "prediction_sd": spread}
        if classes:
            # A store of release 0.1.0 has no probabilities, so there the images vote.
            best = np.array(classes, object)[
                np.where(scored[:, None], means, shares).argmax(axis=1)
            ]
            best[~votes.any(axis=1)] = None
            columns["prediction"] = best
            for kind, values in (("share", shares), ("probability", means)):
                names = (f"{name}_{kind}" for name in classes)
                columns |= dict(zip(names, values.round(6).T, strict=True))
        columns = {"items": items, **columns, "labelled": labelled, "unfamiliar": unfamiliar}
        return pd.DataFrame(columns, index=sums.index)


def _naturally(names: pd.Index) -> pd.Index:
    """A key under which B2 comes before B10."""
    padded = pc.replace_substring_regex(
        pa.array(names, pa.large_string()), r"(\d+)", r"000000000\1"
    )
    keys: pd.Series[str] = pc.replace_substring_regex(padded, r"0*(\d{10})", r"\1").to_pandas()
    return pd.Index(keys)
