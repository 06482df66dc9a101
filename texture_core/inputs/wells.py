"""How people and instruments write the wells of a plate."""

from __future__ import annotations

import re
from string import ascii_uppercase

WELL, ROW, COLUMN = "well", "row", "column"
ROW_NAMES = [*ascii_uppercase, *(f"A{letter}" for letter in ascii_uppercase)]

_FORMS = (
    re.compile(r"R(?:OW)?\W*(\d+)[\W_]*C(?:OL(?:UMN)?)?\W*(\d+)"),
    re.compile(r"(?:WELL)?[\W_]*([A-Z]{1,2})[\W_]*(\d+)"),
    re.compile(r"(\d+)[-_/, ]+(\d+)"),
    re.compile(r"(\d{3})(\d{3})"),
    re.compile(r"(\d{2})(\d{2})"),
)
_LINE = re.compile(r"(?:(?:ROW|COL|COLUMN)[\W_]*|[RC](?=\d))?(?:(\d+)(?:\.0+)?|([A-Z]{1,2}))")


def well_place(*values: str) -> tuple[int, int] | None:
    """A well's row and column, from 1, given its name or the names of its row and its column.

    >>> {well_place(name) for name in ("B03", "b3", "B/3", "r02c03", "002003", "Well B - 03")}
    {(2, 3)}
    >>> well_place("AA", "col 7"), well_place("r02", "c03"), well_place("left")
    ((27, 7), (2, 3), None)
    """
    if len(values) == 1:
        fits = (form.fullmatch(values[0].strip().upper()) for form in _FORMS)
        values = next((found.groups() for found in fits if found), ("", ""))
    row, column = map(line_number, values)
    return None if row is None or column is None else (row, column)


def line_number(text: str) -> int | None:
    """The number of a plate's row or column.

    >>> {line_number(text) for text in ("C", "03", "3.0", "r3", "Row C", "col 3")}
    {3}
    """
    found = _LINE.fullmatch(text.strip().upper())
    if found and found[1]:
        return int(found[1])
    return ROW_NAMES.index(found[2]) + 1 if found and found[2] in ROW_NAMES else None
