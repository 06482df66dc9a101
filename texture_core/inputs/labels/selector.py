"""Pick out the few items that a label table may be about, without holding the table.

However a row spells a file's path, one of the two is the other's last parts, once case, accents,
leading zeros and the suffix are set aside. So the hashes of the rows' paths, and of their last
parts, find every file or folder that `matching` would consider. Metadata is hashed as paths are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.keys import item_keys, loosened
from texture_core.inputs.labels.matching import (
    as_cases,
    has_cases,
    without_case,
    without_suffix,
    without_zeros,
)
from texture_core.inputs.labels.paths import folders_above
from texture_core.texts import Flags, Positions, Texts, encode, is_filled

Selector = Callable[[Items], Flags]
"""Says for each item whether the labels may be about it."""
Hashes = NDArray[np.uint64]

_AT_ONCE = 2048  # paths, so that their running sums stay in the processor's cache
_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2 ** 64
_SALT = 0xC2B2AE3D27D4EB4F


def select_all(items: Items) -> Flags:
    return np.ones(len(items), bool)


def first_of_each(file_of_item: Positions) -> Flags:
    first = np.zeros(len(file_of_item), bool)
    first[np.unique(file_of_item, return_index=True)[1]] = True
    return first


@dataclass(frozen=True, eq=False)
class NumberSelector:
    """Picks a stack's images by their numbers. It never picks a name that is not a number."""

    bits: NDArray[np.uint8]
    """One bit for each image, and at least one more that is not set."""

    @classmethod
    def of(cls, chosen: Flags) -> NumberSelector:
        return cls(np.packbits(np.append(chosen, False), bitorder="little"))

    def __call__(self, items: Items) -> Flags:
        ids, spare = items.files, 8 * len(self.bits) - 1
        is_number = compute.match_substring_regex(ids, r"^[0-9]{1,18}$")
        numbers = np.asarray(compute.if_else(is_number, ids, str(spare)).cast("int64"))
        byte, bit = np.divmod(np.minimum(numbers, spare), 8)
        return np.asarray(self.bits[byte] >> bit & 1, bool)


@dataclass(frozen=True, eq=False)
class PathSelector:
    paths: Hashes
    """The sorted hashes of the rows' paths."""
    tails: Hashes
    """The sorted hashes of what follows each slash in them."""
    has_numbers: bool
    """Whether some row's path is a bare number, which may have lost its leading zeros."""

    @classmethod
    def of(cls, paths: Texts, parts: Texts | None = None) -> PathSelector:
        """With ``parts``, an item must also be the object or the tile that its path's row names."""
        has_numbers = bool(compute.ascii_is_decimal(paths).true_count)
        wholes, tails = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
        for start in range(0, len(paths), _AT_ONCE):
            plain = _plain(paths[start : start + _AT_ONCE], has_numbers)
            whole, tail, _ = _salted(plain, parts and parts[start : start + _AT_ONCE])
            wholes.append(whole)
            tails.append(_sorted_once(tail))
        return cls(
            _sorted_once(np.concatenate(wholes)), _sorted_once(np.concatenate(tails)), has_numbers
        )

    def __call__(self, files: Texts, parts: Texts | None = None) -> Flags:
        selected = np.zeros(len(files), bool)
        for start in range(0, len(files) if len(self.paths) else 0, _AT_ONCE):
            plain = _plain(files[start : start + _AT_ONCE], self.has_numbers)
            some = selected[start : start + _AT_ONCE]
            for names in _with_and_without_suffix(plain):
                whole, tail, owner = _salted(names, parts and parts[start : start + _AT_ONCE])
                some |= _is_in(whole, self.paths)
                if some.all():  # as is usual where a table lists every file
                    break
                some |= _is_in(whole, self.tails)
                some[owner[_is_in(tail, self.paths)]] = True
        return selected


