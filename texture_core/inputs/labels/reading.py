"""CSV, Excel, OpenDocument and Parquet tables, as columns of text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import compute
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from texture_core.errors import UsageError
from texture_core.inputs.labels.grids import grid_rows
from texture_core.inputs.labels.header import HeaderRow, Headers
from texture_core.texts import Texts

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# What other code pages look like as Windows-1252: runs of accents, or signs inside words.
_NOT_WESTERN = re.compile(r"\ufffd|[\xa1-\uffff]{4}|[a-z][¹³¿¾Ÿ][a-z]|[a-z][ŽŠ]|[ƒ†‡‰][^\0-\x7f]")
_SEPARATORS = ",;\t| "
_HAS_SEPARATOR = re.compile(r"[^\r\n]*[,;\t|]")
_HEADER_WITHIN = 100  # rows
_GRIDS_WITHIN = 1000
_SPARE_COLUMNS = 2  # for stray separators at the end of a row

Merges = list[tuple[tuple[int, int], tuple[int, int]]]


@dataclass(frozen=True)
class Table:
    header: HeaderRow
    columns: dict[str, Texts]
    """The cells below the header, by the part that each column plays."""

    def row_number(self, position: int) -> int:
        """The number that a spreadsheet shows for this row."""
        return self.header.row + position + 2


def read_table(content: bytes, headers: Headers) -> Table:
    if content.startswith(b"PAR1"):
        return _parquet(content, headers)
    if content.startswith(_WORKBOOKS):
        return _workbook(content, headers)
    if encoding := headers.columns.encoding:
        with parsing(f"labels.encoding = {encoding!r}"):
            return _delimited(content.decode(encoding).encode(), headers)
    return _delimited(as_utf8(content), headers)


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a parser raises into a ``UsageError`` about the file."""
    try:
        yield
    except (UsageError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"it cannot be read as {kind} ({cause}); save it again") from None


def _parquet(content: bytes, headers: Headers) -> Table:
    from pyarrow.parquet import ParquetFile

    with parsing("Parquet"):
        file = ParquetFile(pa.BufferReader(content))
        names = file.schema_arrow.names
        header = headers.find([names])
        if header is None:
            raise headers.explain([names])
        table = file.read(list({names[k] for k in header.positions.values()}), use_threads=False)
        return Table(
            header, {part: as_text(table[names[k]]) for part, k in header.positions.items()}
        )


def as_text(values: pa.Array) -> Texts:
    if pa.types.is_floating(values.type):  # whole numbers beside blanks become floats
        values = compute.if_else(compute.is_nan(values), None, values)
        if compute.all(compute.equal(compute.floor(values), values)).as_py():
            values = values.cast(pa.int64())
    return values.cast(pa.large_string())


