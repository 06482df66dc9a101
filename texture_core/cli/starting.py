"""Commands for getting started."""

from __future__ import annotations

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from texture_core.cli.running import Workers, run_showing_progress
from texture_core.cli.terminal import AsJson, JobFile, say, say_json, say_table


def _command() -> str:
    """Return the words that start this installation, which need not be on the PATH."""
    import shutil

    if shutil.which("texture-core"):
        return "texture-core"
    is_module = sys.argv[0].endswith("__main__.py")
    return shlex.join([sys.executable, "-m", "texture_core"] if is_module else sys.argv[:1])


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("texture-core-demo"),
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole job on bundled pictures, offline."""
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
        f"  {_command()} init my-job.toml --images PATH/TO/IMAGES\n"
        f"  {_command()} run my-job.toml"
    )


def init(
    job: JobFile,
    images: Annotated[
        str, typer.Option(metavar="DIR", help="A folder, s3:// prefix or Zarr stack.")
    ],
    labels: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A CSV, Excel or Parquet table, or QuPath's GeoJSON."),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="One that `features` lists, such as default or cells.")
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(help="Such as '{well}_s{site}_w{channel}.tif', or '' for none.")
    ] = None,
    channel: Annotated[list[str] | None, typer.Option(help="A channel to measure.")] = None,
    masks: Annotated[
        str | None, typer.Option(metavar="DIR", help="Masks or label images, or '' for none.")
    ] = None,
    volumes: Annotated[
        bool | None, typer.Option(help="Whether a DICOM series or a z-stack is one 3-D image.")
    ] = None,
    objects: Annotated[
        bool | None, typer.Option(help="Whether each object of a mask gets a row.")
    ] = None,
    tile: Annotated[
        int | None, typer.Option(metavar="SIDE", help="Give each tile a row; 0 for none.")
    ] = None,
    level: Annotated[int | None, typer.Option(help="The level of a pyramid to read.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="A DICOM element to keep.")] = None,
    label_column: Annotated[list[str] | None, typer.Option(help="A column to learn.")] = None,
    group_column: Annotated[
        str | None, typer.Option(help="The column or metadata of patients, wells or dishes.")
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=COLUMN]", help="Metadata to join the table's rows on."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Any key of [labels], as in labels.continuous=true."
        ),
    ] = None,
) -> None:
    """Write a commented job file, with settings that suit the images and their labels.

    --channel, --tag, --label-column, --match and --set can be repeated.
    """
    from texture_core.job.template import write_job

    reading = {"source": images, "pattern": pattern, "channel": channel, "masks": masks}
    cutting = {"volumes": volumes, "objects": objects, "tile": tile, "level": level, "tags": tag}
    pairs = match and {one.partition("=")[0]: one.rpartition("=")[2] for one in match}
    targets = label_column[0] if label_column and len(label_column) == 1 else label_column
    columns = {"label_column": targets, "group_column": group_column, "match": pairs}
    lines = write_job(job, reading | cutting, {"file": labels} | columns, recipe, overrides or ())
    say("\n".join([f"Wrote {job}.", *lines]))
    say(f"Next: {_command()} run {shlex.quote(str(job))}")


def features(
    kind: Annotated[str | None, typer.Argument(metavar="[KIND]", help="Describe this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the feature families and recipes, or describe one family."""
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
