"""Rows that name their items by metadata, as a plate map or a list of accession numbers does."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal

import numpy as np
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import Items, SourceInfo
from texture_core.inputs.labels.links import Link
from texture_core.inputs.wells import COLUMN, ROW, WELL, line_number, well_place
from texture_core.settings import unknown
from texture_core.texts import (
    Texts,
    blanks,
    encode,
    flags,
    is_filled,
    joined,
    one_array,
    plain,
    positions,
    tidy,
)

_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"
_JOINER = "\x1f"
_SHORTER = (
    (r"^metadata(?=.)|instance(?=uid)", ""),
    (r"(?<=...)(number|num|no|nr|(?<!u)id)$|(?<=well)(name|position)$", ""),
    (r"^(well)?col(umn)?$", COLUMN),
    (r"^wellrow$", ROW),
    (r"^acc$", "accession"),
)
_RESPELT = (
    (r'^\'(.*)$|^="(.*)"$', r"\1\2"),  # the ways to keep a spreadsheet from reading a number
    (r"^(\d{4})-(\d\d)-(\d\d)( 00:00:00)?$", r"\1\2\3"),
    (r"^(\d+)\.0+$", r"\1"),
    (r"^0+(\d)", r"\1"),
)


def header_key(name: str) -> str:
    """Reduce a header to what its usual spellings have in common.

    >>> {header_key(name) for name in ("AccessionNumber", "Accession No.", "acc #")}
    {'accession'}
    """
    name = plain(name)
    for longer, shorter in _SHORTER:
        name = re.sub(longer, shorter, name)
    return name


def columns_named(name: str, headers: Mapping[int, str]) -> list[int]:
    """The columns whose headers come closest to the name."""
    folds: tuple[Callable[[str], str], ...] = (str, plain, header_key)
    fits = ([k for k, header in headers.items() if fold(header) == fold(name)] for fold in folds)
    return next(filter(None, fits), [])


def shared_columns(
    headers: Mapping[int, str], info: SourceInfo, match: Mapping[str, str]
) -> dict[str, list[int]]:
    """The positions of the columns to join on, by the name of the metadata that they hold.

    A well can stand for a row and a column, both in the table and in the images' metadata.
    """
    theirs = {name: columns_named(name, headers) for name in (WELL, ROW, COLUMN)}
    metadata = list(info.metadata)
    ours = {*map(header_key, metadata)}
    if not ours & {*theirs} and any(theirs.values()) and info.may_be_plate:
        metadata, ours = [*metadata, WELL, "field"], ours | {WELL}
    if match:
        return _matched(headers, theirs, match)
    found = {
        name: columns_named(name, headers) for name in metadata if header_key(name) not in theirs
    }
    by_line = {name: theirs[name] for name in (ROW, COLUMN) if ours & {name, WELL}}
    can_use_well = WELL in ours or (len(by_line) == 2 and not all(by_line.values()))
    found |= {WELL: theirs[WELL]} if theirs[WELL] and can_use_well else by_line
    return {name: found[name] for name in sorted(found, key=found.__getitem__) if found[name]}


def _matched(
    headers: Mapping[int, str], theirs: dict[str, list[int]], match: Mapping[str, str]
) -> dict[str, list[int]]:
    """The columns that ``labels.match`` names. ``theirs`` has the table's well, row and column."""
    found = {
        header_key(name) if header_key(name) in theirs else name: columns_named(header, headers)
        for name, header in match.items()
    }
    for asked, other in (([WELL], [ROW, COLUMN]), ([ROW, COLUMN], [WELL])):
        if all(found.get(name) == [] for name in asked) and all(theirs[name] for name in other):
            kept = {name: columns for name, columns in found.items() if name not in asked}
            return kept | {name: theirs[name] for name in other}
    return found


