"""What the report needs from every image, gathered in one pass over the partitions."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from texture_core.archive.archive import Archive
from texture_core.archive.cut_image import planes_of
from texture_core.archive.groups import Tally, key_of
from texture_core.archive.outcomes import Outcomes
from texture_core.reports.plates import plate_keys, well_keys
from texture_core.store.manifest import Partition
from texture_core.store.tables import metadata, rows


@dataclass(frozen=True)
class Survey:
    marks: Counter[str]
    """How many images are marked ``unfamiliar``, and how many ``review``."""
    predicted: Counter[str]
    """How many images were predicted as each class."""
    groups: pd.DataFrame | None
    by_well: bool
    """Whether the groups are indexed by a plate's name and then by well."""
    fullest: list[tuple[Partition, str]]
    """The planes with the most tiles or objects."""
    sizes: dict[str, Any]


def survey(archive: Archive) -> Survey:
    snapshot, tally = archive.snapshot, Tally()
    is_cut = snapshot.noun != "image"
    marks, predicted = Counter[str](), Counter[str]()
    sides, planes = Counter[tuple[int, int]](), list[tuple[int, str, Partition]]()
    by = _grouping(archive, is_cut) if archive.model else []
    for partition in snapshot.partitions:
        found = Outcomes.of(archive, partition)
        images = found.images
        marks.update(
            {mark: int(rows.flags(images[mark]).sum()) for mark in ("unfamiliar", "review")}
        )
        if found.classes:
            predicted.update(_counts(images["prediction"]))
        if by:
            blank = pa.repeat("", len(images))
            tally.add({k: key_of(archive, images, k) if k else blank for k in by}, found)
        if is_cut and archive.model:
            planes += [
                (count, name, partition) for name, count in _counts(planes_of(images)).items()
            ]
            planes = sorted(planes, key=lambda plane: -plane[0])[:4]
        longer = (
            np.maximum(
                *(images[f"{which}{side}"].to_numpy() for side in ("height", "width"))
            ).tolist()
            for which in ("source_", "")
        )
        sides.update(zip(*longer, strict=True))
    fullest = [(partition, name) for _, name, partition in planes]
    by_well = bool(by and well_keys(snapshot.metadata))
    return Survey(
        marks, predicted, tally.table() if by else None, by_well, fullest, _sizes(archive, sides)
    )


def _counts(texts: pa.ChunkedArray) -> dict[str, int]:
    values, counts = pc.value_counts(texts).flatten()
    return dict(zip(values.to_pylist(), counts.to_pylist(), strict=True))


def _grouping(archive: Archive, is_cut: bool) -> list[str]:
    """Choose the keys by which the report groups its results, going by the largest partition."""
    names = archive.snapshot.metadata
    images = archive.labelled(
        max(archive.snapshot.partitions, key=lambda p: p.counts.get("items", 0))
    )

    def distinct(*keys: str) -> int:
        return len(
            pa.table({k: key_of(archive, images, k) for k in keys}).group_by(keys).aggregate([])
        )

    if wells := well_keys(names):
        # Without a plate's name, a plate is a file or a folder that holds several wells.
        holders = [name for name in ("file", "folder") if distinct(name, *wells) > distinct(name)]
        return [*[*plate_keys(names), *holders, ""][:1], *wells]
    specimens = [name for name in names if metadata.SPECIMEN.search(name)]
    for name in [*specimens, *["file"] * is_cut, "study", "group", "file", *names, "folder"]:
        is_given = rows.flags(pc.not_equal(key_of(archive, images, name), "")).mean() > 0.5
        if is_given and (is_cut or name in specimens or 1 < distinct(name) < len(images)):
            return [name]
    return []


def _sizes(archive: Archive, sides: Counter[tuple[int, int]]) -> dict[str, Any]:
    """How large the images were, and how far ingest and each family shrank them."""
    (source, kept), counts = np.array(list(sides)).T, np.array(list(sides.values()))

    def spread(values: np.ndarray) -> list[float]:
        return list(np.quantile(values, [0, 0.5, 1], weights=counts, method="inverted_cdf"))

    families = []
    for feature in archive.snapshot.recipe.features:
        size = feature.working_side
        _, median, most = spread(source / (kept if size is None else np.minimum(kept, size)))
        families.append({**dict(feature), "size": size, "median": median, "most": most})
    return {
        "sides": spread(source),
        "reduced": int(counts[kept < source].sum()),
        "families": families,
    }
