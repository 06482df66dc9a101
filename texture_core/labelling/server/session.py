"""What the page can ask of one job: the labeller's views and changes, and the run."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, validate_call

from texture_core.errors import TextureError, UsageError
from texture_core.job.loading import load_job
from texture_core.labelling.labeller import Labeller
from texture_core.labelling.server.runner import Runner, Status
from texture_core.reports.colours import COLOURS

_OWN = ("summary", "change", "undo", "start_run", "stop_run")
_LABELLERS = ("offers", "skip", "view", "clusters", "map", "items", "metadata", "progress")


class Step(BaseModel):
    """A method of the labeller that writes, with its arguments."""

    model_config = ConfigDict(extra="allow")

    action: Literal["give", "clear", "confirm", "add_class", "rename_class", "remove_class"]


class Session:
    """Answers the page's requests, from any thread, even before the job's first run."""

    def __init__(self, job: Path, target: str | None) -> None:
        self.runner = Runner(job)
        self._job, self._target, self._id = job, target, secrets.token_hex(8)
        self._labeller: Labeller | None = None
        self._opening, self._changing = Lock(), Lock()
        self._done: dict[str, list[str]] = {}
        """For each change's key, the tokens of its steps that have been saved."""
        load_job(job)  # a mistaken job or target is told in the terminal
        self._problem = self._catch_up()

    @property
    def is_ready(self) -> bool:
        return self._labeller is not None

    @property
    def labeller(self) -> Labeller:
        if self._labeller is None:
            raise TextureError(self._problem)
        return self._labeller

    def answer(self, name: str, arguments: dict[str, Any]) -> Any:
        if name not in (*_OWN, *_LABELLERS):
            raise UsageError(f"there is no request {name!r}")
        return _call(getattr(self if name in _OWN else self.labeller, name), arguments)

    def summary(self) -> dict[str, Any]:
        run = self.runner.status()
        if run["state"] != "running":  # what a run publishes on its way may lack an index
            self._problem = self._catch_up()
        known = {"server": self._id, "run": run, "colours": COLOURS, "problem": self._problem}
        if (labeller := self._labeller) is None:
            return known | {"ready": False, "classes": [], "metadata": [], "noun": "image"}
        snapshot = labeller.archive.snapshot
        return {
            **known,
            **self._labels(),
            "ready": True,
            "file": labeller.path,
            "target": labeller.target,
            "items": len(labeller),
            "noun": snapshot.noun,
            "metadata": snapshot.metadata,
        }

    def change(self, key: str, steps: list[Step]) -> dict[str, Any]:
        """The page sends a change until it is answered, so the steps of a key are done once."""
        with self._changing:
            self._labels()
            done = self._done.setdefault(key, [])
            for step in steps[len(done) :]:
                done.append(_call(getattr(self.labeller, step.action), step.model_extra or {}))
            return self._labels()

    def undo(self, key: str, undoes: str) -> dict[str, Any]:
        with self._changing:
            self._labels()
            if undoes not in self._done:
                raise UsageError("a change from before the server's restart cannot be undone")
            for token in reversed(self._done[undoes]):
                self.labeller.undo(token)
            return self._labels()

    def start_run(self) -> Status:
        self.runner.start()
        return self.runner.status()

    def stop_run(self) -> Status:
        self.runner.stop()
        return self.runner.status()

    def _labels(self) -> dict[str, Any]:
        """The classes, and a version that differs whenever a view may."""
        labeller, stamp = self.labeller, ""
        with suppress(FileNotFoundError):
            file = os.stat(labeller.path)
            stamp = f"{file.st_ino} {file.st_mtime_ns} {file.st_size}"
        try:
            classes = list(labeller.classes().items())
        except UsageError as error:  # the file is at fault, so the page must keep its changes
            raise TextureError(str(error)) from None
        return {"classes": classes, "version": f"{labeller.archive.snapshot.number} {stamp}"}

    def _catch_up(self) -> str:
        """Open the newest snapshot, or say what the store still lacks."""
        with self._opening:
            try:
                if self._labeller is None:
                    self._labeller = Labeller(self._job, self._target)
                elif self._labeller.is_stale():
                    self._labeller.refresh()
            except UsageError:
                raise
            except TextureError as error:
                return str(error)
        return ""


def _call(method: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    return validate_call(method)(**arguments)