class Keys:
    """A table's cells in the columns that it is joined on, by the name of their metadata."""

    def __init__(self, columns: Mapping[str, Texts], info: SourceInfo) -> None:
        self.columns = tuple(columns)
        plate = (WELL, "field") if {WELL, ROW, COLUMN, "field"} & {*columns} else ()
        by_name = _fields(self.columns, dict.fromkeys(info.parts, blanks(0)))
        self.are_in_names = all(field is not None for field in by_name)
        """Whether the files' names tell all that the rows are joined on."""
        if not self.are_in_names:
            known = [*info.metadata, *(plate if plate and info.may_be_plate else ())]
            _refuse_unknown(self.columns, known)
        self.written = compute.utf8_trim_whitespace(joined(list(columns.values()), " "))
        self._exact = key_texts(self.columns, {n: _unrounded(c) for n, c in columns.items()})
        self.loose = loosened(self._exact)

    def link(self, items: Items) -> Link:
        """Link each row to the items that have its values.

        Exact values are tried first, and then ``loosened`` ones. A value that one row spells
        exactly is never given to another row that only comes close.
        """
        of_item, distinct = encode(item_keys(self.columns, items))
        found = np.where(is_filled(self._exact), positions(self._exact, distinct), -1)
        near = Link.of_equal(self.loose, loosened(distinct)).for_rows(found < 0)
        if (vague := near.items_per_row() > 1).any():
            row = int(vague.argmax())
            rivals = distinct.filter(near.of_item == near.of_row[row])[:3].to_pylist()
            raise UsageError(
                f"{self.written[row].as_py()!r} fits the {' and '.join(self.columns)} "
                f"{' and '.join(repr(key.replace(_JOINER, ' ')) for key in rivals)}; "
                "write it exactly as the images have it, in a column formatted as text"
            )
        free = np.full(near.size, -1)
        free[near.of_item] = np.arange(len(distinct))
        free[near.of_item[found[found >= 0]]] = -1
        return Link(np.where(found < 0, free[near.of_row], found), of_item)

    def of_items(self, items: Items) -> Texts:
        """Each item's own values in these columns, as a row might write them."""
        return compute.replace_substring(item_keys(self.columns, items), _JOINER, " ")

    def example(self, items: Items) -> str:
        """Describe one item's values in these columns, for a message."""
        wanted = {*map(header_key, self.columns)}
        wanted |= {WELL, ROW, COLUMN} if wanted & {WELL, ROW, COLUMN} else set()
        shown = {
            name: texts for name, texts in items.metadata.items() if header_key(name) in wanted
        }
        for row in np.flatnonzero(is_filled(item_keys(self.columns, items)))[:1].tolist():
            return " and ".join(f"{name} {texts[row].as_py()!r}" for name, texts in shown.items())
        return f"no {' and '.join(self.columns)}"


def _refuse_unknown(names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if any(field is None for field in _fields([name], dict.fromkeys(known, blanks(0)))):
            cause = unknown("metadata", name, known) if known else f"the images have no {name!r}"
            raise UsageError(
                f"labels.match: {cause}. Metadata is a part of images.pattern, or a DICOM "
                "element such as AccessionNumber"
            )


def item_keys(names: Sequence[str], items: Items) -> Texts:
    return key_texts(names, items.metadata) if items.metadata else blanks(len(items))


def key_texts(names: Sequence[str], columns: Mapping[str, Texts]) -> Texts:
    """Join the named columns into one text a row. It is blank if any of the row's values is."""
    fields = _fields(names, columns)
    if any(field is None for field in fields):
        return blanks(len(next(iter(columns.values()))))
    is_whole = np.all([is_filled(field) for field in fields], axis=0)
    return compute.if_else(is_whole, joined(fields, _JOINER), "")


def _fields(names: Sequence[str], columns: Mapping[str, Texts]) -> list[Texts | None]:
    """The values to compare for each name, or None if it has no column. A well gives two."""
    headers, texts = dict(enumerate(columns)), list(columns.values())

    def column(name: str) -> Texts | None:
        return next((texts[k] for k in columns_named(name, headers)), None)

    def line(name: str, prefers_well: bool) -> Texts | None:
        well, own, side = column(WELL), column(name), int(name == COLUMN)
        if well is not None and (prefers_well or own is None):
            return _each(well, lambda text: _well(text)[side])
        return own if own is None else _each(own, _line)

    fields = []
    for name in names:
        if name == WELL:
            fields += [line(ROW, True), line(COLUMN, True)]
        elif name in (ROW, COLUMN):
            fields.append(line(name, False))
        else:
            fields.append(None if (own := column(name)) is None else tidy(own))
    return fields


def _each(texts: Texts, change: Callable[[str], str]) -> Texts:
    codes, distinct = encode(texts)
    return one_array([change(text.casefold()) for text in distinct.to_pylist()]).take(codes)


def _well(text: str) -> tuple[str, str]:
    """A well's row and column. A bare number is kept as it is: 2003 may have been 002003."""
    place = None if text.isdecimal() else well_place(text)
    return (str(place[0]), str(place[1])) if place else (text, text)


def _line(text: str) -> str:
    return text if (number := line_number(text)) is None else str(number)


def loosened(keys: Texts) -> Texts:
    """Remove what a spreadsheet or a typist may change: case, leading zeros, a date's form."""
    lists = compute.split_pattern(compute.utf8_lower(keys), _JOINER)
    values = lists.values
    for written, meant in _RESPELT:
        values = compute.replace_substring_regex(values, written, meant)
    lists = type(lists).from_arrays(lists.offsets, values)
    return compute.binary_join(lists, one_array([_JOINER])[0])


def _unrounded(cells: Texts) -> Texts:
    """Write out the numbers that a spreadsheet gave an exponent. Refuse any that lost digits."""
    is_short = flags(compute.match_substring_regex(cells, _ROUNDED))
    written = cells.filter(is_short).to_pylist()
    numbers = [Decimal(cell.replace(",", ".")) for cell in written]
    lost = [c for c, n in zip(written, numbers, strict=True) if n.as_tuple().exponent != 0]
    if lost:
        raise UsageError(
            f"a spreadsheet has rounded {len(lost):,} of the numbers that name images, such as "
            f"{lost[0]!r}, and their last digits are lost; format the column as text, fill it "
            "again, and save it"
        )
    return compute.replace_with_mask(cells, is_short, one_array([str(n) for n in numbers]))
