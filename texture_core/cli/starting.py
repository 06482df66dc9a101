"""Commands for getting started."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from texture_core.cli.running import Workers, run_showing_progress
from texture_core.cli.terminal import AsJson, command_line, say, say_json, say_table


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder to make.")] = Path(
        "texture-core-demo"
    ),
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Try a whole job on bundled pictures."""
    from texture_core.archive.archive import open_store
    from texture_core.cli.results import say_summary
    from texture_core.job.loading import load_job
    from texture_core.pipeline.demo import prepare_demo
    from texture_core.pipeline.summary import RunOptions
    from texture_core.reports.exports import export
    from texture_core.reports.pages import write_report

    job = prepare_demo(folder)
    summary = run_showing_progress(load_job(job, workers=workers), RunOptions())
    archive = open_store(job)
    export(archive, "predictions", folder / "predictions.csv")
    write_report(archive, folder / "report.html")
    if as_json:
        say_json(summary.model_dump(mode="json"))
        return
    say_summary(summary)
    say(
        f"\nThe results are in {folder}:\n"
        "  report.html      accuracy, mistakes and a map of the images; open it in a browser\n"
        "  predictions.csv  a class and a confidence for every tile\n"
        "  job.toml         the job, yours to edit and run again\n"
        "\nFor your own images, with a subfolder for each class or a table of labels:\n"
        f"  {command_line()} init my-job.toml --images PATH/TO/IMAGES\n"
        f"  {command_line()} run my-job.toml"
    )


def init(
    job: Annotated[Path, typer.Argument(metavar="JOB", help="The job file to write.")],
    images: Annotated[
        str,
        typer.Option(metavar="DIR", help="The folder of images, an s3:// prefix or a Zarr stack."),
    ],
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The labels, as a CSV, Excel or Parquet table, or as QuPath's GeoJSON.",
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What to measure, such as default, cells or radiomics."),
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="How the files are named, as in '{well}_s{site}_w{channel}.tif'; '' for none.",
        ),
    ] = None,
    channel: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A channel to measure.")
    ] = None,
    masks: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The folder of masks or label images; '' for none."),
    ] = None,
    volumes: Annotated[
        bool | None, typer.Option(help="Whether a DICOM series or a z-stack is one 3-D image.")
    ] = None,
    objects: Annotated[
        bool | None, typer.Option(help="Whether each object of a mask gets a row.")
    ] = None,
    tile: Annotated[
        int | None,
        typer.Option(
            metavar="SIDE", help="Cut the images into tiles of this many pixels a side; 0 for none."
        ),
    ] = None,
    level: Annotated[
        int | None,
        typer.Option(metavar="N", help="The level of a slide to read; 0 is the sharpest."),
    ] = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A DICOM element to show in the results."),
    ] = None,
    label_column: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The column that holds the labels.")
    ] = None,
    group_column: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column that names each image's patient, specimen or dish."
        ),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=COLUMN]",
            help="Match rows to images by a DICOM element or a part of their names, as in "
            "AccessionNumber=Ref.",
        ),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Any setting of [labels], as in labels.continuous=true.",
        ),
    ] = None,
) -> None:
    """Write a job file that suits your images and labels.

    Only --images is required. The other options overrule what init would work out for itself.
    You can repeat --channel, --tag, --label-column, --match and --set.
    """
    from texture_core.job.template import write_job

    reading = {"source": images, "pattern": pattern, "channel": channel, "masks": masks}
    cutting = {"volumes": volumes, "objects": objects, "tile": tile, "level": level, "tags": tag}
    pairs = match and {one.partition("=")[0]: one.rpartition("=")[2] for one in match}
    targets = label_column[0] if label_column and len(label_column) == 1 else label_column
    columns = {"label_column": targets, "group_column": group_column, "match": pairs}
    lines = write_job(job, reading | cutting, {"file": labels} | columns, recipe, overrides or ())
    say("\n".join([f"Wrote {job}.", *lines]))
    say(f"Next: {command_line('run', job)}")


def features(
    kind: Annotated[
        str | None, typer.Argument(metavar="[KIND]", help="A family to describe.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the families of features, and the recipes."""
    from texture_core.features import FAMILIES, RECIPES
    from texture_core.features.catalogue import describe

    if kind is not None:
        sys.path.append(str(Path.cwd()))  # for a user's own module:Class
        family = describe(kind)
        if as_json:
            say_json(asdict(family))
            return
        say(f"{family.kind} (version {family.version}): {family.summary}\n\n{family.details}\n")
        rows = [
            [p.name, "unset" if p.default is None else json.dumps(p.default), p.doc]
            for p in family.parameters
        ]
        say_table(["Parameter", "Default", "Meaning"], rows)
    elif as_json:
        say_json([asdict(describe(kind)) for kind in FAMILIES])
    else:
        families = map(describe, FAMILIES)
        say_table(["Kind", "Values", ""], ([f.kind, f.width, f.summary] for f in families))
        say()
        say_table(
            ["Recipe", "Classifier", "Families"],
            (
                [
                    name,
                    recipe.model["classifier"],
                    ", ".join(f.family.kind for f in recipe.features),
                ]
                for name, recipe in RECIPES.items()
            ),
        )
