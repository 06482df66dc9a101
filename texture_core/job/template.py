"""`init`: a commented job file, with the labels that seem to go with the images."""

from __future__ import annotations

import json
import os
from pathlib import Path

import pandas as pd

from texture_core import locations
from texture_core.errors import TextureError, UsageError
from texture_core.features import RECIPES
from texture_core.inputs.labels.items import Outline
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.labels.preview import Preview
from texture_core.inputs.options import LabelColumns
from texture_core.settings import unknown
from texture_core.wording import classes_with_counts

_TABLE_NAMES = ("labels.csv", "labels.xlsx", "labels.tsv", "labels.parquet")
_MOST_CLASS_FOLDERS = 100

_TEMPLATE = """\
# Relative paths start at this file. `texture-core run` does whatever is out of date.
store = {store}
recipe = {recipe}  # "default", or a paper's: "shape-texture" or "glcm-gcm"

[images]
source = {source}
# masks = "masks"        # matched by relative path, whatever the suffix
# include = ["*.dcm"]    # patterns as in .gitignore; there is `exclude` too
# channel = 0            # for images with several channels: an index, a name or a list
# max_side = 2048        # shrink larger images on reading
# keep_pixels = false    # store features only, and read the files again at need

# Without [labels], the job stores features and a search index, and trains nothing.
{labels}
# A table has the columns path and label. Add `group` (patient, specimen, dish) so that
# related images are never split between training and testing. For other headers:
# path_column = "Image"
# label_column = "Diagnosis"
# group_column = "Patient"

# [model]
# classifier = "svm"     # linear, kernel-ridge, svm, mahalanobis, nearest-mean or pnn
# review_below = 0.8     # mark less confident predictions for review

# [evaluation]
# protocol = "k-fold"    # or per-class, split, leave-one-out, resubstitution, none

# [cluster]              # by default, this machine's cores
# workers = 4
"""
_LABEL_CHOICES = {
    "file": '"labels.csv"    # CSV, Excel or Parquet',
    "folders": "true         # each subfolder is a class",
    "dicom_tag": '"BodyPartExamined"',
}


def write_job(job: Path, images: str, labels: str | None, recipe: str = "default") -> str:
    """Returns sentences that name the classes. Nothing is written if ``labels`` cannot work."""
    if job.exists():
        raise UsageError(f"{job} exists already; edit it, or choose another name")
    if recipe not in RECIPES:
        raise UsageError(unknown("recipe", recipe, RECIPES))
    for place in filter(None, (images, labels)):
        if not locations.is_s3(place) and not os.path.exists(place):
            raise UsageError(f"{place} does not exist")

    chosen, found = _find_labels(job, images, labels)
    label_lines = [
        f"{key} = {chosen[key]}" if key in chosen else f"# {key} = {example}"
        for key, example in _LABEL_CHOICES.items()
    ]
    store = job.with_suffix(".zarr")
    if store.resolve() == Path(images).resolve():
        store = job.with_name(f"{job.stem}-store.zarr")
    job.parent.mkdir(parents=True, exist_ok=True)
    job.write_text(
        _TEMPLATE.format(
            store=_quoted(str(store), job),
            recipe=json.dumps(recipe),
            source=_quoted(images, job),
            labels="\n".join(["[labels]" if chosen else "# [labels]", *label_lines]),
        ),
        encoding="utf-8",
    )
    return found


def _find_labels(job: Path, images: str, labels: str | None) -> tuple[dict[str, str], str]:
    """The line for [labels], if any, and what to tell the user."""
    try:
        preview, unlisted = Preview.of(images), ""
    except UsageError:
        raise
    except (TextureError, OSError) as error:  # The job may be meant for another machine.
        preview = Preview(pd.Series([], dtype="str"), is_whole=False)
        unlisted = f" The images could not be listed: {error}"

    table = labels or _table_near(Path(images))
    if not table:
        chosen, found = _from_folders(preview)
        return chosen, found + unlisted
    try:
        found = _from_table(preview, table, images)
    except UsageError as error:
        if labels:
            raise UsageError(
                f"{error}. No job file was written; to change a setting, run init without "
                "--labels and edit [labels]"
            ) from None
        found = f"Before you run it, edit [labels] or correct the {error}."
    return {"file": _quoted(table, job)}, found + unlisted


def _from_table(preview: Preview, table: str, images: str) -> str:
    labels = open_labels(table, LabelColumns(), Outline(os.path.abspath(images)))
    classes = preview.table_classes(labels)
    unmatched = sum(labels.classes().values()) - sum(classes.values())
    blank = classes.pop("", 0)
    found = f"The labels come from {table}.\nClasses: {classes_with_counts(classes)}."
    if blank:
        found += f" Rows with a blank label: {blank:,}."
    if unmatched:
        found += f" Rows that match no image: {unmatched:,}."
    if not preview.is_whole:
        found += " `run` will match the rows to the images."
    return found


def _from_folders(preview: Preview) -> tuple[dict[str, str], str]:
    nothing = "No labels were found, so it stores features only. To classify, edit [labels]."
    try:
        classes = preview.folder_classes()
    except UsageError as error:
        return {}, f"{nothing}\nThe subfolders give none: {error}."
    if len(classes) > _MOST_CLASS_FOLDERS:
        return {}, f"{nothing}\nIts {len(classes):,} subfolders seem too many to be classes."
    if len(classes) < 2:
        return {}, nothing
    seen = "" if preview.is_whole else f" among {len(preview.files):,} of the files"
    return {"folders": _LABEL_CHOICES["folders"]}, (
        f"Its {len(classes)} subfolders are taken for classes; if they are not, edit [labels].\n"
        f"Classes{seen}: {classes_with_counts(classes)}."
    )


def _quoted(place: str, job: Path) -> str:
    """Relative to the job file for what lies beneath it, so that the two can move together."""
    if not locations.is_s3(place):
        path, folder = Path(os.path.abspath(place)), Path(os.path.abspath(job)).parent
        place = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return json.dumps(place, ensure_ascii=False)


def _table_near(images: Path) -> str | None:
    candidates = (folder / name for folder in (images, images.parent) for name in _TABLE_NAMES)
    return next((str(path) for path in candidates if images.exists() and path.is_file()), None)
