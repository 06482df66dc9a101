"""Commands that only read: exports, the report, search, audit and the pictures of one image."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from texture_core.cli.outdated import tell_if_outdated
from texture_core.cli.terminal import (
    AsJson,
    JobFile,
    JobOrStore,
    Target,
    counted,
    in_bytes,
    say,
    say_json,
    say_table,
    tell,
    tell_target,
)
from texture_core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

    from texture_core.archive.archive import Archive

Table = Literal[
    "items",
    "features",
    "predictions",
    "probabilities",
    "groups",
    "changes",
    "errors",
    "suspects",
    "duplicates",
    "model",
]
DicomThumbnails = Annotated[
    bool,
    typer.Option(
        "--dicom-thumbnails", help="Show DICOM images, although they may show patients' names."
    ),
]
DICOM_WITHHELD = (
    "DICOM images are not shown, since a patient's name can be burned into them. "
    "Add --dicom-thumbnails to show them."
)
Mask = Annotated[Path | None, typer.Option(metavar="FILE", help="A mask for the image.")]
_BAR_WIDTH = 50


def export(
    job: JobOrStore,
    what: Annotated[Table, typer.Argument(metavar="WHAT", help="The table to write, or model.")],
    out: Annotated[
        Path,
        typer.Argument(
            metavar="OUT",
            help="A .csv or .parquet file. Features can also go to .zarr; a model goes to .npz.",
        ),
    ],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="What makes a group: file, folder, group, label, or metadata such as well. "
            "Can be repeated.",
        ),
    ] = None,
    include_rows: Annotated[
        bool,
        typer.Option(
            "--include-training-rows",
            help="Export a model even if it holds the features of its training images.",
        ),
    ] = False,
) -> None:
    """Write a table of results, or the model, to a file.

    The tables predictions, probabilities and features have a row for each image, and groups has
    one for each well, study or other group. The table errors lists the unreadable files.
    """
    if by and what != "groups":
        raise UsageError("--by is only for `export JOB groups`")
    tell_if_outdated(job)
    if what == "model":
        _export_model(job, out, include_rows)
        return

    from texture_core.archive.archive import open_store
    from texture_core.reports import exports

    archive = open_store(job)
    say(f"Wrote {counted(exports.export(archive, what, out, by or ()), 'row')} to {out}")
    if by and "well" in by and "plate" not in by and "plate" in archive.snapshot.metadata:
        tell(
            "Wells of the same name on different plates are one group. "
            "Add `--by plate` to keep them apart."
        )


def _export_model(job: str, out: Path, include_rows: bool) -> None:
    from texture_core.job.loading import store_location
    from texture_core.job.networks import networks_of
    from texture_core.job.portable import PortableModel
    from texture_core.reports.predictions import export_model

    model = PortableModel.of_store(store_location(job))
    if export_model(model, out, include_rows=include_rows):
        tell("The file holds the features of training images. Guard it as you do the images.")
    for network in networks_of(model.features()):
        tell(
            f"The file does not hold the network {network.model}. Predicting with it needs that "
            "too, and texture-core[networks]."
        )
    say(f"Wrote the model to {out} ({in_bytes(out.stat().st_size)})")


def report(
    job: JobOrStore,
    out: Annotated[Path, typer.Argument(metavar="OUT.html", help="The page to write.")],
    target: Target = None,
    dicom_thumbnails: DicomThumbnails = False,
) -> None:
    """Write a page with the accuracy, results and mistakes."""
    from texture_core.reports.pages import write_report

    archive = _open(job, target)
    write_report(archive, out, dicom_thumbnails=dicom_thumbnails)
    say(f"Wrote {out}")
    if not dicom_thumbnails:
        _tell_if_dicom(archive)


def map(
    job: JobOrStore,
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="An image's id or path.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help=".png, or .geojson for QuPath.")],
    target: Target = None,
    dicom_thumbnails: DicomThumbnails = False,
) -> None:
    """Draw the classes of an image's tiles or objects."""
    from texture_core.reports.maps import write_map

    archive = _open(job, target)
    count = write_map(archive, image, out, dicom_thumbnails=dicom_thumbnails)
    say(f"Wrote {counted(count, archive.snapshot.noun)} to {out}")


def inspect(
    image: Annotated[str, typer.Argument(metavar="IMAGE", help="A file, or file#k for plane k.")],
    out: Annotated[
        Path | None,
        typer.Argument(metavar="[OUT]", help=".png, .pdf or .svg. By default, a PNG here."),
    ] = None,
    mask: Mask = None,
    channel: Annotated[
        str | None, typer.Option(metavar="NAME", help="The channel's name, or its index from 0.")
    ] = None,
    volumes: Annotated[
        bool, typer.Option("--volumes", help="Read a volume, and draw one slice of it.")
    ] = False,
) -> None:
    """Draw the stages of the two papers' methods."""
    from texture_core.inputs.side_files import STAGES_SUFFIX
    from texture_core.inputs.sources.given import read_plane
    from texture_core.inputs.sources.tree import ZARR_MARKERS
    from texture_core.reports.inspection import write_stages

    out = out or Path(Path(image).stem + STAGES_SUFFIX)
    chosen = int(channel) if channel and channel.isdigit() else channel
    is_zarr = any(Path(image, marker).exists() for marker in ZARR_MARKERS)
    volumes |= Path(image).is_dir() and not is_zarr  # Such a folder can only be a DICOM series.
    write_stages(read_plane(image, mask=mask, channel=chosen, volumes=volumes), out)
    say(f"Wrote {out}")


