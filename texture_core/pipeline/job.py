"""The job file: what it may say, and how it is read."""

from __future__ import annotations

import io
import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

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
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.options import LabelColumns, ReadOptions
from texture_core.learning.settings import EvaluationSettings, ModelSettings
from texture_core.settings import Settings, explain

_MAX_BYTES = 1 << 20
_QUOTING = "Write Windows paths in 'single quotes' or with forward slashes."


def _resolve(location: str, info: ValidationInfo) -> str:
    if not location.strip():
        raise ValueError("is empty")
    if re.search(r"[\x00-\x1f]", location):
        raise ValueError(f'{location!r} has a backslash that "..." made an escape. {_QUOTING}')
    if locations.is_s3(location):
        return location.rstrip("/")
    if "://" in location:
        raise ValueError(f"{location!r} is neither a path nor an s3:// address")
    folder = (info.context or {}).get("folder", "")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(location.replace("\\", "/"))))


Location = Annotated[str, AfterValidator(_resolve)]
Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class ImageSettings(ReadOptions):
    source: Location
    masks: Location | None = None
    include: Patterns = ()
    exclude: Patterns = ()
    keep_pixels: bool = True
    group_by_patient: bool = True

    @field_validator("channel", mode="wrap")
    @classmethod
    def _explain_channel(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("give an index from 0, a name, or a list of them") from None


class LabelSettings(LabelColumns):
    file: Location | None = None
    folders: bool = False
    dicom_tag: Annotated[str, AfterValidator(check_dicom_tag)] | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if sum(map(bool, (self.file, self.folders, self.dicom_tag))) != 1:
            raise ValueError("give exactly one of `file`, `folders = true` and `dicom_tag`")
        return self


class JobModelSettings(ModelSettings):
    origin: Location | None = Field(default=None, alias="from")
    """Another store, whose model is applied here."""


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

    @model_validator(mode="after")
    def _spares_the_source(self) -> Self:
        for place in filter(None, (self.images.source, self.images.masks)):
            if Path(place).is_relative_to(self.store):
                raise ValueError(f"`store` must not be, or contain, {place}")
        return self

    @classmethod
    def from_table(cls, table: dict[str, Any], folder: str, name: str = "the job") -> Job:
        try:
            job = cls.model_validate(table, context={"folder": folder})
        except ValidationError as error:
            raise UsageError(f"{name}: {explain(error)}") from None
        job._folder = folder
        return job

    def to_table(self) -> dict[str, Any]:
        """What the user set, with absolute paths, less shell lines: they can hold secrets."""
        shell = {"cluster": {"prologue"}}
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=shell)


def load_job(
    path: str | os.PathLike[str],
    overrides: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Job:
    """``overrides`` are ``section.key=value`` texts, read as if the file said so."""
    table = _read_toml(Path(path))
    for override in overrides:
        _override(table, override)
    if isinstance(cluster := table.setdefault("cluster", {}), dict):
        if workers is not None:
            cluster["workers"] = workers
            cluster.pop("scheduler", None)
        if scheduler is not None:
            limits = {key: cluster[key] for key in ("memory", "timeout", "wait") if key in cluster}
            where = os.path.abspath(scheduler) if is_scheduler_file(scheduler) else scheduler
            table["cluster"] = {**limits, "scheduler": where}
    return Job.from_table(table, os.path.dirname(os.path.abspath(path)), os.fspath(path))


def store_location(job_or_store: str | os.PathLike[str]) -> str:
    location = os.fspath(job_or_store)
    is_store = locations.is_s3(location) or os.path.isdir(location) or location.endswith(".zarr")
    if is_store:
        return location
    job = load_job(location)
    job.offer_modules()
    return job.store


def _read_toml(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise UsageError(f"{path} is a folder, and this command needs a job file")
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(
            f"cannot read the job file {path}: {error.strerror}. `texture-core init` writes one."
        ) from None
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} is over 1 MB, too large for a job file")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        shown = (
            line[:200].encode("ascii", "namereplace").decode()
        )  # names a curly quote or odd space
        hint = f"\n{_QUOTING}" if re.search(r'=\s*".*\\', line) else ""
        raise UsageError(f"{path} is not valid TOML: {error}:\n  {shown}{hint}") from None


def _override(table: dict[str, Any], override: str) -> None:
    dotted, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise UsageError(f"--set takes key=value, such as model.classifier=svm, not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # the shell has taken the quotes off
    *sections, key = dotted.split(".")
    if sections[:1] == ["features"] and "features" not in table:
        raise UsageError(f"--set {dotted}: the job uses a recipe, and has no [[features]] to set")
    place: Any = table
    try:
        for section in sections:
            place = (
                place[int(section)] if isinstance(place, list) else place.setdefault(section, {})
            )
        place[key] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise UsageError(f"--set {dotted}: the job has no table {'.'.join(sections)}") from None
