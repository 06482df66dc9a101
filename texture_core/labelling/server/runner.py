"""`texture-core run` in a process of its own, so that labelling goes on meanwhile."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Literal, TypedDict

from texture_core.errors import TextureError
from texture_core.job.loading import load_job
from texture_core.store import runs
from texture_core.store.backend import Files

_SHOWN_BYTES = 1 << 14
_PUBLISHED = (0, 3, 4)
"""The exit statuses of a run that came to its end."""


class Status(TypedDict, total=False):
    state: Literal["idle", "running", "done", "failed", "stopped"]
    stage: str
    done: int
    total: int
    output: str
    """The end of what the command printed."""


class Runner:
    """One run at a time. It outlives the server, so it prints to a file and not to a pipe."""

    def __init__(self, job: Path) -> None:
        self._job = job.absolute()
        self._lock, self._files = threading.Lock(), ExitStack()
        self._process: subprocess.Popen[bytes] | None = None
        self._status = Status(state="idle")

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        with self._lock:
            if self.is_running:
                return
            self._files.close()
            self._out, self._err = (
                self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                for _ in range(2)
            )
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "texture_core", "run", self._job],
                stdin=subprocess.DEVNULL,
                stdout=self._out,
                stderr=self._err,
                env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
            )
            self._status = Status(state="running")
            self._is_stopping = False

    def stop(self) -> None:
        """The run keeps its finished work, as it does after Ctrl-C."""
        with self._lock:
            if self._process and self.is_running:
                self._is_stopping = True
                self._process.terminate()

    def status(self) -> Status:
        with self._lock:
            if self.is_running:
                return self._status | self._progress()
            if self._process and self._status["state"] == "running":
                self._status = self._status | self._outcome(self._process.returncode)
                self._files.close()
            return self._status

    def _progress(self) -> Status:
        with suppress(OSError, TextureError, StopIteration):  # the store may not be there yet
            files = Files.at(load_job(self._job).store)
            record = runs.load(files, next(iter(runs.start_times(files))))
            if record and record.active:
                return Status(stage=record.stage, done=record.done, total=record.total)
        return Status()

    def _outcome(self, code: int) -> Status:
        if code in _PUBLISHED:
            return Status(state="done", output=_end_of(self._out))
        if self._is_stopping:
            return Status(state="stopped", output="Its finished work is kept.")
        return Status(state="failed", output=_end_of(self._err) or f"It ended with status {code}.")


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _SHOWN_BYTES))
    return file.read().decode(errors="replace").strip()
