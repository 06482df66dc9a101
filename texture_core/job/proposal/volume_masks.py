"""What `init` says about the masks of volumes: those that no scan has, and their segments."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path

import numpy as np

from texture_core import locations
from texture_core.errors import ImageError
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.options import MAX_PIXELS
from texture_core.inputs.sources import naming
from texture_core.job.proposal.preview import spread
from texture_core.job.proposal.trial import Trial

_OPENED = 12  # files
_FEW_VALUES = 16
_RTSTRUCT_CLASS = b"1.2.840.10008.5.1.4.1.1.481.3"
_HOW_TO_PAIR = (
    "name each scan's mask after it, as scan_mask.nii.gz is for scan.nii.gz or for a series in "
    "scan/, and set images.masks to the folder that holds them (with init, --masks DIR)"
)


def notes_on_masks(trial: Trial, places: list[str], *, declined: bool) -> Iterator[str]:
    """``places`` are the folders that may hold masks. The user has ``declined`` to use any."""
    if found := mask_like(trial):
        yield (
            f"Warning: some volumes hold only a few values, as masks do, such as {found}. They "
            "could not be paired with scans, and will be taken for scans themselves. Either "
            f"leave them out with images.exclude, or {_HOW_TO_PAIR}."
        )
    yield from _merged_segments(trial)
    if "masks" in trial.images or declined:
        return
    beside = (path for place in places for path in Path(place).rglob("*.n*"))
    if found := next(chain(trial.preview.masks, filter(naming.is_volume, map(str, beside))), None):
        yield (
            f"Warning: there are masks, such as {found}, but most scans have none or several, so "
            f"whole volumes will be measured. To measure only what they mark, {_HOW_TO_PAIR}."
        )
    if found := _rtstruct(trial):
        yield (
            f"Warning: whole volumes will be measured, and not what {found} outlines: "
            f"{naming.NO_RTSTRUCT}."
        )


def mask_like(trial: Trial) -> str | None:
    """The name of a NIfTI or NRRD file that is listed as a scan, but has only a few values."""
    source = trial.preview.source
    files = [file for file in trial.preview.listed if naming.is_volume(file.name)]
    # A mask packs far better than a scan, so the smallest files are the likeliest.
    smallest = sorted(files, key=lambda file: file.size)[:2]
    for file in dict.fromkeys([*smallest, *spread(files, _OPENED)]):
        if source and _has_few_values(locations.join(source.root, file.name)):
            return file.name
    return None


def _has_few_values(location: str) -> bool:
    """A scan is ruled out by the first slice that shows anything."""
    values: set[float] = set()
    with suppress(ImageError, OSError), ExitStack() as opened:
        for series in open_series(location, opened, MAX_PIXELS)[1][:1]:
            if series.shape[0] * series.shape[1] > MAX_PIXELS:
                return False
            for frame in series.all_stacks()[0].frames:
                stored = series.read(frame, 0).stored
                values.update(np.unique(np.nan_to_num(stored[stored != 0]))[: _FEW_VALUES + 1])
                if len(values) > _FEW_VALUES:
                    return False
        return bool(values)
    return False


def _merged_segments(trial: Trial) -> Iterator[str]:
    source, masked = trial.preview.source, [file for file in trial.preview.listed if file.mask]
    if not (source and source.masks) or "objects" in trial.images:
        return
    for file in spread([f for f in masked if not f.mask.endswith((".nii", ".gz"))], _OPENED):
        with suppress(ImageError, OSError), ExitStack() as opened:
            found = open_series(locations.join(source.masks, file.mask), opened, MAX_PIXELS)[1]
            if found and len(segments := found[0].segments()) > 1:
                names = ", ".join(f"{number} {name!r}" for number, name in segments.items())
                yield (
                    f"Warning: the segments of {file.mask} will be merged into one region: "
                    f"{names}. To measure only one, set images.mask_value to its number."
                )
                return


def _rtstruct(trial: Trial) -> str | None:
    source = trial.preview.source
    asides = [file for file in trial.preview.noted.values() if file.aside == "aside"]
    if not source:
        return None
    for file in spread(asides, 4 * _OPENED):
        location = locations.join(source.root, file.name)
        with suppress(OSError), locations.open_binary(location, 1024) as opened:
            if _RTSTRUCT_CLASS in opened.read(1024):
                return file.name
    return None
