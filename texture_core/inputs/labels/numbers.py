"""Labels that are measurements: how people type them, and how they differ from numbered classes."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from texture_core.errors import UsageError

_MISSING = re.compile(r"(?i)[-\u2013\u2014.?]*|#?n[/.]?a\.?|<na>|nan|null|none|missing|unknown")
_DICOM_AGE = re.compile(r"(\d{3})([DWMY])")
_IN_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1}
_NUMBER = r"[-+]?((\d+|[1-9]\d{{0,2}}([{0}\s']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][-+]?\d+)?"
_STYLES = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
_MEASURE = re.compile(r"(?i)(\b|_|bone|patient)(age|months|years|days|weight|height)(\b|_)")
_FEW_CLASSES = 10
_OLDEST = 120  # years


def as_numbers(cells: Sequence[str]) -> list[str]:
    """Rewrite each cell as a plain number, or as a blank if it says that the value is missing.

    The whole column decides whether a comma marks decimals or thousands.

    >>> as_numbers(["1,5", "2,250", "3,0", "NA", "018M"])
    ['1.5', '2.25', '3', '', '1.5']
    """
    readings = {cell: _readings(cell) for cell in cells if not _MISSING.fullmatch(cell)}
    if wrong := [cell for cell, found in readings.items() if not found]:
        raise UsageError(
            f"labels.continuous needs numbers, but found {', '.join(map(repr, wrong[:3]))}"
            f"{f' and {len(wrong) - 3:,} more' if len(wrong) > 3 else ''}; "
            "give each as a plain number, without a unit or a bound, or leave it blank"
        )
    marks = {next(iter(found)) for found in readings.values() if len(found) == 1}
    if not any("," in cell for cell in readings):
        marks = {"."}
    numbers = {}
    for cell, found in readings.items():
        meant = {found[mark] for mark in marks & found.keys()} or set(found.values())
        if len(meant) > 1:
            raise UsageError(
                f"{cell!r} could be {' or '.join(map(_written, sorted(meant)))}; "
                "write the numbers with a decimal point, and no mark between thousands"
            )
        numbers[cell] = _written(meant.pop())
    return [numbers.get(cell, "") for cell in cells]


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it fits."""
    if age := _DICOM_AGE.fullmatch(cell):
        return dict.fromkeys(_STYLES, int(age[1]) / _IN_A_YEAR[age[2]])
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    found = {
        mark: float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
        for mark, style in _STYLES.items()
        if style.fullmatch(cell)
    }
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def _written(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def look_continuous(
    cells: Sequence[str], counts: Sequence[int], heading: str, *, beyond_doubt: bool = False
) -> bool:
    """Whether these distinct labels, each given so many times, seem to be measurements.

    Numbered classes are few, or else are whole numbers that each have several images.
    """
    given = [pair for pair in zip(cells, counts, strict=True) if not _MISSING.fullmatch(pair[0])]
    found = sorted((min(read.values()), n) for cell, n in given if (read := _readings(cell)))
    if len(found) <= _FEW_CLASSES / 2 or len(found) < 0.8 * len(given):
        return False
    numbers, sizes = np.array(found).T
    has_fractions, alone = bool((numbers % 1).any()), float(np.mean(sizes == 1))
    if len(found) <= _FEW_CLASSES:
        return alone > 0.5 and (has_fractions or np.ptp(numbers) > _FEW_CLASSES)
    if has_fractions or alone > 0.5 or _MEASURE.search(heading):
        return True
    has_thin_tails = 3 * sizes[[0, 1, -2, -1]].max() <= np.median(sizes)
    # Classes are numbered from 0, 1 or 100, or were collected to be equally large.
    may_be_ages = 1 < numbers[0] < 100 and numbers[-1] <= _OLDEST and np.ptp(sizes) > 1
    return not beyond_doubt and bool(alone > 0.15 or has_thin_tails or may_be_ages)
