"""Change the file of labels, so that no writer loses another's work, and take changes back."""

from __future__ import annotations

import glob
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import locket

from texture_core.errors import DiskFullError, TextureError
from texture_core.inputs.labels.edits import Edit, Edits, Key, content_of
from texture_core.inputs.labels.fingerprints import Present
from texture_core.store.backend import PARTIAL, Files

_PATIENCE = 30
"""Seconds to wait for another writer."""

_DRAFT = "[0-9a-f]" * 12 + PARTIAL

Rows = Mapping[Key, Edit | None]
"""None stands for no row."""


class EditsFile:
    """Each change reads the file under a lock and replaces it whole, so readers need no lock."""

    def __init__(
        self, path: str, sole: str, shared: bool, present: Callable[[], Present] | None = None
    ) -> None:
        """``sole`` is what the file calls a job's only target.

        With ``present``, rows are read, and so saved, under the ids that their images have there.
        """
        self.path, self._sole, self._shared, self._present = path, sole, shared, present
        self._content: bytes | None = None
        self._edits = Edits()
        self._steps: dict[str, tuple[Rows, Rows]] = {}
        """For each change's token, the rows before it and after it."""

    def forget(self) -> None:
        """Read the file afresh next time, since the images have changed."""
        self._content, self._edits = None, Edits()

    def read(self) -> Edits:
        """The same object for as long as the file is the same."""
        if (content := content_of(self.path)) != self._content:
            edits = Edits() if content is None else Edits.from_bytes(content, self.path, self._sole)
            self._edits = edits.followed(self._present()) if self._present else edits
            self._content = content
        return self._edits

    def change(self, decide: Callable[[], Rows]) -> str:
        """Save the rows that ``decide`` gives under the lock, and return a token for ``undo``.

        If it gives rows for classes, those come first, in its order.
        """
        (before, rows), token = self._write(decide), secrets.token_hex(8)
        if rows:
            # The rows of classes are all kept, for their order.
            earlier = {k: edit for k, edit in before.rows.items() if k in rows or k.name}
            self._steps[token] = earlier, rows
        return token

    def undo(self, token: str | None) -> bool:
        """Rows that have been changed again since then are left as they are."""
        token = token or next(reversed(self._steps), "")
        if token not in self._steps:
            return False
        before, after = self._steps[token]

        def decide() -> Rows:
            now = self.read().rows
            back = {k: before.get(k) for k, edit in after.items() if _same(now.get(k), edit)}
            return {key: now.get(key) for key in before if key.name} | back

        self._write(decide)
        del self._steps[token]
        return True

    def _write(self, decide: Callable[[], Rows]) -> tuple[Edits, Rows]:
        place = Path(self.path).resolve()  # a link stays a link
        lock = place.with_name(f".{place.name}.lock")
        try:
            lock.touch(0o666 if self._shared else 0o600)
            with locket.lock_file(str(lock), timeout=_PATIENCE):
                if not self._steps:  # a writer that was killed may have left its draft
                    for draft in place.parent.glob(f"{glob.escape(place.name)}.{_DRAFT}"):
                        draft.unlink()
                wanted, before = decide(), self.read()
                rows = {key: edit for key, edit in wanted.items() if before.rows.get(key) != edit}
                keys = {key: None for key in wanted if key.name} | before.rows | rows
                after = replace(before, rows={key: edit for key, edit in keys.items() if edit})
                if rows:
                    content = after.to_bytes()
                    Files.at(str(place.parent), self._shared).write(place.name, content)
                    self._content, self._edits = content, after
        except locket.LockError:
            raise TextureError(
                f"another program keeps {self.path} locked. Nothing was saved."
            ) from None
        except DiskFullError:
            raise DiskFullError(
                f"the disk that holds {self.path} is full. Nothing was saved."
            ) from None
        except OSError as error:
            raise TextureError(
                f"cannot save {self.path}: {error.strerror}. Close it, if a spreadsheet has it."
            ) from None
        return before, rows


def _same(one: Edit | None, other: Edit | None) -> bool:
    """Whether they say the same of one image. It may have been drawn at random since."""
    first, second = (e and e._replace(chosen="", others=()) for e in (one, other))
    return first == second
