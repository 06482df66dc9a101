"""Recognise plates, channels, label images and slides."""

from __future__ import annotations

import os
import shlex
from contextlib import ExitStack, suppress

import numpy as np

from texture_core import locations
from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.objects import label_image
from texture_core.inputs.labels.header import is_object_header
from texture_core.inputs.labels.keys import header_key
from texture_core.inputs.options import MAX_PIXELS
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.channel_choice import ChannelChoice, find_channels
from texture_core.inputs.sources.name_pattern import NamePattern, parse_pattern
from texture_core.inputs.sources.naming import SLIDE_SUFFIXES
from texture_core.inputs.sources.usual_names import guess_pattern
from texture_core.job.proposal.labels import Cells, is_annotations
from texture_core.job.proposal.trial import Table, Trial, source_of
from texture_core.job.proposal.volume_masks import mask_like, notes_on_masks
from texture_core.job.proposal.volumes import with_volumes

_NAMES, _MASKS = 2000, 8  # looked at
_TILE = 256
_SLIDE_SIDE = 10_000
"""No camera's picture is as long as this, and no radiograph."""


def propose_images(plain: Trial, given: Table, labels: str, columns: Cells) -> Trial:
    trial = _with_pattern(with_volumes(plain, given, columns), given, [*map(header_key, columns)])
    trial = _with_channels(trial, given.get("channel"))
    trial = _with_masks(trial, given, any(map(is_object_header, columns)))
    if "volumes" in trial.images:
        declined = given.get("masks") == ""
        trial = trial.but(*notes_on_masks(trial, _mask_folders(trial), declined=declined))
    is_slide = is_annotations(labels) or _has_slides(trial)
    tile = given.get("tile", _TILE if is_slide and "objects" not in trial.images else 0)
    trial = trial.but(tile=tile, level=given.get("level"), tags=given.get("tags"))
    trial.job()  # What the user gave may not go together.
    return trial


def _unless_useless(trial: Trial) -> Trial:
    listed = trial.preview.listed
    if listed and all(file.problem for file in listed):
        name, cause = listed[0].name, listed[0].problem
        raise UsageError(f"no image can be used, so no job file was written. {name}: {cause}")
    return trial


def _with_pattern(plain: Trial, given: Table, columns: list[str]) -> Trial:
    source = plain.preview.source
    if "pattern" in given or not source or source.is_stack or "volumes" in plain.images:
        return _unless_useless(plain.but(pattern=given.get("pattern")))

    def channels_of(pattern: NamePattern) -> list[tuple[str, ...]]:
        listing = source_of(plain.images | {"pattern": pattern.text}).list("", None, _NAMES)
        choice = ChannelChoice(pattern, None)
        return [tuple(choice.by_channel(file.members)) for file in listing.files if file.members]

    names = [file.name for file in plain.preview.spread(_NAMES)]
    guess = guess_pattern([*filter(naming.may_be_image, names)], channels_of, columns)
    if guess and not guess.is_sure:
        return plain.but(
            "Each file is taken for an image. If they are channels, which belong together, "
            f"run init with --pattern {shlex.quote(guess.pattern)}"
        )
    return plain.but(pattern=guess and guess.pattern)


def _with_channels(trial: Trial, given: list[str] | None) -> Trial:
    source, text = trial.preview.source, trial.images.get("pattern")
    if text and parse_pattern(text).joins:
        if given or not source:
            return _unless_useless(trial.but(channel=given))
        common, rare = find_channels(source, parse_pattern(text))
        note = f"Most images have no channel {', '.join(rare[:10])}, so it is left out."
        return trial.but(*[note] * bool(rare), channel=common)
    if given:
        return trial.but(channel=[int(one) if one.isdecimal() else one for one in given])
    kinds = {series.channels for _, series in trial.headers}
    if len(kinds) == 1 and len(names := kinds.pop()) > 1:
        are_named = all(names) and len({*map(str.casefold, names)}) == len(names)
        return trial.but(channel=[*(names if are_named else range(len(names)))])
    return trial


