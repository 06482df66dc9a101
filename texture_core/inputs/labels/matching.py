"""The file that each row of a label table names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pyarrow as pa
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels.text import Positions, Texts, composed, flags, places

_SPLIT_AT_ONCE = 50_000
_UNTIDY = r"//|(^|/)\./|/$"
_SUFFIX = r"(?i)(\.ome)?\.[a-z][a-z0-9]{0,5}$"
_ABSOLUTE = r"^(/|[A-Za-z]:/|~/|[a-z0-9]+:/)"


def as_paths(texts: Texts) -> Texts:
    """With forward slashes, and without the parts that change nothing."""
    if compute.match_substring(texts, "\\").true_count:
        texts = compute.replace_substring(texts, "\\", "/")
    if compute.match_substring_regex(texts, _UNTIDY).true_count:
        texts = compute.replace_substring_regex(texts, r"/(\.?/)+", "/")
        texts = compute.replace_substring_regex(texts, r"^\./|/$", "")
    return texts


def locate(keys: Texts, files: Texts, source: str) -> Positions:
    """For each key its position in ``files``, or -1. A key that fits several is a UsageError.

    Closer spellings are tried first, and each step sees only the keys that are left.
    """
    found = places(keys, files)
    folder = posixpath.basename(source.replace("\\", "/").rstrip("/")).lower()
    pending = flags(compute.not_equal(keys, ""))
    for fold, is_loose in _folds(keys, files):
        claimed = np.zeros(len(files) + 1, bool)
        claimed[found] = is_loose  # a file with a row of its own is not another row's near miss
        spellings = _Spellings(files, fold)
        for step in (spellings.by_tail, spellings.by_head):
            rows = np.flatnonzero(pending & (found < 0))
            if not len(rows):
                return found
            left = fold(keys if len(rows) == len(keys) else keys.take(rows))
            hits = step(left, folder, bool((found >= 0).any()))
            found[rows] = np.where(claimed[hits], -1, hits)
    return found


def _folds(keys: Texts, files: Texts) -> Iterator[tuple[Callable[[Texts], Texts], bool]]:
    yield composed, False
    if not all(compute.utf8_lower(texts).equals(texts) for texts in (keys, files)):
        yield lambda texts: compute.utf8_lower(composed(texts)), True
    # A spreadsheet strips every leading zero or none.
    if compute.ascii_is_decimal(keys).true_count and not _has_zeros(keys) and _has_zeros(files):
        yield lambda texts: compute.replace_substring_regex(texts, r"(^|/)0+(\d)", r"\1\2"), True


def _has_zeros(texts: Texts) -> bool:
    return bool(compute.match_substring_regex(texts, r"(^|/)0\d").true_count)


class _Spellings:
    """The files' paths under one folding, with and without their suffixes."""

    def __init__(self, files: Texts, fold: Callable[[Texts], Texts]) -> None:
        self._files = files
        self._full = cache(lambda: fold(files))
        self._stems = cache(lambda: compute.replace_substring_regex(self._full(), _SUFFIX, ""))

    def by_tail(self, keys: Texts, folder: str, others_fit: bool) -> Positions:
        """Keys that are a file's path, or its last parts, such as the bare name."""
        found = np.full(len(keys), -1, np.int32)
        depths = _depths(keys)
        deepest = _depths(self._files).max(initial=0)
        for names in (self._full, self._stems):
            for depth in (None, *np.unique(depths[depths < deepest])):
                fits = depths <= deepest if depth is None else depths == depth
                if len(rows := np.flatnonzero((found < 0) & fits)):
                    tails = names() if depth is None else _tails(names(), depth)
                    found[rows] = self._unique(keys.take(rows), tails)
        return found

    def by_head(self, keys: Texts, folder: str, others_fit: bool) -> Positions:
        """Keys with folders in front: absolute, or relative to somewhere above the source."""
        found = np.full(len(keys), -1, np.int32)
        in_source = np.zeros(len(keys), bool)
        depths = _depths(keys)
        for names in (self._full, self._stems):
            for depth in np.unique(_depths(self._files))[::-1]:
                if len(rows := np.flatnonzero((found < 0) & (depths > depth))):
                    some = keys if len(rows) == len(keys) else keys.take(rows)
                    ending = f"(?i)(^|/){re.escape(folder)}(/[^/]*){{{depth + 1}}}$"
                    in_source[rows] = flags(compute.match_substring_regex(some, ending))
                    found[rows] = self._unique(_tails(some, depth), names())
        # Where rows say which folder is the source, those that name another mean other files.
        if (in_source & (found >= 0)).any():
            found[~in_source] = -1
        elif others_fit:
            found[~flags(compute.match_substring_regex(keys, _ABSOLUTE))] = -1
        return found

    def _unique(self, keys: Texts, names: Texts) -> Positions:
        key_of_name = places(names, keys)
        named = np.flatnonzero(key_of_name >= 0)
        if not len(named):
            return np.full(len(keys), -1, np.int32)
        counts = np.bincount(key_of_name[named])
        if counts.max() > 1:
            key = int(counts.argmax())
            rivals = self._files.take(np.flatnonzero(key_of_name == key)[:3]).to_pylist()
            raise UsageError(
                f"{keys[key].as_py()!r} fits {counts[key]} images, such as "
                f"{' and '.join(map(repr, rivals))}; give each image's path under the source"
            )
        found = np.full(len(keys), -1, np.int32)
        found[key_of_name[named]] = named
        return found if len(named) == len(keys) else found[places(keys, keys)]  # repeated keys


def _depths(paths: Texts) -> Positions:
    return np.asarray(compute.count_substring(paths, "/"))


def _tails(paths: Texts, depth: int) -> Texts:
    """The last ``depth`` folders and the name."""
    if len(paths) > _SPLIT_AT_ONCE:
        starts = range(0, len(paths), _SPLIT_AT_ONCE)
        return pa.chunked_array([_tails(paths[k : k + _SPLIT_AT_ONCE], depth) for k in starts])
    parts = compute.split_pattern(paths, "/", max_splits=depth + 1, reverse=True)
    skip = np.where(_depths(paths) > depth, 1, 0)
    ends = np.asarray(parts.offsets)
    kept = np.ones(ends[-1], bool)
    kept[ends[:-1][skip > 0]] = False
    offsets = np.concatenate([[0], ends[1:] - skip.cumsum()])
    lists = pa.LargeListArray.from_arrays(offsets, parts.values.filter(kept))
    return compute.binary_join(lists, pa.scalar("/", pa.large_string()))
