"""Where compiled kernels are kept. Finding that out does not import Numba."""

from __future__ import annotations

import hashlib
import os
import platform
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import platformdirs


@cache
def folder() -> Path | None:
    """A folder for exactly this source code, or None where nothing can be written.

    Numba notices an edit to a kernel's own file only, and would serve stale code after an edit to
    a function that it calls. Naming the folder after all the sources rules that out.
    """
    digest = hashlib.sha256(f"{sys.version} {platform.machine()} {version('numba')}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir()
    path = Path(root, "texture-core", f"kernels-{digest.hexdigest()[:16]}")
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        return None
    # Whoever owns the folder chooses the code that runs.
    return path if sys.platform == "win32" or path.stat().st_uid == os.getuid() else None


@contextmanager
def entry(name: str) -> Iterator[Path | None]:
    """The folder in which to load or compile one version of one kernel, with only sound files.

    Numba numbers a function's files as they come, so processes that compile at the same time could
    swap them. With a folder for each version, there is only ever one.

    Numba also runs whatever it reads. So each file that it writes gets a seal: an empty file named
    after the content. A file without one is removed, and Numba compiles it again. That needs no
    lock, because Numba writes files whole and takes a missing one for a miss.
    """
    if not (root := folder()):
        yield None
        return
    path = root / _digest(name.encode())
    sound = set()
    for file, seal in _seals(path):
        if seal.exists():
            sound.add(seal)
        else:
            with suppress(FileNotFoundError, PermissionError):  # Windows: open in another process
                file.unlink()
    yield path
    for _, seal in _seals(path):
        if seal not in sound:
            seal.touch()


def _seals(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each index and data file of an entry, with the seal that its content should have."""
    for file in path.glob("*/*.nb[ic]"):
        with suppress(FileNotFoundError, PermissionError):
            yield file, file.with_name(f"{_digest(file.read_bytes())}{file.suffix}-seal")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def is_ready_for(purposes: Iterable[str]) -> bool:
    """Whether the kernels for each of these are in the cache, as ``mark_ready_for`` has noted."""
    path = folder()
    return path is not None and all((path / f"ready-{name}").exists() for name in purposes)


def mark_ready_for(purposes: Iterable[str]) -> None:
    if path := folder():
        for name in purposes:
            if not is_ready_for([name]):
                (path / f"ready-{name}").touch()
