"""Recognise NIfTI and NRRD files and DICOM series."""

from __future__ import annotations

from contextlib import ExitStack, suppress

from texture_core import locations
from texture_core.errors import ImageError
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.labels.keys import header_key
from texture_core.inputs.options import MAX_PIXELS
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.series import paths_of
from texture_core.inputs.sources.source import File
from texture_core.inputs.sources.tree import split
from texture_core.job.proposal.labels import Cells
from texture_core.job.proposal.trial import Table, Trial

_TRIED = 7  # files
_ABOUT_SLICES = {"sopuid", "imageuid", "slice", "instance"}
"""The gists of headers in a table that has a row for each slice."""


def with_volumes(plain: Trial, given: Table, cells: Cells) -> Trial:
    """Propose volumes, unless slices were picked from their series or have labels or masks."""
    plain = _without_scenes(plain)
    source, listed = plain.preview.source, plain.preview.listed
    if "volumes" in given or not source or source.is_stack or given.get("tile"):
        return plain.but(volumes=given.get("volumes"))
    has_files = 2 * sum(naming.is_volume(file.name) for file in listed) > len(listed)
    if not (has_files or plain.has_dicom):
        return plain
    trial = plain.but(
        "Each volume is one image. For a row for each slice, run init with --no-volumes.",
        volumes=True,
    )
    tried = trial.preview.spread(_TRIED)
    if 2 * sum(_is_volume(trial, file) for file in tried) < max(len(tried), 1):
        return plain
    if _has_rows_of_slices(trial, cells):
        return plain
    if masks := given.get("masks"):
        listings = (one.but(masks=masks).preview.listed for one in (trial, plain))
        if not any(f.mask for f in next(listings)) and any(f.mask for f in next(listings)):
            return plain
    return trial


def _without_scenes(plain: Trial) -> Trial:
    """Leave out 3D Slicer's scenes, each of which is saved with a screenshot of the same name."""
    names = {file.name for file in plain.preview.listed}
    scenes = {name.removesuffix(".mrml") for name in names if name.endswith(".mrml")}
    if not scenes:
        return plain
    shots = names & {f"{scene}.png" for scene in scenes}
    patterns = {"*Scene.png" if name.endswith("Scene.png") else split(name)[1] for name in shots}
    if len(patterns) > 1 and shots == {name for name in names if name.endswith(".png")}:
        patterns = {"*.png"}
    note = "3D Slicer's scenes and their screenshots are left out."
    return plain.but(note, exclude=["*.mrml", *sorted(patterns)])


def _is_volume(trial: Trial, file: File) -> bool:
    assert trial.preview.source
    if file.note.startswith(("series", "frames")):
        with suppress(ImageError, OSError), ExitStack() as opened:
            paths = [locations.join(trial.preview.source.root, path) for path in paths_of(file)]
            if file.members:
                from texture_core.inputs.images.formats.dicom.slices import open_slices

                return open_slices(paths, opened, MAX_PIXELS, ()).count > 2
            return any(one.stacks() for one in open_series(paths[0], opened, MAX_PIXELS)[1])
    return naming.is_volume(file.name)


def _has_rows_of_slices(trial: Trial, cells: Cells) -> bool:
    later = (path for file in trial.preview.listed for path in paths_of(file)[1:])
    names = {name for path in later for name in naming.stems_of(split(path)[1])}
    ends = [cell.replace("\\", "/").rpartition("/")[2] for own in cells.values() for cell in own]
    is_named = any(end in names and not end.isdecimal() for end in ends)
    return is_named or any(header_key(header) in _ABOUT_SLICES for header in cells)