def _with_masks(trial: Trial, given: Table, labels_objects: bool) -> Trial:
    """Use label images. A plane's plain mask is only mentioned, since it may not be wanted."""
    is_volume = "volumes" in trial.images
    objects = given.get("objects", labels_objects or None)
    if "masks" in given:
        masked = _unless_useless(trial.but(masks=given["masks"]))
    elif (objects is False and not is_volume) or not (found := _masks_near(trial)):
        return trial.but(objects=given.get("objects"))
    else:
        masked = found
    if is_volume and not objects and "masks" in masked.images:
        return masked.but(
            f"Only what the masks in {masked.images['masks']} mark is measured. If a mask has "
            "several lesions, set images.objects to get a row for each, or images.mask_value to "
            "choose one."
        )
    if objects is None:
        objects = not given.get("tile") and _has_label_images(masked)
    if objects and "masks" in masked.images:
        return masked.but(f"The objects come from {masked.images['masks']}.", objects=True)
    if "masks" in given:
        return masked.but(objects=given.get("objects"))
    return trial.but(
        f"There are masks in {masked.images['masks']}. To measure only what they mark, set "
        "images.masks; for a row for each thing that they mark, set images.objects too."
    )


def _mask_folders(trial: Trial) -> list[str]:
    """Where a folder of masks may be, in or beside the source."""
    source = trial.images["source"]
    above, name = os.path.split(
        source.rstrip("/") if locations.is_s3(source) else os.path.abspath(source)
    )
    twins = naming.swap_word(name, naming.IMAGE_FOLDERS, naming.MASK_FOLDERS)
    beside = [*twins, f"{name}_masks", "masks"]
    beside += naming.MASK_FOLDERS if "volumes" in trial.images else ()
    beside = [twin for twin in beside if twin != name]
    return [locations.join(source, "masks"), *(locations.join(above, twin) for twin in beside)]


def _masks_near(trial: Trial) -> Trial | None:
    """Look in and beside the source for masks that at least half of the images have."""
    places = [trial.images["source"]] * bool(trial.preview.masks or mask_like(trial))
    places += _mask_folders(trial)
    for place in dict.fromkeys(places) if trial.preview.listed else ():
        if locations.is_s3(place) or os.path.isdir(place):
            with suppress(TextureError, OSError):
                masked = trial.but(masks=place)
                listed = masked.preview.listed
                if listed and 2 * sum(bool(file.mask) for file in listed) >= len(listed):
                    return masked
    return None


def _has_label_images(trial: Trial) -> bool:
    """Whether each value lies in about one piece, unlike those of a class map or a soft edge."""
    from skimage.measure import label

    source, most, values, pieces = trial.preview.source, 0, 0, 0
    for file in trial.preview.spread(_MASKS):
        if source and source.masks and file.mask:
            with suppress(ImageError, OSError), ExitStack() as opened:
                _, found = open_series(locations.join(source.masks, file.mask), opened, MAX_PIXELS)
                if found and max(found[0].shape) < _SLIDE_SIDE:
                    frame = found[0].read(0, 0)
                    if len(np.unique(frame.stored)) > 2 and not frame.lossy:
                        labels = label_image(frame.stored, None)
                        count = int(np.count_nonzero(np.unique(labels)))
                        most, values = max(most, count), values + count
                        pieces += int(label(labels).max())
    return most >= 3 and pieces <= 1.5 * values


def _has_slides(trial: Trial) -> bool:
    names = [file.name.lower() for file in trial.preview.spread(_NAMES)]
    sides = [max(series.shape) for _, series in trial.headers if series.region]
    is_named = 2 * sum(name.endswith(SLIDE_SUFFIXES) for name in names) >= max(len(names), 1)
    return is_named or 2 * sum(side >= _SLIDE_SIDE for side in sides) > len(trial.headers)
