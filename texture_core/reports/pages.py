"""The report and the search contact sheet: single HTML files with no script and no links out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from texture_core.archive.archive import Archive
from texture_core.learning.evaluation.results import Comparison, Evaluation
from texture_core.reports.feature_map import feature_map
from texture_core.reports.job_lines import against_the_job, winner_lines
from texture_core.reports.output import atomically, require_suffix
from texture_core.reports.thumbnails import thumbnail, thumbnails

_MISTAKES = 24
_DUPLICATE_SETS = 8
_SET_MEMBERS = 6
_LISTED_ROWS = 200


def write_report(archive: Archive, target: Path, *, dicom_thumbnails: bool = False) -> None:
    require_suffix(target, ".html", ".htm")
    archive.require_predictions()
    model = archive.model
    evaluation = Evaluation.model_validate(model.evaluation) if model and model.evaluation else None
    comparison = Comparison.model_validate(model.comparison) if model and model.comparison else None
    suspects, duplicates = archive.suspects(), archive.duplicates()
    shown_sets = duplicates[duplicates["set"] <= _DUPLICATE_SETS].groupby("set").head(_SET_MEMBERS)
    mistakes = _mistakes(archive)
    ids = [*suspects.index[:_MISTAKES], *mistakes["id"].iloc[:_MISTAKES], *shown_sets.index]
    points = feature_map(archive)
    _render(
        "report.html",
        target,
        archive,
        model=model,
        target_name=archive.target,
        evaluation=evaluation,
        comparison=comparison,
        winner=comparison and model and winner_lines(model.winner, comparison.classifier),
        verdict=comparison and against_the_job(comparison, evaluation),
        mistakes=_Top.of(mistakes, _MISTAKES),
        suspects=_Top.of(suspects.reset_index(), _MISTAKES // 2),
        duplicates=_Top(_records(shown_sets.reset_index()), duplicates["set"].nunique()),
        errors=_Top.of(archive.errors().reset_index(), _LISTED_ROWS),
        listed_rows=_LISTED_ROWS,
        points=points,
        legend=sorted({point.label for point in points} - {""}),
        flags=archive.snapshot.counts,
        checked=archive.checked_labels,
        sizes=_sizes(archive),
        pictures=thumbnails(archive, ids, dicom=dicom_thumbnails),
    )


def write_contact_sheet(
    archive: Archive, query: str, hits: pd.DataFrame, target: Path, *, dicom_thumbnails: bool
) -> None:
    require_suffix(target, ".html", ".htm")
    is_stored = archive.has(query)
    ids = [*hits.index, *([query] if is_stored else [])]
    pictures = thumbnails(archive, ids, dicom=dicom_thumbnails)
    if not is_stored:
        plane = archive.read_query(query)
        if dicom_thumbnails or plane.format != "dicom":
            pictures[query] = thumbnail(plane.pixels, plane.colour)
    hit_rows = _records(hits.reset_index())
    _render("search.html", target, archive, query=query, hits=hit_rows, pictures=pictures)


def _render(template: str, target: Path, archive: Archive, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda rate: "n/a" if rate is None else f"{rate:.1%}"
    environment.filters["number"] = "{:,}".format
    name = archive.files.location.rstrip("/").replace("\\", "/").rpartition("/")[2]
    page = environment.get_template(template).render(name=name, snapshot=archive.snapshot, **values)
    with atomically(target, shared=archive.snapshot.shared) as staged:
        staged.write_text(page, encoding="utf-8")


def _records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    return rows.fillna("").to_dict("records")


@dataclass(frozen=True)
class _Top:
    rows: list[dict[Any, Any]]
    total: int

    @classmethod
    def of(cls, rows: pd.DataFrame, count: int) -> _Top:
        return cls(_records(rows.head(count)), len(rows))


def _mistakes(archive: Archive) -> pd.DataFrame:
    """Wrong held-out predictions, the least likely label first."""
    rows: pd.DataFrame = archive.held_out.to_pandas()
    wrong = rows[(rows["heldout_prediction"] != "") & (rows["heldout_prediction"] != rows["label"])]
    ranked = wrong.sort_values("label_probability", kind="stable")
    return ranked[["id", "label", "heldout_prediction", "label_probability"]]


def _sizes(archive: Archive) -> dict[str, Any]:
    """How large the images were, and how far ingest and each family shrank them."""
    rows = archive.items()
    source: NDArray[np.int64] = rows[["source_height", "source_width"]].to_numpy().max(axis=1)
    kept = rows[["height", "width"]].to_numpy().max(axis=1)
    families = []
    for feature in archive.snapshot.recipe.features:
        size = feature.working_side
        factor = source / (kept if size is None else np.minimum(kept, size))
        families.append(
            {"table": feature.table, "key": feature.key, "size": size, "factor": factor}
        )
    return {
        "sides": np.quantile(source, [0, 0.5, 1]).astype(int).tolist(),
        "reduced": int((kept < source).sum()),
        "families": [
            {**f, "median": float(np.median(f["factor"])), "most": float(np.max(f["factor"]))}
            for f in families
        ],
    }
