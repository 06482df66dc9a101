"""The settings that `init` proposes, from a look at the names, a few files and the table."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from texture_core.errors import UsageError
from texture_core.inputs.options import LabelColumns
from texture_core.job.proposal.images import propose_images
from texture_core.job.proposal.labels import from_folders, from_table, labels_near
from texture_core.job.proposal.preview import first_cells
from texture_core.job.proposal.trial import Table, Trial

__all__ = ["Proposal", "Table", "propose"]

_OPTIONS = {f"labels.{key}": f"--set labels.{key}=VALUE" for key in LabelColumns.model_fields} | {
    "labels.label_column": "--label-column COLUMN",
    "labels.group_column": "--group-column COLUMN",
    "labels.match": "--match NAME=COLUMN",
    "images.pattern": "--pattern TEXT",
}


@dataclass(frozen=True)
class Proposal:
    images: Table
    labels: Table
    lines: list[str]
    """What the settings give, in sentences."""

    @property
    def recipe(self) -> str:
        if {"volumes", "masks"} <= self.images.keys():
            return "radiomics"
        channels = len(self.images.get("channel", ()))
        is_stained = channels > 1 or (channels and "pattern" in self.images)
        return "cells" if is_stained or "objects" in self.images else "default"


def propose(images: Table, labels: Table) -> Proposal:
    """Fill in what the user left open. A blank, zero or false setting turns a proposal down."""
    plain = Trial.of({"source": images["source"]})
    file = labels.get("file") or labels_near(plain)
    cells = first_cells(file) if file else {}
    trial = propose_images(plain, images, file or "", cells)
    if not file:
        chosen, lines = from_folders(trial, labels)
        return Proposal(trial.images, chosen, trial.describe(chosen) + lines)
    chosen = {"file": file} | labels
    try:
        chosen, lines = from_table(trial, chosen, cells)
    except UsageError as error:
        is_joined = "channel" in trial.images and not {"pattern", "channel"} & images.keys()
        if is_joined or "volumes" in trial.images.keys() - images.keys():
            with suppress(UsageError):  # A table that gives each file its own label knows better.
                apart = propose_images(plain, {"pattern": "", "volumes": 0} | images, file, cells)
                chosen, lines = from_table(apart, chosen, cells)
                return Proposal(apart.images, chosen, apart.describe(chosen) + lines)
        if "file" in labels:
            raise UsageError(f"{error}\nNo job file was written.{_options_for(error)}") from None
        lines = [f"Before you run it, edit [labels] or correct the {error}."]
    return Proposal(trial.images, chosen, trial.describe(chosen) + lines)


def _options_for(error: UsageError) -> str:
    """Say how `init` takes the settings that an error names, since there is no file to edit yet."""
    options = [option for setting, option in _OPTIONS.items() if setting in str(error)]
    return f" With init, the option for that is {' or '.join(options)}." if options else ""
