"""The files of a tree whose names fall in a range. A Zarr folder counts as one file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from xxhash import xxh3_64

from texture_core.errors import UsageError
from texture_core.inputs.sources.tree import ZARR_MARKERS, BadEntry, FileStat, Tree, cause_of, split
from texture_core.locations import STORE_MARKER


@dataclass
class Walk:
    """Call ``visit("")``, then read the results. Stores and links that loop are left out."""

    tree: Tree
    start: str
    stop: str | None
    limit: int
    is_included: Callable[[str], bool] | None = None
    is_excluded: Callable[[str], bool] | None = None

    files: dict[str, FileStat] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    mounts: set[str] = field(default_factory=set)
    rest: str | None = None
    """Where the limit cut the range short."""

    def visit(self, folder: str) -> None:
        files, stat, takes_all = self.files, self._stat(), self._takes_all()
        for name in self._names(folder):
            if len(files) > self.limit and self.rest is None:
                self._cut()
            path = folder + name
            if self.stop is not None and path >= self.stop:
                self._enter_late_folders(folder, self.stop)
                return
            if name[-1] == "/":
                self._enter(path)
            elif takes_all or self.is_wanted(path):
                try:
                    files[path] = stat(path)
                except OSError as error:
                    self._note(path, error)

    def holds(self, name: str) -> bool:
        return self.start <= name and (self.stop is None or name < self.stop)

    def is_wanted(self, name: str) -> bool:
        return (not self.is_included or self.is_included(name)) and not self._leaves_out(name)

    def _names(self, folder: str) -> Iterator[str]:
        return self.tree.names(folder, entry_towards(folder, self.start))

    def _stat(self) -> Callable[[str], FileStat]:
        return self.tree.stat

    def _takes_all(self) -> bool:
        return not (self.is_included or self.is_excluded)

    def _leaves_out(self, path: str) -> bool:
        return self.is_excluded is not None and self.is_excluded(path)

    def _cut(self) -> None:
        """End the range at the last file that was found, because the limit has been reached."""
        self.stop = self.rest = rest = max(self.files)
        del self.files[rest]
        self.unreadable = {k: why for k, why in self.unreadable.items() if k.rstrip("/") < rest}

    def _enter_late_folders(self, folder: str, stop: str) -> None:
        """Enter the folders whose names are in the range, though they sort after its end.

        The name ``a`` comes before ``a.png``, but the entry ``a/`` comes after it.
        """
        last = entry_towards(folder, stop)
        for length, character in enumerate(last):
            if character < "/" and self.tree.has(folder, f"{last[:length]}/"):
                self._enter(f"{folder}{last[:length]}/")

    def _enter(self, folder: str) -> None:
        name = folder[:-1]
        has_name = self.holds(name)
        has_content = self.stop is None or folder < self.stop
        if self._leaves_out(folder) or not (has_name or has_content):
            return
        try:
            if is_passed_over(self.tree, folder):
                return
            if self.tree.is_mount(folder):
                self.mounts.add(folder)
            if not self.tree.is_zarr(folder):
                if has_name:
                    self._take_folder(folder, name)
                if has_content:
                    self.visit(folder)
            elif has_name:
                self._take_zarr(name)
        except OSError as error:
            self._note(name if isinstance(error, BadEntry) else folder, error)

    def _take_folder(self, folder: str, name: str) -> None:
        """Do nothing. In a ``SeriesWalk``, a plain folder may itself be an image."""

    def _take_zarr(self, name: str) -> None:
        if self.is_wanted(name):
            try:
                self.files[name] = fold_zarr(self.tree, f"{name}/")
            except OSError as error:
                self._note(name, error)

    def _note(self, path: str, error: OSError) -> None:
        # What is not found was deleted while we looked.
        if not isinstance(error, FileNotFoundError) and not self._leaves_out(path):
            self.unreadable[path] = cause_of(error)


def entry_towards(folder: str, bound: str) -> str:
    """The entry of ``folder`` that is or holds the path ``bound``, or "" if none does."""
    if not bound.startswith(folder):
        return ""
    name, slash, _ = bound[len(folder) :].partition("/")
    return name + slash


def is_passed_over(tree: Tree, folder: str) -> bool:
    return tree.is_loop(folder) or tree.has(folder, STORE_MARKER)


def fold_zarr(tree: Tree, folder: str) -> FileStat:
    """Stat a Zarr folder as one file, whose stamp covers everything in it."""
    total, count, stamps, markers = 0, 0, xxh3_64(), []
    for path in _paths_under(tree, folder):
        with suppress(FileNotFoundError):
            size, stamp, _, _ = tree.stat(path)
            total, count = total + size, count + 1
            stamps.update(f"{path} {stamp} ".encode())
            if split(path)[1] in ZARR_MARKERS:
                # Only size and mtime or ETag, as a chmod or a restore changes the rest.
                markers.append(stamp.split()[:2])
    return total, stamps.hexdigest(), count, str(markers)


def _paths_under(tree: Tree, folder: str) -> Iterator[str]:
    for name in tree.names(folder):
        if not name.endswith("/"):
            yield folder + name
        elif not is_passed_over(tree, folder + name):
            yield from _paths_under(tree, folder + name)


@lru_cache(maxsize=8)
def path_filter(patterns: tuple[str, ...]) -> Callable[[str], bool] | None:
    """Match paths as .gitignore does, but in any case, so that ``*.png`` takes ``A.PNG``."""
    if not patterns:
        return None
    from pathspec import GitIgnoreSpec

    lines = [pattern.lower().replace("\\", "/").removeprefix("./") for pattern in patterns]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise UsageError(f"images.include or images.exclude: {error}") from None
    return lambda path: spec.match_file(path.lower())
