"""Read a job file, with what the command line changes in it."""

from __future__ import annotations

import io
import os
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from texture_core import locations
from texture_core.cluster.settings import is_scheduler_file
from texture_core.errors import UsageError
from texture_core.job.schema import QUOTING, Job

_MAX_BYTES = 1 << 20
_LIMITS = ("memory", "timeout", "wait")


def load_job(
    path: str | os.PathLike[str],
    overrides: Iterable[str] = (),
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Job:
    """Read and check a job file, so that ``run`` can take it with other settings.

    Parameters
    ----------
    path
        The job file. Relative paths in the job start at its folder.
    overrides
        Texts of the form ``section.key=value``, as for ``--set``.
    workers, scheduler
        A number of workers or a Dask scheduler, to use in place of what ``[cluster]`` says.

    Examples
    --------
    >>> load_job("job.toml", ["model.classifier=svm"]).model.classifier
    'svm'
    """
    table = _read_toml(Path(path))
    for override in overrides:
        apply_override(table, override)
    if isinstance(cluster := table.get("cluster", {}), dict):
        table["cluster"] = on_cluster(cluster, workers, scheduler)
    place = os.path.abspath(path)
    return Job.from_table(table, os.path.dirname(place), os.fspath(path), place)


def on_cluster(
    cluster: dict[str, Any], workers: int | None, scheduler: str | None
) -> dict[str, Any]:
    """A ``[cluster]`` table, as ``--workers`` or ``--scheduler`` changes it."""
    if scheduler is not None:
        limits = {key: value for key, value in cluster.items() if key in _LIMITS}
        where = os.path.abspath(scheduler) if is_scheduler_file(scheduler) else scheduler
        return {**limits, "scheduler": where}
    if workers is not None:
        return {key: cluster[key] for key in cluster.keys() - {"scheduler"}} | {"workers": workers}
    return cluster


def names_a_store(location: str) -> bool:
    return locations.is_s3(location) or os.path.isdir(location) or location.endswith(".zarr")


def store_location(job_or_store: str | os.PathLike[str]) -> str:
    location = os.fspath(job_or_store)
    if names_a_store(location):
        return location
    job = load_job(location)
    job.offer_modules()
    return job.store


def did_you_mean(missing: Path) -> str:
    """Return a question, with a space before it, about a name that is nearly the missing one."""
    with suppress(OSError):
        names = os.listdir(missing.parent)
        alike = [name for name in names if name == f"{missing.name}.toml"]
        if alike := alike or get_close_matches(missing.name, names, n=1, cutoff=0.8):
            return f" Did you mean {missing.with_name(alike[0])}?"
    return ""


def _read_toml(path: Path) -> dict[str, Any]:
    if path.is_dir():
        raise UsageError(f"{path} is a folder, and this command needs a job file")
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except OSError as error:
        remedy = did_you_mean(path) or " `texture-core init` writes one."
        raise UsageError(f"cannot read the job file {path}: {error.strerror}.{remedy}") from None
    if path.suffix != ".toml" and (b"\0" in content or path.suffix.lower() in (".csv", ".tsv")):
        raise UsageError(
            f"{path} is not a job file. This command needs the file that `texture-core init` "
            "wrote, such as job.toml."
        )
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
        shown = line[:200].encode("ascii", "namereplace").decode()  # names a curly quote
        hint = f"\n{QUOTING}" if re.search(r'=\s*".*\\', line) else ""
        if re.match(r"[^=]*=[\s\[]*(?!true|false)[A-Za-z]", line):
            hint = '\nText needs straight quotes, as in source = "scans" or classes = ["a", "b"].'
        if re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
            hint = "\nWrite true and false in lower case."
        raise UsageError(f"{path} is not valid TOML: {error}:\n  {shown}{hint}") from None


def apply_override(table: dict[str, Any], override: str) -> None:
    dotted, equals, text = (part.strip() for part in override.partition("="))
    if not equals:
        raise UsageError(f"--set takes key=value, such as model.classifier=svm, not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # The shell has taken the quotes off, from the names in a list too.
        if listed := re.fullmatch(r"\[([^\[\]\"']+)\]", text):
            value = [name.strip() for name in listed[1].split(",")]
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
