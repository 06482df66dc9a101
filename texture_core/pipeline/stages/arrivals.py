"""Set a run's new images beside the earlier ones, both as today's model sees them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.learning.arrays import Floats
from texture_core.learning.drift import Drift, Side, Units, find_drift
from texture_core.learning.evaluation.results import in_units
from texture_core.store.manifest import Arrivals, Mix, Snapshot
from texture_core.store.tables import metadata, rows
from texture_core.store.tables.results import of_target, outcome_columns
from texture_core.texts import positions

_PLATE = re.compile("plate|barcode", re.IGNORECASE)
_PLATE_LIKENESS = 0.05


def describe_arrivals(
    draft: Snapshot,
    arrived: int,
    totals: Mapping[str, Floats],
    new_sample: pa.Table,
    usual_sample: pa.Table,
) -> dict[str, Arrivals]:
    """Compare the new images with the usual ones, for each target.

    ``totals`` has the sums of the predictions of the images that arrived.
    """
    results = [partition.predictions for partition in draft.partitions if partition.predictions]
    earlier, described = draft.counts["predicted"] - arrived, {}
    for target, model in draft.models.items():
        if not all(target in one.totals for one in results):
            continue
        classes = model.classes
        new_rows, usual_rows = (
            outcome_columns(of_target(sample, target), classes)
            for sample in (new_sample, usual_sample)
        )
        rest = np.sum([one.totals[target] for one in results], axis=0) - totals[target]
        means = rest / earlier
        # A model knows its own training images, so they would make the usual share too low.
        untrained = earlier - (0 if model.copied_from else model.training_images)
        means[-1] = rest[-1] / max(untrained, earlier / 4, rest[-1])
        new, usual = (
            Side(arrived, totals[target] / arrived, new_rows),
            Side(earlier, means, usual_rows),
        )
        units = list(_units(new_sample, usual_sample, draft, classes))
        mixes = _mix(new, classes), _mix(usual, classes)
        line = _line(find_drift(new, usual, units, model.continuous), *mixes)
        described[target] = Arrivals(new=mixes[0], usual=mixes[1], drift=line)
    return described


def _mix(side: Side, classes: Sequence[str]) -> Mix:
    *means, unfamiliar = side.means.tolist()
    return Mix(
        images=side.images,
        classes=dict(zip(classes, means, strict=False)),
        mean=None if classes else means[0],
        unfamiliar=unfamiliar,
    )


def _line(drift: Drift, new: Mix, usual: Mix) -> str | None:
    found = []
    if drift.unfamiliar:
        found.append(f"{new.unfamiliar:.0%} are unfamiliar (usually {usual.unfamiliar:.0%})")
    if drift.column is not None and new.mean is not None and usual.mean is not None:
        found.append(
            f"the mean prediction is {in_units(new.mean)} (usually {in_units(usual.mean)})"
        )
    elif drift.column is not None:
        name = list(new.classes)[drift.column]
        found.append(f"{new.classes[name]:.0%} are {name} (usually {usual.classes[name]:.0%})")
    if not found:
        return None
    return (
        f"Drift: of the {new.images:,} new images, {', and '.join(found)}. "
        "Check where they come from, and how they were taken."
    )


def _units(
    new: pa.Table, usual: pa.Table, draft: Snapshot, classes: Sequence[str]
) -> Iterator[Units]:
    """Yield each way in which new images came together, such as by study, plate or folder."""
    both = pa.concat_tables([new, usual])
    linked = [both["content"].cast(pa.large_string()), *both.select(["image", "study", "patient"])]
    named = [
        (values, _assumed_likeness(name))
        for name, values in metadata.unpacked(both, draft.metadata).items()
    ]
    if not draft.stack:
        named.append((_folders(both["file"], classes), 0.0))
    for position, (keys, likeness) in enumerate([*((keys, 1.0) for keys in linked), *named]):
        first, own = positions(keys, keys), np.arange(len(both))
        alone = rows.flags(pc.equal(keys, ""))
        if position >= len(linked):  # a value that recurs, such as a scanner's name, is no unit
            alone[: len(new)] |= rows.among(keys[: len(new)], keys[len(new) :])
        numbers = np.where(alone, -1 - own, first)
        if len(np.unique(numbers[: len(new)])) < len(new) or position < len(linked):
            yield Units(numbers[: len(new)], numbers[len(new) :], likeness)


def _assumed_likeness(name: str) -> float:
    """How alike two images are taken to be when they share a value of this metadata."""
    if metadata.SPECIMEN.search(name):
        return 1.0
    return _PLATE_LIKENESS if _PLATE.search(name) else 0.0


def _folders(names: pa.ChunkedArray, classes: Sequence[str]) -> pa.Array:
    """Return each file's folder, without the parts that only name a class."""
    known = {name.casefold() for name in classes}
    folders = (
        "/".join(part for part in name.split("/")[:-1] if part.casefold() not in known)
        for name in names.to_pylist()
    )
    return pa.array(folders, pa.large_string())
