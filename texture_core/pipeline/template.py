"""`init`: a commented job file, with the labels that seem to go with the images."""

from __future__ import annotations

import json
import os
from pathlib import Path

from texture_core import locations
from texture_core.errors import UsageError
from texture_core.features import RECIPES
from texture_core.inputs.side_files import is_side_file
from texture_core.settings import unknown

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
# related images are never split between training and testing.

# [model]
# classifier = "svm"     # kernel-ridge, svm, mahalanobis, nearest-mean or pnn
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
    """Returns a sentence that says where the labels will come from."""
    if job.exists():
        raise UsageError(f"{job} exists already; edit it, or choose another name")
    if recipe not in RECIPES:
        raise UsageError(unknown("recipe", recipe, RECIPES))
    for place in filter(None, (images, labels)):
        if not locations.is_s3(place) and not os.path.exists(place):
            raise UsageError(f"{place} does not exist")

    chosen: dict[str, str] = {}
    labels = labels or _table_near(Path(images))
    if labels:
        chosen, found = {"file": _quoted(labels, job)}, f"The labels come from {labels}."
    elif 2 <= (classes := _subfolders(Path(images))) <= _MOST_CLASS_FOLDERS:
        chosen = {"folders": _LABEL_CHOICES["folders"]}
        found = f"Its {classes} subfolders are taken for classes; if they are not, edit [labels]."
    else:
        found = "No labels were found, so it stores features only. To classify, edit [labels]."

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


def _quoted(place: str, job: Path) -> str:
    """Relative to the job file for what lies beneath it, so that the two can move together."""
    if not locations.is_s3(place):
        path, folder = Path(os.path.abspath(place)), Path(os.path.abspath(job)).parent
        place = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return json.dumps(place, ensure_ascii=False)


def _table_near(images: Path) -> str | None:
    candidates = (folder / name for folder in (images, images.parent) for name in _TABLE_NAMES)
    return next((str(path) for path in candidates if images.exists() and path.is_file()), None)


def _subfolders(images: Path) -> int:
    if not images.is_dir() or images.suffix == ".zarr":
        return 0
    return sum(
        path.is_dir() and path.suffix != ".zarr" and not is_side_file(path.name)
        for path in images.iterdir()
    )
