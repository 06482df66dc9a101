"""The report and the search contact sheet: single HTML files with no script and no links out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import pyarrow as pa

from texture_core.archive.archive import Archive
from texture_core.archive.cut_image import CutImage
from texture_core.archive.tables import as_frame
from texture_core.learning.evaluation.results import (
    AnyEvaluation,
    Comparison,
    Evaluation,
    RegressionEvaluation,
    in_units,
    read_evaluation,
)
from texture_core.reports import status_tables
from texture_core.reports.colours import COLOURS, as_hex, number_colours
from texture_core.reports.feature_map import feature_map
from texture_core.reports.job_lines import against_the_job, winner_lines
from texture_core.reports.output import atomically, require_suffix
from texture_core.reports.overlay import draw_overlay
from texture_core.reports.plates import heat_maps
from texture_core.reports.plots import error_plots
from texture_core.reports.shares import share_tables
from texture_core.reports.survey import Survey, survey
from texture_core.reports.thumbnails import channels_of, data_address, picture_of, thumbnails, tints

_MISTAKES = 24
_DUPLICATE_SETS = 8
_SET_MEMBERS = 6
_LISTED_ROWS = 200
_COMPARED_IMAGES = 100_000
"""Finding duplicates holds every search vector, so above this the report leaves it to `audit`."""
_MOSAIC_TILES = 4000
_RANGES = 5


def write_report(archive: Archive, target: Path, *, dicom_thumbnails: bool = False) -> None:
    require_suffix(target, ".html", ".htm")
    archive.require_predictions()
    snapshot, model, found = archive.snapshot, archive.model, survey(archive)
    evaluation = read_evaluation(model.evaluation if model else None)
    comparison = Comparison.model_validate(model.comparison) if model and model.comparison else None
    suspects = _Top.of(archive.suspects(), _MISTAKES // 2)
    mistakes, duplicates = _mistakes(archive), _duplicates(archive)
    marked = snapshot.marked.get(archive.target, [])
    listed = [*suspects.rows, *mistakes.rows, *(duplicates.rows if duplicates else ())]
    ids = [*(row["id"] for row in listed), *(one.id for one in marked)]
    _render(
        "report.html",
        target,
        archive,
        model=model,
        target_name=archive.target,
        other_targets=[name for name in archive.targets if name != archive.target],
        noun=f"{snapshot.noun}s",
        survey=found,
        evaluation=evaluation,
        plots=isinstance(evaluation, RegressionEvaluation)
        and error_plots(archive, evaluation.fair.interval_width),
        **_groups(archive, found, evaluation),
        maps=_maps(archive, found, dicom_thumbnails),
        shares=share_tables(archive),
        history=snapshot.history.get(archive.target),
        arrivals=snapshot.arrivals.get(archive.target),
        marked=marked,
        comparison=comparison,
        winner=comparison and model and winner_lines(model.winner, comparison.classifier),
        verdict=comparison and against_the_job(comparison, evaluation),
        mistakes=mistakes,
        suspects=suspects,
        duplicates=duplicates,
        errors=_errors(archive),
        listed_rows=_LISTED_ROWS,
        **_points(archive),
        checked=archive.checked_labels,
        pictures=thumbnails(archive, ids, dicom=dicom_thumbnails),
    )


def write_contact_sheet(
    archive: Archive,
    query: str,
    hits: pd.DataFrame,
    target: Path,
    *,
    dicom_thumbnails: bool,
    mask: Path | None = None,
) -> None:
    require_suffix(target, ".html", ".htm")
    is_stored = archive.has(query)
    ids = [*hits.index, *([query] if is_stored else [])]
    pictures = thumbnails(archive, ids, dicom=dicom_thumbnails)
    if not is_stored:
        plane = archive.read_query(query, mask)
        if dicom_thumbnails or plane.format != "dicom":
            shown = picture_of(plane, channels_of(archive), outlined=mask is not None)
            pictures[query] = data_address(shown)
    _render("search.html", target, archive, query=query, hits=_records(hits), pictures=pictures)


def environment() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda rate: "n/a" if rate is None else f"{rate:.1%}"
    pages.filters["units"] = lambda value: "n/a" if value in (None, "") else in_units(float(value))
    pages.filters["number"] = "{:,}".format
    scale = [as_hex(colour) for colour in number_colours(np.arange(9), 0, 8)]
    pages.globals |= {"COLOURS": COLOURS, "SCALE": scale, "status_tables": status_tables}
    return pages


def _render(template: str, target: Path, archive: Archive, **values: Any) -> None:
    name = archive.files.location.rstrip("/").replace("\\", "/").rpartition("/")[2]
    channels = channels_of(archive)
    page = (
        environment()
        .get_template(template)
        .render(
            name=name,
            snapshot=archive.snapshot,
            tints=list(zip(channels, tints(channels), strict=True)),
            **values,
        )
    )
    with atomically(target, shared=archive.snapshot.shared) as staged:
        staged.write_text(page, encoding="utf-8")


def _records(rows: pd.DataFrame) -> list[dict[Any, Any]]:
    return rows.reset_index().astype(object).fillna("").to_dict("records")


@dataclass(frozen=True)
class _Top:
    rows: list[dict[Any, Any]]
    total: int

    @classmethod
    def of(cls, rows: pd.DataFrame, count: int) -> _Top:
        return cls(_records(rows.head(count)), len(rows))


def _mistakes(archive: Archive) -> _Top:
    """List the wrong held-out predictions, the least likely label first.

    A continuous target has none, since its large errors are listed as suspects.
    """
    if archive.model and archive.model.continuous:
        return _Top([], 0)
    fields = ["id", "label", "heldout_prediction", "label_probability"]
    rows = as_frame([archive.held_out.select(fields)])
    wrong = rows[(rows["heldout_prediction"] != "") & (rows["heldout_prediction"] != rows["label"])]
    return _Top.of(wrong.sort_values("label_probability", kind="stable"), _MISTAKES)


def _duplicates(archive: Archive) -> _Top | None:
    if archive.snapshot.counts["items"] > _COMPARED_IMAGES:
        return None
    found = archive.duplicates()
    shown = found[found["set"] <= _DUPLICATE_SETS].groupby("set").head(_SET_MEMBERS)
    return _Top(_records(shown), found["set"].nunique())


def _errors(archive: Archive) -> _Top:
    batches: list[pa.Table] = []
    for batch in archive.batches("errors"):
        batches.append(batch)
        if sum(map(len, batches)) >= _LISTED_ROWS:
            break
    rows = _records(as_frame(batches).head(_LISTED_ROWS))
    return _Top(rows, archive.snapshot.counts["unreadable"])


def _groups(archive: Archive, found: Survey, evaluation: AnyEvaluation | None) -> dict[str, Any]:
    table, model = found.groups, archive.model
    if table is None or model is None:
        return {"groups": None, "plates": None}
    binary = evaluation.fair.binary if isinstance(evaluation, Evaluation) else None
    positive = binary.positive if binary else None
    plates = heat_maps(table, model.classes, positive) if found.by_well else None
    if found.by_well and len(table.index.unique(0)) == 1:
        table = table.droplevel(0)
    head = table.head(_LISTED_ROWS)
    rows = head.astype(object).fillna("").to_dict("records")
    keys = head.index.to_frame(index=False).to_numpy().tolist()
    groups = _Top([row | {"keys": own} for row, own in zip(rows, keys, strict=True)], len(table))
    return {"groups": groups, "grouped_by": list(table.index.names), "plates": plates}


def _maps(archive: Archive, found: Survey, dicom: bool) -> list[dict[str, Any]]:
    """Draw the predictions on one large image, or on a few small ones."""
    maps: list[dict[str, Any]] = []
    for partition, name in () if archive.snapshot.has_volumes else found.fullest:
        image = CutImage.of(archive, partition, name)
        is_large = image.boxes.max() > 1000 or len(found.fullest) == 1
        if is_large and maps:
            continue
        overlay = draw_overlay(image, 1200 if is_large else 640, dicom, _MOSAIC_TILES)
        maps.append({"name": name, "overlay": overlay, "address": data_address(overlay.picture)})
        if is_large:
            break
    return maps


def _points(archive: Archive) -> dict[str, Any]:
    """Lay out the map of the features. A continuous target is coloured by a few ranges."""
    points, model = feature_map(archive), archive.model
    if points and model and model.continuous:
        values = np.array([float(point.label or "nan") for point in points])
        ends = np.unique(np.nanquantile(values, np.linspace(0, 1, _RANGES + 1)))
        legend = [f"{in_units(low)} to {in_units(high)}" for low, high in pairwise(ends)] or ["all"]
        ranges = np.searchsorted(ends[1:-1], values)
        points = [replace(p, label=legend[k]) for p, k in zip(points, ranges, strict=True)]
        colours = map(as_hex, number_colours(np.arange(len(legend)), 0, len(legend) - 0.8))
        return {"points": points, "legend": legend, "point_colours": list(colours)}
    classes = model.classes if model else []
    legend = [*classes, *sorted({point.label for point in points} - {"", *classes})]
    return {"points": points, "legend": legend, "point_colours": COLOURS}
