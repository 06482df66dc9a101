"""Fair predictions: the model's, except that a training image has its held-out ones."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core.archive.tables import Store
from texture_core.store.manifest import Partition
from texture_core.store.tables import rows
from texture_core.store.tables.results import as_numbers
from texture_core.texts import positions


@dataclass(frozen=True)
class Outcomes:
    """Some images' fair predictions of one target."""

    images: pa.Table
    """As ``Store.predicted`` gives them, with the fair ``prediction``. It is blank for a training
    image that could not be held out."""
    classes: list[str]
    values: NDArray[np.float64]
    """A column of probabilities for each class, or for a continuous target the number and the two
    ends of its interval. NaN where they are not known."""

    @classmethod
    def of(
        cls, store: Store, partition: Partition, target: str | None = None, held_out: bool = True
    ) -> Outcomes:
        """Without ``held_out``, training images have the model's own predictions too."""
        images = store.predicted(partition, target)
        model = store.snapshot.models.get(target or store.target)
        if model is None:
            return cls(images, [], np.full((len(images), 3), np.nan))
        trained = rows.flags(images["in_training"]) & held_out
        fair = rows.changed(images, trained, prediction=images["suggested_label"])
        if model.continuous:
            own, value = as_numbers(images["prediction"]), as_numbers(fair["prediction"])
            ends = [images[end].to_numpy() for end in ("prediction_low", "prediction_high")]
            values = np.column_stack([value, *(end + (value - own) for end in ends)]).round(12)
            return cls(fair, [], values)
        values, unseen = (
            _matrix(images[field], len(model.classes))
            for field in ("probabilities", "heldout_probabilities")
        )
        return cls(fair, model.classes, np.where(trained[:, None], unseen, values).round(6))

    @property
    def codes(self) -> NDArray[np.int64]:
        """The position of each image's class, or -1."""
        return positions(self.images["prediction"], self.classes)

    def take(self, chosen: NDArray[np.integer]) -> Outcomes:
        return replace(self, images=self.images.take(chosen), values=self.values[chosen])


def probability_batches(store: Store) -> Iterator[pa.Table]:
    store.require_model()
    for partition in store.snapshot.partitions:
        columns: dict[str, pa.Array] = {}
        for target in store.targets:
            found = Outcomes.of(store, partition, target)
            lacking = np.isnan(found.values[:, 0]) & rows.filled(found.images, "prediction")
            if lacking.any():
                raise store.unfinished("was predicted by a release that kept no probabilities")
            if not columns:
                naming = store.shown(found.images, [])
                columns = dict(zip(naming.column_names, naming.columns, strict=True))
            own = found.classes or ["prediction", "prediction_low", "prediction_high"]
            names = free_names((prefixed(target, name) for name in own), columns, "_probability")
            for name, values in zip(names, found.values.T, strict=True):
                columns[name] = pa.array(values, from_pandas=True)
        yield pa.table(columns)


def prefixed(target: str, name: str) -> str:
    return f"{target}_{name}" if target else name


def free_names(names: Iterable[str], taken: Container[str], suffix: str) -> list[str]:
    """The names, with the suffix after those that are taken.

    >>> free_names(["id", "id_class", "cat"], {"id"}, "_class")
    ['id_class_class', 'id_class', 'cat']
    """
    wanted = list(names)
    for position, name in enumerate(wanted):
        while name in taken or wanted.count(name) > (name == wanted[position]):
            name += suffix
        wanted[position] = name
    return wanted


def _matrix(lists: pa.ChunkedArray, width: int) -> NDArray[np.float64]:
    values = np.full((len(lists), width), np.nan)
    known = pc.list_value_length(lists).to_numpy() == width
    values[known] = pc.list_flatten(lists.filter(known)).to_numpy().reshape(-1, width)
    return values
