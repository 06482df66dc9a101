"""What a job file may say."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

import xxhash
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from texture_core import locations
from texture_core.cluster.settings import ClusterSettings, is_scheduler_file
from texture_core.errors import UsageError
from texture_core.inputs.images.dicom_tags import check_dicom_tag, keyword_of
from texture_core.inputs.options import Keyword, LabelColumns, ReadOptions
from texture_core.inputs.side_files import EDITS_SUFFIX
from texture_core.inputs.sources.name_pattern import COLUMNS, RENAMED, channel_key
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.settings import Settings, as_list, explain

QUOTING = "Write Windows paths in 'single quotes' or with forward slashes."


def _resolve(location: str, info: ValidationInfo) -> str:
    if not location.strip():
        raise ValueError("is empty")
    if re.search(r"[\x00-\x1f]", location):
        raise ValueError(f'{location!r} has a backslash that "..." made an escape. {QUOTING}')
    if locations.is_s3(location):
        return location.rstrip("/")
    if "://" in location:
        raise ValueError(f"{location!r} is neither a path nor an s3:// address")
    folder = (info.context or {}).get("folder", "")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(location.replace("\\", "/"))))


Location = Annotated[str, AfterValidator(_resolve)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class ImageSettings(ReadOptions):
    source: Location
    masks: Location | None = None
    include: Patterns = ()
    exclude: Patterns = ()
    keep_pixels: bool = True
    group_by_patient: bool = True
    group_by_study: bool = True

    @field_validator("channel", mode="wrap")
    @classmethod
    def _explain_channel(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("give an index from 0, a name, or a list of them") from None

    @model_validator(mode="after")
    def _suits_the_pattern(self) -> Self:
        pattern = self.name_pattern
        if pattern and (twice := set(pattern.parts) & set(self.tags)):
            raise ValueError(f"{min(twice)} is both a part of `pattern` and one of the `tags`")
        if pattern and pattern.joins and self.channel is not None:
            listed = self.channel if isinstance(self.channel, tuple) else (self.channel,)
            if len({channel_key(str(one)) for one in listed}) < len(listed):
                raise ValueError("`channel` names one channel twice")
        return self

    @model_validator(mode="after")
    def _has_masks_for_objects(self) -> Self:
        if self.objects and self.masks is None:
            raise ValueError("`objects` needs `masks`, the label images that mark them")
        return self


class LabelSettings(LabelColumns):
    file: Location | None = None
    folders: bool = False
    dicom_tag: Keyword | None = None

    @model_validator(mode="before")
    @classmethod
    def _learn_the_listed_numbers(cls, values: Any) -> Any:
        """``continuous = ["age"]`` alone is about the table's column age, and no other."""
        is_of_table = isinstance(values, dict) and values.get("file")
        if is_of_table and isinstance(names := values.get("continuous"), list):
            return {"label_column": names, **values}
        return values

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        origins = sum(map(bool, (self.file, self.folders, self.dicom_tag)))
        if origins > 1 or not (origins or self.label_column or self.group_column):
            raise ValueError(
                "give exactly one of `file`, `folders = true` and `dicom_tag`, "
                "or only a `label_column` that names metadata"
            )
        if self.match and not self.file:
            raise ValueError("`match` joins the rows of a table, so it needs `file`")
        return self

    @property
    def has_origin(self) -> bool:
        """Whether it says where labels come from, and does not only name their groups."""
        return bool(self.file or self.folders or self.dicom_tag or self.label_column)

    @property
    def targets_in_metadata(self) -> tuple[str, ...]:
        """``label_column`` names metadata only where the labels have no other origin."""
        return () if self.file or self.folders or self.dicom_tag else self.label_column

    def tags(self, images: ImageSettings) -> tuple[str, ...]:
        """The DICOM elements to keep: those in ``images.tags``, and those that are named here."""
        names = self.match if self.file else [*self.targets_in_metadata, self.group_column or ""]
        parts = images.name_pattern.parts if images.name_pattern else ()
        known = {"", "well", "row", "column", "field", *map(str.lower, (*parts, *images.tags))}
        named = (keyword_of(name) for name in names if name.lower() not in known)
        return tuple(dict.fromkeys([*images.tags, *map(check_dicom_tag, filter(None, named))]))


