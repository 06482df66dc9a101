"""Write a model's file for `export`, and the table of `predict`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from texture_core.errors import UsageError
from texture_core.job.model_file import is_model_file, write_model_file
from texture_core.job.portable import PortableModel
from texture_core.learning.examples import FEW_ROWS
from texture_core.reports.output import atomically, refuse_label_file, require_suffix

Columns = dict[str, list[Any]]


def export_model(model: PortableModel, target: Path, *, include_rows: bool) -> bool:
    """Write the model's file, and return whether it holds training images' features."""
    require_suffix(target, ".npz")
    refuse_label_file(model.snapshot, target)
    if target.exists() and target.stat().st_size and not is_model_file(target):
        raise UsageError(f"{target} exists and is not an exported model; choose another name")
    model.features()  # no flag would help a model whose families have changed
    reason = next(filter(None, (model.fitted(name).keeps_rows for name in model.models)), None)
    if reason and not include_rows:
        sizes = (size for each in model.models.values() for size in each.class_sizes.items())
        few = ", ".join(repr(name) for name, size in sizes if size < FEW_ROWS)
        raise UsageError(
            f"this model would give away the features of its training images, since {reason}. "
            "Someone who has one of those images could tell that it was used. A `linear` model "
            "with enough labels in every class gives none away. To export this one all the same, "
            f"add --include-training-rows.{f' These need more labels: {few}.' * bool(few)}"
        )
    with atomically(target, shared=bool(model.snapshot and model.snapshot.shared)) as staged:
        write_model_file(model, staged)
    return reason is not None


def check_output(model: PortableModel, target: Path) -> None:
    """Refuse to replace any file but earlier predictions.

    A model file does not know where the label table is, so the content has to decide.
    """
    require_suffix(target, ".csv", ".parquet", ".json")
    refuse_label_file(model.snapshot, target)
    if target.exists() and (content := target.read_bytes()) and b"unfamiliarity" not in content:
        raise UsageError(f"{target} exists and holds no predictions; choose another name")


def records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def write_predictions(columns: Columns, target: Path) -> None:
    if target.suffix.lower() == ".json":
        with atomically(target) as staged:
            staged.write_text(json.dumps(records(columns), indent=2))
        return
    import pyarrow as pa

    from texture_core.reports.exports import write_table

    write_table(iter([pa.table(columns)]), target, shared=False)
