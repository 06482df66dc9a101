"""Commands that apply a model with no cluster: `predict` and `explain`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from texture_core.cli.exploring import DICOM_WITHHELD, DicomThumbnails, Mask
from texture_core.cli.outdated import tell_if_outdated
from texture_core.cli.terminal import (
    UNREADABLE_FILES,
    AsJson,
    Target,
    counted,
    say,
    say_json,
    say_table,
    tell,
    tell_target,
)
from texture_core.errors import TextureError

if TYPE_CHECKING:
    from texture_core.predicting.loaded import LoadedModel

ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", help="An exported model, a job file or a store.")
]
Trust = Annotated[
    bool,
    typer.Option("--trust", help="Let a model file import a module:Class, or download a network."),
]
Channel = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A channel's name in these files, if it differs. Can be repeated."
    ),
]
Pattern = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="How these files are named, if it differs; '' for none."),
]
MaskValue = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A value of the mask to measure. Can be repeated."),
]
Objects = Annotated[
    bool | None,
    typer.Option(help="Whether each object of a mask gets a row. By default, as in training."),
]
Tile = Annotated[
    int | None,
    typer.Option(
        metavar="SIDE", min=0, help="The side of a tile, or 0 for none. By default, as in training."
    ),
]
Level = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, help="The level of a slide to read; 0 is the sharpest."),
]
Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="How many threads to use. By default, one for each core."
    ),
]


def predict(
    model: ModelName,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write .csv, .parquet or .json."),
    ] = None,
    masks: Annotated[
        str | None,
        typer.Option("--masks", "--mask", metavar="PATH", help="A folder of masks, or one mask."),
    ] = None,
    mask_value: MaskValue = None,
    objects: Objects = None,
    tile: Tile = None,
    level: Level = None,
    channel: Channel = None,
    pattern: Pattern = None,
    workers: Threads = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Classify new images with a trained model."""
    from texture_core.predicting.loaded import Row
    from texture_core.reports.predictions import check_output, records, write_predictions

    loaded, rows, failed = _load(model, trust), [], 0
    if output:
        check_output(loaded.portable, output)
    settings = _settings(mask_value, objects, tile, level, channel, pattern)
    for result in loaded.rows(images, masks, settings, workers, tell):
        if isinstance(result, Row):
            rows.append(result)
        else:
            failed += 1
            tell(f"Cannot predict {result.id}: {result.cause}")
    if not rows:
        raise TextureError("nothing was predicted" if failed else "no images were found")
    columns = loaded.columns(rows)
    if output:
        write_predictions(columns, output)
        (tell if as_json else say)(f"Wrote {counted(len(rows), 'row')} to {output}")
    if as_json:
        say_json(records(columns))
    elif not output:
        say_table(list(columns), zip(*(map(_cell, own) for own in columns.values()), strict=True))
    if failed:
        raise typer.Exit(UNREADABLE_FILES)


def explain(
    model: ModelName,
    image: Annotated[
        str, typer.Argument(metavar="IMAGE", help="A file, or the id of one of the job's images.")
    ],
    out: Annotated[Path, typer.Argument(metavar="OUT.png", help=".png, .pdf or .svg.")],
    label: Annotated[
        str | None,
        typer.Option(
            "--label",
            "--class",
            metavar="CLASS",
            help="The class to explain. By default, the predicted one.",
        ),
    ] = None,
    target: Target = None,
    mask: Mask = None,
    mask_value: MaskValue = None,
    objects: Objects = None,
    tile: Tile = None,
    level: Level = None,
    channel: Channel = None,
    pattern: Pattern = None,
    dicom_thumbnails: DicomThumbnails = False,
    workers: Threads = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Draw which parts of an image speak for its class."""
    from texture_core.reports.explanation import check_output, finding, write_explanation

    loaded = _load(model, trust)
    check_output(loaded.portable, out)
    target = loaded.chosen(target)
    tell_target(target, loaded.targets)
    settings = _settings(mask_value, objects, tile, level, channel, pattern)
    name, plane = loaded.read_one(image, mask, settings, tell)
    evidence = loaded.evidence(name, plane, label, target, workers)
    similar = write_explanation(loaded, evidence, target, out, dicom=dicom_thumbnails)
    peak = dict(zip("xy", evidence.peak, strict=True))
    if evidence.z is not None:
        peak["z"] = evidence.z
    if as_json:
        shown = {"id": name, "prediction": evidence.prediction, "label": evidence.label}
        say_json(shown | {"peak": peak, "speaks": evidence.speaks, "similar": similar})
    else:
        place = ", ".join(f"{axis} {value}" for axis, value in peak.items())
        say(f"Wrote {out}. {finding(evidence, f'at {place}')}")
    if plane.format == "dicom" and not dicom_thumbnails:
        tell(DICOM_WITHHELD)


def _load(model: str, trust: bool) -> LoadedModel:
    from texture_core.features import FAMILIES, kernels_are_cached, warm_up
    from texture_core.predicting.loaded import load_model

    loaded = load_model(model, trust=trust)
    if model.endswith(".toml"):
        tell_if_outdated(model)
    has_kernels = any(family.kind in FAMILIES for family in loaded.families)
    if has_kernels and not kernels_are_cached(family.kind for family in loaded.families):
        tell("Compiling code for this processor. It is kept for next time.")
        warm_up(loaded.families)
    return loaded


def _settings(
    mask_value: list[str] | None,
    objects: bool | None,
    tile: int | None,
    level: int | None,
    channel: list[str] | None,
    pattern: str | None,
) -> dict[str, Any]:
    """Return the ``[images]`` settings that the options change. 0 or "" removes a setting."""
    given = {
        "mask_value": [int(v) if v.isdecimal() else v for v in mask_value] if mask_value else None,
        "objects": objects,
        "level": level,
        "channel": channel[0] if channel and len(channel) == 1 else channel or None,
    }
    removable = {"tile": tile, "pattern": pattern}
    return {key: value for key, value in given.items() if value is not None} | {
        key: value or None for key, value in removable.items() if value is not None
    }


def _cell(value: object) -> object:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else value