def suggest_distance(
    job: JobFile,
    max_distance: Annotated[
        int, typer.Option(metavar="N", min=1, max=4096, help="The largest to try.")
    ] = 32,
    sample: Annotated[int, typer.Option(metavar="N", min=1, help="How many images to use.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Suggest a distance for the glcm features."""
    from texture_core.features import Feature
    from texture_core.job.loading import load_job
    from texture_core.pipeline import distance
    from texture_core.reports.job_lines import feature_lines

    found = distance.suggest_distance(load_job(job), sample=sample, max_distance=max_distance)
    lines = feature_lines([Feature(found.family)])
    if as_json:
        say_json({"distance": found.distance, "curve": found.curve, "job_lines": lines})
        return
    top = max(found.curve) or 1
    say_table(
        ["Distance", "Chi-square", ""],
        (
            [
                k,
                f"{value:.4f}",
                "#" * round(_BAR_WIDTH * value / top) + " <" * (k == found.distance),
            ]
            for k, value in enumerate(found.curve, start=1)
        ),
    )
    say(
        f"\nSuggested distance: {found.distance}, from {counted(found.images, 'image')}.\n\n{lines}"
    )


def search(
    job: JobOrStore,
    image: Annotated[
        str, typer.Argument(metavar="IMAGE", help="A file, or the id of one of the job's images.")
    ],
    count: Annotated[
        int, typer.Option("--count", "-k", metavar="N", min=1, help="How many to find.")
    ] = 10,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="Find only images of this class.")
    ] = None,
    other_groups: Annotated[
        bool,
        typer.Option("--other-groups", help="Leave out the images of the same patient or group."),
    ] = False,
    target: Target = None,
    mask: Mask = None,
    html: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write a page that shows the images.")
    ] = None,
    dicom_thumbnails: DicomThumbnails = False,
    as_json: AsJson = False,
) -> None:
    """Find the images that are most like a given one."""
    archive = _open(job, target)
    hits = archive.search(image, count, label=label, other_groups=other_groups, mask=mask)
    if archive.snapshot.masks and mask is None and not archive.has(image):
        tell("The stored images have masks and this one has none; --mask gives it one.")
    if html:
        from texture_core.reports.pages import write_contact_sheet

        write_contact_sheet(
            archive, image, hits, html, dicom_thumbnails=dicom_thumbnails, mask=mask
        )
        tell(f"Wrote {html}")
        if not dicom_thumbnails:
            _tell_if_dicom(archive)
    say_json(_records(hits)) if as_json else _say_frame(hits)


def audit(
    job: JobOrStore,
    top: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many rows to show. --json gives all.")
    ] = 30,
    target: Target = None,
    as_json: AsJson = False,
) -> None:
    """List doubtful labels and duplicate images."""
    archive = _open(job, target)
    suspects, duplicates = archive.suspects(), archive.duplicates()
    if as_json:
        say_json({"suspects": _records(suspects), "duplicates": _records(duplicates)})
        return
    verdict = "with the largest held-out errors" if "error" in suspects else "in doubt"
    say(f"{len(suspects):,} of {counted(archive.checked_labels, 'checked label')} {verdict}.")
    _say_head(suspects, "suspects", top)
    say(f"\n{counted(duplicates['set'].nunique(), 'set')} of duplicates.")
    _say_head(duplicates, "duplicates", top)
    if len(suspects) and "error" not in suspects:
        tell("\n`texture-core label JOB` shows the labels in doubt, to correct or confirm.")


def _open(job: str, target: str | None) -> Archive:
    from texture_core.archive.archive import open_store

    archive = open_store(job, target)
    tell_target(archive.target, archive.targets)
    tell_if_outdated(job)
    return archive


def _tell_if_dicom(archive: Archive) -> None:
    """The first few thousand images stand for the rest."""
    first = next(archive.batches("items"), None)
    if first and "dicom" in first["format"].to_pylist():
        tell(DICOM_WITHHELD)


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.reset_index().to_json(orient="records"))


def _say_head(table: pd.DataFrame, name: str, top: int) -> None:
    if len(table):
        _say_frame(table.head(top))
    if len(table) > top:
        say(f"... `texture-core export JOB {name} {name}.csv` gives them all.")


def _say_frame(table: pd.DataFrame) -> None:
    shown = table.reset_index().dropna(axis="columns", how="all").fillna("")
    say_table(list(shown.columns), shown.to_numpy().tolist())