@dataclass(frozen=True)
class Names:
    """Selects by what a table's rows call their files, folders or metadata."""

    whole: PathSelector
    """The names in the rows that are about a whole image or a plane."""
    narrow: PathSelector
    """The names in the rows that are about one object or tile, each hashed with that part."""
    narrowed: PathSelector
    """The same names without the parts. One item of each is taken, to show that it exists."""

    @classmethod
    def of(cls, names: Texts, parts: Texts, as_written: Texts, is_blank: Flags) -> Names:
        """Rows that are ``is_blank`` select no object or tile, since there may be millions."""
        has_part = is_filled(parts)
        whole, sought = names.filter(is_filled(names) & ~has_part), has_part & ~is_blank
        if as_written is not names:
            differs = compute.not_equal(as_written, names)
            whole = pa.concat_arrays([whole, as_written.filter(differs)])
        of = PathSelector.of
        narrow = of(names.filter(sought), parts.filter(sought))
        return cls(of(whole), narrow, of(names.filter(has_part).unique()))

    def select(self, codes: Positions, distinct: Texts, items: Items) -> Flags:
        """``codes`` say which of the ``distinct`` names each item has."""
        selected: Flags = self.whole(distinct)[codes]
        if len(near := np.flatnonzero(self.narrowed(distinct)[codes])):
            selected[near] |= self.narrow(distinct.take(codes[near]), items.endings[1].take(near))
            selected[near] |= first_of_each(items.by_file[0][near])
        return selected


@dataclass(frozen=True)
class RowSelector:
    paths: Names | None
    keys: Names | None
    key_names: tuple[str, ...]

    def __call__(self, items: Items) -> Flags:
        selected = np.zeros(len(items), bool)
        if self.paths:
            codes, files = items.by_file
            selected |= self.paths.select(codes, files, items)
            for of_file, folders in () if selected.all() else folders_above(files):
                selected |= self.paths.select(of_file[codes], folders, items)
        if self.keys:
            codes, keys = encode(item_keys(self.key_names, items))
            selected |= self.keys.select(codes, loosened(keys), items)
        return selected


def _with_and_without_suffix(paths: Texts) -> Iterator[Texts]:
    yield paths
    if compute.match_substring(paths, ".").true_count:
        yield without_suffix(paths)
        if has_cases(paths):
            yield as_cases(paths)


def _salted(paths: Texts, parts: Texts | None) -> tuple[Hashes, Hashes, NDArray[np.intp]]:
    """As ``_hashes``, but with each path's object or tile mixed in."""
    whole, tail, owner = _hashes(paths)
    if parts is None:
        return whole, tail, owner
    salt = _hashes(parts)[0] * np.uint64(_SALT)
    return whole + salt, tail + salt[owner], owner


def _plain(paths: Texts, has_numbers: bool) -> Texts:
    return without_case(without_zeros(paths) if has_numbers else paths)


def _hashes(paths: Texts) -> tuple[Hashes, Hashes, NDArray[np.intp]]:
    """The hashes of the paths, those of what follows each slash, and the path of each slash.

    A polynomial hash gives any part of a text from two running sums. Texts that collide only
    select an item too many.
    """
    _, offsets, data = paths.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(paths) + 1, 8 * paths.offset)
    letters = np.frombuffer(data, np.uint8, bounds[-1] - bounds[0], bounds[0])
    bounds = bounds - bounds[0]
    powers = np.full(len(letters) + 1, _BASE, np.uint64).cumprod()
    sums = np.zeros_like(powers)
    np.cumsum(letters * powers[:-1], out=sums[1:])
    inverse = np.uint64(pow(_BASE, -len(letters), 2**64))

    def between(starts: NDArray[np.intp], ends: NDArray[np.intp]) -> Hashes:
        shifted: Hashes = (sums[ends] - sums[starts]) * powers[len(letters) - starts]
        return shifted * inverse

    slashes = np.flatnonzero(letters == ord("/"))
    owner = np.searchsorted(bounds, slashes, "right") - 1
    return between(bounds[:-1], bounds[1:]), between(slashes + 1, bounds[owner + 1]), owner


def _sorted_once(hashes: Hashes) -> Hashes:
    """Sorting is many times quicker here than the hash table of `numpy.unique`."""
    hashes.sort()
    return np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])


def _is_in(hashes: Hashes, known: Hashes) -> Flags:
    if not len(known):
        return np.zeros(len(hashes), bool)
    found: Flags = known.take(np.searchsorted(known, hashes), mode="clip") == hashes
    return found