def _workbook(content: bytes, headers: Headers) -> Table:
    tables: dict[str, Table] = {}
    tops: list[list[str]] = []
    knows_merges = b"opendocument" not in content[:128]
    with parsing("a workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets, merges = {}, {}
        for name in (s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name, load_merged_cells=knows_merges)
            merges[name] = (sheet.merged_cell_ranges if knows_merges else None) or []
            sheets[name] = _merged_down(sheet.to_python(skip_empty_area=False), merges[name])
    for name, rows in sheets.items():
        top = [[_cell_text(cell) for cell in row] for row in rows[:_HEADER_WITHIN]]
        tops += top
        if header := headers.find(top):
            tables[name] = _table(header, rows)
        elif grid := _grid(_merged_across(rows, merges[name]), headers):
            tables[name] = grid
    if not tables:
        raise headers.explain(tops)
    if len(tables) > 1:
        raise UsageError(
            f"the sheets {', '.join(map(repr, tables))} each hold labels; "
            "join them, or hide all but one"
        )
    return tables.popitem()[1]


def _merged_down(rows: list[list[Any]], merges: Merges) -> list[list[Any]]:
    """A cell merged down a column, such as one patient beside several images, fills each row."""
    for (top, left), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _merged_across(rows: list[list[Any]], merges: Merges) -> list[list[str]]:
    """Fill every cell of each merged block, since a grid may merge a block of wells."""
    texts = [[_cell_text(cell) for cell in row] for row in rows[:_GRIDS_WITHIN]]
    for (top, left), (bottom, right) in merges:
        for row in texts[top : bottom + 1]:
            row[left : right + 1] = row[left : left + 1] * len(row[left : right + 1])
    return texts


def _table(header: HeaderRow, rows: list[list[Any]]) -> Table:
    body = rows[header.row + 1 :]
    cells = {
        part: pa.array([_cell_text(row[k]) for row in body], pa.large_string())
        for part, k in header.positions.items()
    }
    return Table(header, cells)


def _grid(rows: list[list[str]], headers: Headers) -> Table | None:
    if not (rows := grid_rows(rows, (*headers.columns.label_column, "label")[0])):
        return None
    if header := headers.find(rows[:1]):
        return _table(header, rows)
    raise UsageError(f"it is read as the grid of a plate, which has {headers.explain(rows[:1])}")


def _cell_text(cell: object) -> str:
    """Write a cell as the spreadsheet shows it. It stores 1 as a float, but does not show 1.0."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def as_utf8(content: bytes) -> bytes:
    """Convert text in Unicode or Windows-1252 to UTF-8, and refuse any other.

    A table has too little text to tell further code pages apart.
    """
    if b"\0" in content:
        from charset_normalizer import from_bytes

        text = str(from_bytes(content, cp_isolation=_WIDE_ENCODINGS, threshold=1).best() or "")
        if re.search(r"[\r\n][^\0]", text):  # Bytes that only happen to decode have no second row.
            return text.encode()
        raise UsageError("it holds NUL bytes, so it is not text; save it as CSV UTF-8")
    if content.isascii() or _is_utf8(content):
        return content
    if not _NOT_WESTERN.search(text := content.decode("cp1252", "replace")):
        return text.encode()
    raise UsageError(
        "its encoding is neither Unicode nor Windows-1252; "
        "save it as CSV UTF-8, or name its code page with labels.encoding"
    )


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _delimited(content: bytes, headers: Headers) -> Table:
    """Parse a CSV with the separator that gives a header. Title rows would mislead a sniffer."""
    top = content[: 1 << 17].decode("utf-8-sig", "ignore")
    seen: list[list[str]] = []
    for separator in _SEPARATORS:
        reader = csv.reader(
            io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True
        )
        with parsing("CSV"):
            rows = list(islice(reader, 1 if separator == " " else _HEADER_WITHIN))
        if separator == " " and _HAS_SEPARATOR.match(top):
            break  # The spaces are inside the headers, as in `Image Index,Finding Labels`.
        if header := headers.find(rows):
            return Table(header, _csv_columns(content, separator, header))
        seen += rows if separator != " " else []
    for separator in _SEPARATORS.strip():
        reader = csv.reader(io.StringIO(top, newline=""), delimiter=separator)
        with parsing("CSV"):
            rows = list(islice(reader, _GRIDS_WITHIN))
        if grid := _grid(rows, headers):
            return grid
    raise headers.explain(seen)


def _csv_columns(content: bytes, separator: str, header: HeaderRow) -> dict[str, Texts]:
    width = len(header.names)
    parts: dict[str, list[Texts]] = {part: [] for part in header.positions}
    with parsing("CSV"):
        chunks = pd.read_csv(
            io.BytesIO(content),
            sep=separator,
            header=None,
            names=range(width + _SPARE_COLUMNS),
            skiprows=header.row,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=max(1000, 100_000 // width),
        )
        for chunk in chunks:
            if (spilt := chunk.iloc[:, width:].to_numpy().any(axis=1)).any():
                row = header.row + chunk.index[int(spilt.argmax())] + 1
                raise UsageError(
                    f"row {row} has more cells than the header; "
                    f"put values that contain {separator!r} in double quotes"
                )
            for part, k in header.positions.items():
                parts[part].append(pa.array(chunk[k].to_numpy(), pa.large_string()))
    return {part: pa.chunked_array(pieces)[1:] for part, pieces in parts.items()}