class JobModelSettings(ModelSettings):
    origin: Location | None = Field(default=None, alias="from")
    """A model file, or another store, whose model is applied here."""
    trust: bool = False
    """Let that file import the families of users' own that it names, and download its network."""


class JobClusterSettings(ClusterSettings):
    @field_validator("scheduler")
    @classmethod
    def _resolve_file(cls, scheduler: str | None, info: ValidationInfo) -> str | None:
        return (
            _resolve(scheduler, info) if scheduler and is_scheduler_file(scheduler) else scheduler
        )


class Job(Settings):
    store: Location
    recipe: str = "default"
    shared: bool = False
    """Create files as the umask says, instead of for their owner alone."""
    images: ImageSettings
    labels: LabelSettings | None = None
    features: tuple[dict[str, Any], ...] = ()
    model: JobModelSettings = JobModelSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    cluster: JobClusterSettings = JobClusterSettings()

    _folder: str = ""
    _file: str | None = None

    @property
    def file(self) -> str | None:
        return self._file

    @property
    def edits_file(self) -> str | None:
        """Where the labelling page keeps its changes. None for a job that came from no file."""
        return self._file and self._file.removesuffix(".toml") + EDITS_SUFFIX

    def file_digests(self) -> dict[str, str]:
        """Hash the local files that a user edits between runs: the job's own, and its labels."""
        table = self.labels.file if self.labels else None
        digests = {}
        for path in (Path(name) for name in (self.file, table, self.edits_file) if name):
            with suppress(OSError):
                digests[path.name] = xxhash.xxh3_64_hexdigest(path.read_bytes())
        return digests

    @property
    def sole_target(self) -> str:
        """The only target's name in ``edits_file``, so that its rows never pass to another one."""
        columns = self.labels.label_column if self.labels else ()
        return columns[0] if len(columns) == 1 else ""

    @property
    def folder(self) -> str:
        """Where relative paths start, and where a user's own family may live."""
        return self._folder

    def offer_modules(self) -> None:
        """Let a user's own family be imported from beside the job file."""
        if self.folder not in sys.path:
            sys.path.append(self.folder)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(values.get("features"), dict):
            raise ValueError("each family goes in a table headed [[features]], with two brackets")
        for section in values.values():
            for key in ("store", "recipe", "shared"):
                if isinstance(section, dict) and key in section:
                    raise ValueError(f"`{key}` belongs above the first [section]")
        return values

    @field_validator("labels")
    @classmethod
    def _know_renamed_parts(cls, labels: Any, info: ValidationInfo) -> Any:
        """Without a table, `label_column = "label"` can only mean the pattern's {label}."""
        pattern = getattr(info.data.get("images"), "name_pattern", None)
        if not (labels and pattern) or labels.file:
            return labels
        known = {name: RENAMED + name for name in COLUMNS if RENAMED + name in pattern.parts}
        named = {
            "label_column": tuple(known.get(name, name) for name in labels.label_column),
            "group_column": known.get(labels.group_column, labels.group_column),
        }
        return labels.model_copy(update={k: v for k, v in named.items() if v != getattr(labels, k)})

    @model_validator(mode="after")
    def _store_is_outside_the_source(self) -> Self:
        for place in filter(None, (self.images.source, self.images.masks)):
            if Path(place).is_relative_to(self.store):
                raise ValueError(f"`store` must not be, or contain, {place}")
        return self

    @classmethod
    def from_table(
        cls, table: dict[str, Any], folder: str, name: str = "the job", file: str | None = None
    ) -> Job:
        try:
            job = cls.model_validate(table, context={"folder": folder})
        except ValidationError as error:
            raise UsageError(f"{name}: {explain(error)}") from None
        job._folder, job._file = folder, file
        if file and job.labels and job.labels.file == job.edits_file:
            raise UsageError(
                f"{name}: labels.file is the labelling page's own file, which `run` reads anyway. "
                "Remove the setting, or name a copy of the file."
            )
        return job

    def to_table(self) -> dict[str, Any]:
        """Return what the user set, with absolute paths. The prologue can hold secrets, and is left
        out.
        """
        shell = {"cluster": {"prologue"}}
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=shell)
