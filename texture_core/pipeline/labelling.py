"""Give the items their labels, from wherever the job says."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from texture_core.errors import UsageError
from texture_core.inputs.labels.folders import folder_labels
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.labels.result import Labels
from texture_core.pipeline.context import Context
from texture_core.store import items

_SHOWN = 5


@dataclass(frozen=True)
class Labelled:
    table: pd.DataFrame
    unused_columns: list[str]


def check_label_table(context: Context) -> None:
    """Meet a missing or malformed table before hours of extraction, not after them."""
    settings, source = context.job.labels, context.listing.source
    if settings and settings.file and not (source.stack and context.listing.unreadable):
        files = context.listing.files["file"]
        open_labels(settings.file, settings, source=source.root).check(
            files, examples=files.sort_values()[:1].tolist(), stack_length=_stack_length(context)
        )


def _stack_length(context: Context) -> int | None:
    return len(context.listing.files) if context.listing.source.stack else None


def attach_labels(context: Context, table: pd.DataFrame) -> Labelled:
    """Failed files are matched too, so that their rows are not reported as matching nothing."""
    settings = context.job.labels
    table = items.cleared(table, items.LABEL_FIELDS)
    if settings is None:
        return Labelled(table, [])

    usable = (table["status"] == items.OK).to_numpy()
    considered = np.flatnonzero(table["status"] != items.SKIPPED if settings.file else usable)
    rows = table[["id", "file", "tag_label"]].iloc[considered].reset_index(drop=True)
    if settings.file:
        source = context.listing.source.root
        found = open_labels(settings.file, settings, source=source).match(
            rows["id"], rows["file"], examples=[], stack_length=_stack_length(context)
        )
    elif settings.folders:
        found = folder_labels(rows["file"])
    else:
        found = Labels(pd.DataFrame({"label": rows["tag_label"], "group": "", "split": ""}), [], [])

    position = np.full(len(table), -1)
    position[considered] = np.arange(len(considered))
    position[~usable] = -1
    table = items.copied(table, found.table.fillna("").astype(str), position, items.LABEL_FIELDS)

    context.summary.unmatched_labels = len(found.unmatched)
    if found.unmatched:
        context.note(f"Label rows that match no image: {_some(found.unmatched)}.")
    if (table["label"] == "").all() and not context.method.borrowed:
        raise UsageError(_no_labels(context, found, rows["id"].iloc[:_SHOWN].tolist()))
    return Labelled(table, found.unused_columns)


def _some(names: list[str]) -> str:
    shown = ", ".join(map(repr, names[:_SHOWN]))
    return f"{len(names):,} ({shown}{', ...' if len(names) > _SHOWN else ''})"


def _no_labels(context: Context, found: Labels, ids: list[str]) -> str:
    settings = context.job.labels
    assert settings is not None
    if settings.folders:
        return "labels.folders is set, but no image is in a subfolder of images.source"
    if settings.dicom_tag:
        return f"no image has the DICOM tag {settings.dicom_tag}"
    unmatched = f" Rows that match nothing: {_some(found.unmatched)}." if found.unmatched else ""
    return (
        f"{settings.file} labels none of the images.{unmatched} Paths are relative to "
        f"images.source, such as {', '.join(map(repr, ids))}."
    )
