"""`init`: a commented job file, with the settings that seem to suit the images."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from texture_core import locations
from texture_core.errors import UsageError
from texture_core.features import RECIPES
from texture_core.job.loading import apply_override, did_you_mean
from texture_core.job.proposal import Table, propose
from texture_core.settings import unknown

_TEMPLATE = """\
# A line that starts with # is switched off; delete the # to use it. Paths start at this file.
# After any change, `texture-core run` brings the results up to date.
store = {store}  # the folder for the results
recipe = {recipe}  # "default", "cells", "radiomics", "hybrid", "shape-texture" or "glcm-gcm"

[images]
{images}

# Without [labels], the job only measures the images and makes them searchable.
{labels}

# [model]
# classifier = "svm"     # linear, kernel-ridge, svm, mahalanobis, nearest-mean or pnn
# review_below = 0.8     # mark less confident predictions for review

# [evaluation]
# protocol = "k-fold"    # or per-class, split, leave-one-out, resubstitution, none

# [cluster]              # by default, this machine's cores
# workers = 4
"""
# For each key, an example and a comment.
_IMAGES = {
    "pattern": ("{well}_s{site}_w{channel}.tif", "how the files are named"),
    "channel": (["DAPI", "GFP"], "the channels to measure, by name or by index from 0"),
    "volumes": (True, "a DICOM series, a z-stack, or a NIfTI or NRRD file is one 3-D image"),
    "masks": ("masks", "a folder of masks, named like their images"),
    "objects": (True, "a row for each object of the mask"),
    "tile": (256, "a row for each tile of a slide"),
    "level": (1, "read a reduced copy of each slide; 0 is the full resolution"),
    "tags": (["AccessionNumber"], "DICOM elements to show in the results"),
    "include": (["*.dcm"], "read only these files; `exclude` leaves files out"),
    "max_side": (2048, "shrink larger images on reading"),
    "keep_pixels": (False, "save disk space by keeping no copy of the images"),
}
_LABELS = {
    "file": ("labels.csv", "a table with columns path and label, or GeoJSON"),
    "folders": (True, "each subfolder is a class"),
    "dicom_tag": ("BodyPartExamined", "labels from a DICOM element"),
    "path_column": ("Image", "the column that names the images"),
    "match": ("AccessionNumber", "match rows to images by this, and not by their paths"),
    "label_column": ("Diagnosis", "the column to learn, or a list of several"),
    "classes": (["DMSO", "taxol"], "train on these labels alone, such as a plate's controls"),
    "continuous": (True, "the labels are measurements, such as ages"),
    "separator": ("|", "a cell lists findings, as in Edema|Mass"),
    "group_column": ("Patient", "never test on a patient or dish that was trained on"),
}
_PLACES = ("source", "masks", "file")


def write_job(
    job: Path,
    images: Table,
    labels: Table,
    recipe: str | None = None,
    overrides: Iterable[str] = (),
) -> list[str]:
    """Write the job file, and return what to tell the user.

    ``images`` and ``labels`` are the user's settings, with None for those to be proposed. Nothing
    is written if a setting or the given table cannot work.
    """
    for override in overrides:
        if not override.startswith("labels."):
            raise UsageError(
                f"init --set takes only settings such as labels.continuous=true, not {override!r}. "
                "Make any other change in the job file that init writes."
            )
        apply_override({"labels": labels}, override)
    if job.exists():
        raise UsageError(f"{job} exists already. Edit it, or delete it and run init again.")
    if recipe and recipe not in RECIPES:
        raise UsageError(unknown("recipe", recipe, RECIPES))
    images, labels = ({k: v for k, v in one.items() if v is not None} for one in (images, labels))
    for place in filter(None, map((images | labels).get, _PLACES)):
        if not locations.is_s3(place) and not os.path.exists(place):
            where = "" if os.path.isabs(place) else f" in {os.getcwd()}"
            raise UsageError(f"{place} does not exist{where}.{did_you_mean(Path(place))}")

    proposal = propose(images, labels)
    recipe = recipe or proposal.recipe
    store = job.with_suffix(".zarr")
    if store.resolve() == Path(images["source"]).resolve():
        store = job.with_name(f"{job.stem}-store.zarr")
    heading = "[labels]" if proposal.labels else "# [labels]"
    job.parent.mkdir(parents=True, exist_ok=True)
    job.write_text(
        _TEMPLATE.format(
            store=_written(_from_job(str(store), job)),
            recipe=_written(recipe),
            images=_lines(proposal.images, _IMAGES, job),
            labels=f"{heading}\n{_lines(proposal.labels, _LABELS, job)}",
        ),
        encoding="utf-8",
    )
    return [f"The images will be measured by the recipe {recipe!r}.", *proposal.lines]


def _lines(chosen: Table, keys: dict[str, tuple[Any, str]], job: Path) -> str:
    """The chosen settings, and then the others as comments."""
    chosen = chosen | {key: _from_job(chosen[key], job) for key in _PLACES if key in chosen}
    lines = [f"{key} = {_written(value)}" for key, value in chosen.items()]
    for key, (example, comment) in keys.items():
        if key not in chosen:
            lines.append(f"# {f'{key} = {_written(example)}':<30}  # {comment}")
    return "\n".join(lines)


def _written(value: Any) -> str:
    """TOML writes texts, numbers and lists as JSON does."""
    if isinstance(value, dict) and [*value] != [*value.values()]:
        return f"{{ {', '.join(f'{_written(k)} = {_written(v)}' for k, v in value.items())} }}"
    return json.dumps([*value] if isinstance(value, dict) else value, ensure_ascii=False)


def _from_job(place: str, job: Path) -> str:
    """Make a path relative if it lies beneath the job file, so that the two can move together."""
    if locations.is_s3(place):
        return place
    path, folder = Path(os.path.abspath(place)), Path(os.path.abspath(job)).parent
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
