"""Each run's job, state and log, kept in the store so that any machine can watch or cancel it."""

from __future__ import annotations

import json
import os
import re
import secrets
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import psutil
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from texture_core.errors import TextureError
from texture_core.store.backend import Files
from texture_core.version import __version__

HEARTBEAT_SECONDS = 2.0
SILENT_IS_DEAD = timedelta(seconds=60)
ID_PATTERN = r"\d{8}-\d{6}-[0-9a-f]{8}"
_KEPT_RUNS = 100

State = Literal["queued", "running", "done", "failed", "cancelled", "dead"]


def _now() -> datetime:
    return datetime.now(UTC)


def _new_id() -> str:
    now = _now()
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond * 256 // 10**6:02x}{secrets.token_hex(3)}"


class Run(BaseModel):
    model_config = ConfigDict(defer_build=True)

    id: str = Field(default_factory=_new_id)
    command: str = "run"
    state: State = "queued"
    version: str = __version__
    started: datetime = Field(default_factory=_now)
    heartbeat: datetime = Field(default_factory=_now)
    host: str = ""
    pid: int = 0
    stage: str = ""
    done: int = 0
    total: int = 0
    seconds: dict[str, float] = {}
    libraries: dict[str, str] = {}
    summary: dict[str, Any] | None = None
    digests: dict[str, str] = {}
    """If it did every stage, a hash of its job file and of each file of labels, by name."""
    error: str | None = None
    log: list[str] = []
    pruned: bool = False
    """`gc` has dropped its job, its log and its messages."""

    @property
    def is_silent(self) -> bool:
        return _now() - self.heartbeat > SILENT_IS_DEAD

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def _path(run: str, name: str) -> str:
    return f"runs/{run}.{name}"


def register(files: Files, run: Run, request: dict[str, Any]) -> None:
    """Record what was asked for. The file's age tells `gc` when the run began."""
    files.write(_path(run.id, "request"), json.dumps(request, indent=1).encode())
    save(files, run)


def request_of(files: Files, run: str) -> dict[str, Any]:
    return dict(json.loads(files.read(_path(run, "request"))))


def save(files: Files, run: Run) -> None:
    files.write(_path(run.id, "state"), run.model_dump_json(indent=1).encode())


def note_slurm_job(files: Files, run: str, job: str) -> None:
    files.write(_path(run, "slurm"), job.encode())


def slurm_job(files: Files, run: str) -> str | None:
    path = _path(run, "slurm")
    return files.read(path).decode() if files.exists(path) else None


def ask_to_cancel(files: Files, run: str) -> None:
    files.write(_path(run, "cancel"), b"")


def is_cancelled(files: Files, run: str) -> bool:
    return files.exists(_path(run, "cancel"))


def start_times(files: Files) -> dict[str, float]:
    """Return when each run began by the store's clock, the newest first."""
    return {
        match[1]: entry.modified
        for entry in sorted(files.walk("runs"), reverse=True)
        if (match := re.fullmatch(rf"runs/({ID_PATTERN})\.request", entry.path))
    }


def load(files: Files, run: str) -> Run | None:
    try:
        record = Run.model_validate_json(files.read(_path(run, "state")))
    except (FileNotFoundError, ValidationError):
        return None
    if record.state == "running" and not _is_alive(record):
        record.state = "dead"
    return record


def _is_alive(run: Run) -> bool:
    if run.is_silent:
        return False
    try:
        return run.host != _host() or psutil.Process(run.pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _host() -> str:
    """Name this machine and its process namespace, since containers can share a host name."""
    with suppress(OSError):
        return f"{socket.gethostname()}/{os.stat('/proc/self/ns/pid').st_ino}"
    return socket.gethostname()


def is_running(files: Files, run: str) -> bool:
    record = load(files, run)
    return record is not None and record.state == "running"


@contextmanager
def running(files: Files, run: Run, on_cancel: Callable[[], None] | None = None) -> Iterator[None]:
    """Keep a registered run's heartbeat going, and record how it ends."""
    ended = threading.Event()

    def beat() -> None:
        run.heartbeat = _now()
        save(files, run)

    def keep_beating(on_cancel: Callable[[], None] | None) -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError, TextureError):  # the job meets a lasting fault for itself
                beat()
                if on_cancel and is_cancelled(files, run.id):
                    on_cancel()
                    on_cancel = None

    run.state, run.host, run.pid = "running", _host(), os.getpid()
    beat()
    heart = threading.Thread(target=keep_beating, args=(on_cancel,), daemon=True)
    heart.start()
    try:
        yield
        run.state = "done"
    except KeyboardInterrupt:
        run.state = "cancelled"
        raise
    except BaseException as error:
        is_expected = isinstance(error, TextureError | OSError)
        run.state, run.error = "failed", str(error) if is_expected else traceback.format_exc()
        raise
    finally:
        ended.set()
        heart.join()
        with suppress(OSError, TextureError):  # do not hide the cause, such as a full disk
            beat()


@contextmanager
def maintenance(files: Files, command: str) -> Iterator[Run]:
    run = Run(command=command)
    register(files, run, {})
    with running(files, run):
        yield run


def prune(files: Files, before: float) -> None:
    """Of the runs that began before this time and have ended, keep only figures, and of the oldest
    nothing. Their jobs, logs and messages can name images that have since been deleted.
    """
    for age, (run, started) in enumerate(start_times(files).items()):
        record = load(files, run)
        if started >= before or (record and record.active):
            continue
        if age >= _KEPT_RUNS:
            for name in ("state", "cancel", "slurm", "request"):
                files.delete(_path(run, name))
        elif record and not record.pruned:
            files.write(_path(run, "request"), b"{}")
            save(files, _without_text(record))


def _without_text(run: Run) -> Run:
    figures = run.summary and {k: v for k, v in run.summary.items() if isinstance(v, int | float)}
    return run.model_copy(update={"summary": figures, "error": None, "log": [], "pruned": True})
