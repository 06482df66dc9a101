"""The file that each row of a label table names."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.texts import Flags, Positions, Texts, composed, flags, positions

_SPLIT_AT_ONCE = 50_000
_UNTIDY = r"//|(^|/)\./|/$"
_SUFFIX = r"(?i)(\.ome|\.nii)?\.[a-z][a-z0-9]{0,5}$"
_VOLUME_SUFFIX = r"(?i)(_0000|[-_](image|img))\.(nii(\.gz)?|nrrd)$"
_ABSOLUTE = r"^(/|[A-Za-z]:/|~/|[a-z0-9]+:/)"


def as_paths(texts: Texts) -> Texts:
    """Use forward slashes, and remove doubled slashes, `./` and a final slash."""
    if compute.match_substring(texts, "\\").true_count:
        texts = compute.replace_substring(texts, "\\", "/")
    if compute.match_substring_regex(texts, _UNTIDY).true_count:
        texts = compute.replace_substring_regex(texts, r"/(\.?/)+", "/")
        texts = compute.replace_substring_regex(texts, r"^\./|/$", "")
    return texts


def without_case(paths: Texts) -> Texts:
    return compute.utf8_lower(composed(paths))


def without_zeros(paths: Texts) -> Texts:
    return compute.replace_substring_regex(paths, r"(^|/)0+(\d)", r"\1\2")


def without_suffix(paths: Texts) -> Texts:
    return compute.replace_substring_regex(paths, _SUFFIX, "")


def as_cases(paths: Texts) -> Texts:
    """Reduce case1_0000.nii.gz or case1_image.nrrd to case1, as tables name them."""
    return compute.replace_substring_regex(paths, _VOLUME_SUFFIX, "")


def has_cases(paths: Texts) -> bool:
    return any(compute.match_substring(paths, suffix).true_count for suffix in (".nii", ".nrrd"))


def locate(
    keys: Texts, files: Texts, source: str, is_image: Flags, kind: str = "image"
) -> Positions:
    """For each key its position in ``files``, or -1. A key that fits two images is a UsageError.

    Closer spellings are tried first, and each step sees only the keys that are left. A file that
    fits no key has no bearing on the result, so it may be left out.
    """
    pending = flags(compute.not_equal(keys, ""))
    found = np.where(pending, positions(keys, files), -1)
    prefixes = _Prefixes(posixpath.basename(source.replace("\\", "/").rstrip("/")).lower())
    for fold, is_loose in _folds(keys, files):
        claimed = np.zeros(len(files) + 1, bool)
        claimed[found] = is_loose  # a file with a row of its own is not another row's near miss
        spellings = _Spellings(files, is_image, fold, prefixes, kind)
        for step in (spellings.by_tail, spellings.by_head):
            rows = np.flatnonzero(pending & (found < 0))
            if not len(rows):
                return found
            prefixes.others_fit = bool((found >= 0).any())
            hits = step(fold(keys if len(rows) == len(keys) else keys.take(rows)))
            found[rows] = np.where(claimed[hits], -1, hits)
    return found


def _folds(keys: Texts, files: Texts) -> Iterator[tuple[Callable[[Texts], Texts], bool]]:
    """Yield the ways to normalise names, from the strictest, each with whether it is loose."""
    yield composed, False
    if not all(compute.utf8_lower(texts).equals(texts) for texts in (keys, files)):
        yield without_case, True
    # A spreadsheet strips every leading zero or none.
    if compute.ascii_is_decimal(keys).true_count and not _has_zeros(keys) and _has_zeros(files):
        yield without_zeros, True


def _has_zeros(texts: Texts) -> bool:
    return bool(compute.match_substring_regex(texts, r"(^|/)0\d").true_count)


@dataclass
class _Prefixes:
    """What the rows that fit so far tell about the folders in front of a path."""

    source: str
    """The name of the source's own folder."""
    name_source: bool = False
    """Whether some row that fits has the source's own folder in its path."""
    others_fit: bool = False
    """Whether an earlier step has matched any row."""


class _Spellings:
    """The files' paths, normalised in one way, with and without their suffixes."""

    def __init__(
        self,
        files: Texts,
        is_image: Flags,
        fold: Callable[[Texts], Texts],
        prefixes: _Prefixes,
        kind: str,
    ) -> None:
        self._kind = kind
        self._files, self._is_image, self._prefixes = files, is_image, prefixes
        self._full = cache(lambda: fold(files))
        self._stems = cache(lambda: without_suffix(self._full()))
        self._cases = cache(lambda: as_cases(self._full()))

    def _forms(self) -> Iterator[Callable[[], Texts]]:
        yield self._full
        if self._kind == "image":
            yield self._stems
            if has_cases(self._files):
                yield self._cases

    def by_tail(self, keys: Texts) -> Positions:
        """Match the keys that are a file's path or its last parts, such as the bare name."""
        found = np.full(len(keys), -1, np.int32)
        depths = _depths(keys)
        deepest = _depths(self._files).max(initial=0)
        for names in self._forms():
            for depth in (None, *np.unique(depths[depths < deepest])):
                fits = depths <= deepest if depth is None else depths == depth
                if len(rows := np.flatnonzero((found < 0) & fits)):
                    tails = names() if depth is None else _tails(names(), depth)
                    found[rows] = self._unique(keys.take(rows), tails)
        return found

    def by_head(self, keys: Texts) -> Positions:
        """Match the keys that have more folders in front, such as absolute paths."""
        found = np.full(len(keys), -1, np.int32)
        in_source = np.zeros(len(keys), bool)
        prefixes = self._prefixes
        depths = _depths(keys)
        for names in self._forms():
            for depth in np.unique(_depths(self._files))[::-1]:
                if len(rows := np.flatnonzero((found < 0) & (depths > depth))):
                    some = keys if len(rows) == len(keys) else keys.take(rows)
                    ending = f"(?i)(^|/){re.escape(prefixes.source)}(/[^/]*){{{depth + 1}}}$"
                    in_source[rows] = flags(compute.match_substring_regex(some, ending))
                    found[rows] = self._unique(_tails(some, depth), names())
        # Where rows say which folder is the source, those that name another mean other files.
        prefixes.name_source |= bool((in_source & (found >= 0)).any())
        if prefixes.name_source:
            found[~in_source] = -1
        elif prefixes.others_fit:
            found[~flags(compute.match_substring_regex(keys, _ABSOLUTE))] = -1
        return found

    def _unique(self, keys: Texts, names: Texts) -> Positions:
        """Find each key among ``names``, preferring images. Refuse a key that fits several."""
        key_of_name = positions(names, keys)
        named = np.flatnonzero(key_of_name >= 0)
        if not len(named):
            return np.full(len(keys), -1, np.int32)
        images = named[self._is_image[named]]
        counts = np.bincount(key_of_name[images], minlength=1)
        if counts.max() > 1:
            key = int(counts.argmax())
            rivals = self._files.take(images[key_of_name[images] == key][:3]).to_pylist()
            raise UsageError(
                f"{keys[key].as_py()!r} fits {counts[key]} {self._kind}s, such as "
                f"{' and '.join(map(repr, rivals))}; give each {self._kind}'s path under the source"
            )
        found = np.full(len(keys), -1, np.int32)
        found[key_of_name[named]] = named
        found[key_of_name[images]] = images
        return found if found.min() >= 0 else found[positions(keys, keys)]  # repeated keys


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
