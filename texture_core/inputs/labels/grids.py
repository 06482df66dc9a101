"""A plate map that is laid out as the plate is: numbers across, and letters down."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from texture_core.inputs.wells import ROW_NAMES, WELL


def grid_rows(rows: Sequence[Sequence[str]], only: str) -> list[list[str]]:
    """Turn grids into a table with a header and a row for each well. No grid gives no rows.

    Each grid becomes a column, named by its corner cell or by the title above it. A single grid is
    named ``only``.

    >>> grid_rows([["", "1", "2"], ["A", "x", "y"]], "label")
    [['well', 'label'], ['A1', 'x'], ['A2', 'y']]
    """
    rows = [[cell.strip() for cell in row] for row in rows]
    grids: list[tuple[str, dict[str, str]]] = []
    for top, heads in enumerate(rows):
        for left in range(len(heads) - 2):
            if heads[left].isdecimal() or not (numbers := _counting(heads[left + 1 :])):
                continue
            below = (row[left:] for row in rows[top + 1 :] if any(row))
            lines = takewhile(lambda line: line and line[0].upper() in ROW_NAMES, below)
            wells: dict[str, str] = {}
            for letter, *cells in lines:
                wells |= {letter + n: cell for n, cell in zip(numbers, cells, strict=False)}
            title = next(filter(None, rows[top - 1][left:]), "") if top else ""
            grids += [(heads[left] or title, wells)] * bool(wells)
    if not grids:
        return []
    names = [only] if len(grids) == 1 else [name for name, _ in grids]
    named = dict.fromkeys(well for _, wells in grids for well in wells)
    return [[WELL, *names], *([well, *(own.get(well, "") for _, own in grids)] for well in named)]


def _counting(cells: Sequence[str]) -> list[str]:
    """The first cells, if they are two or more numbers that count up."""
    numbers = [int(cell) for cell in takewhile(lambda c: c.isdecimal() and len(c) < 3, cells)]
    is_run = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return list(map(str, numbers)) if is_run else []
