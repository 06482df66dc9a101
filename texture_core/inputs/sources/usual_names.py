"""Propose ``images.pattern`` from the ways in which microscopes and people name their files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

from texture_core.inputs.sources.name_pattern import NamePattern
from texture_core.inputs.sources.naming import SEPARATORS, stem_of
from texture_core.inputs.sources.tree import split
from texture_core.inputs.wells import COLUMN, ROW, WELL, well_place

_MOST = 0.75
"""The share of the names that must agree."""
_MOST_CHANNELS = 64


def _words(*sources: str) -> list[re.Pattern[str]]:
    """Compile patterns for whole words. Each group is a part, and the group ``_`` is a wildcard."""
    return [re.compile(rf"(?<![A-Za-z\d])(?:{source})(?![A-Za-z\d])") for source in sources]


_WELL = r"(?P<well>[A-P]\d\d?)"
_PLATE_READERS = _words(
    # Harmony, with and without the channel
    r"(?P<well>r\d\dc\d\d)f(?P<field>\d+)(?:p(?P<z>\d+))?"
    r"(?:[-_]?ch(?P<channel>\d+)(?:(?:sk|t)(?P<time>\d+))?(?:fk1fl1)?)?",
    # CellVoyager, which numbers its actions as it does its channels
    rf"{_WELL}_T(?P<time>\d+)F(?P<field>\d+)L(?P<line>\d+)A(?P<_>\d+)Z(?P<z>\d+)C(?P<channel>\d+)",
    # IN Cell
    r"(?P<well>[A-P] - \d+)\((?:fld (?P<field>\d+) )?wv (?P<channel>[^)]+)\)",
    # ArrayScan and EVOS
    rf"{_WELL}f(?P<field>\d+)d(?P<channel>\d)",
    # scanR
    rf"{_WELL}--W(?P<number>\d+)--P(?P<field>\d+)--Z(?P<z>\d+)--T(?P<time>\d+)--(?P<channel>.+)",
    # Cytation
    rf"{_WELL}_(?P<step>-?\d+)_(?P<_>\d)_(?P<field>\d+)_(?P<channel>[A-Za-z][^_]*)_(?P<time>\d+)",
)
_CHANNELS = _words(
    r"w(?P<channel>\d)(?P<_>[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12})",  # MetaXpress
    r"(?i:ch|chan|channel)[-_ ]?(?P<channel>\d{1,3})",
)
_WAVELENGTHS = _words(r"w(?P<channel>\d(?:[A-Za-z][^_]*)?)", r"^C(?P<channel>\d)(?=-)")
"""Channels as MetaMorph and ImageJ name their TIFF files. In other files, w1 may be a week."""
_LETTERS = _words(r"[cd](?P<channel>\d)")
"""Outside a plate, these are as likely to be classes or days."""
_ANY_WORD = _words(
    *(rf"(?P<channel>[^-_ ]+)(?=(?:[-_ ]+[^-_ ]+){{{k}}}$)" for k in range(4)),
    r"^(?P<channel>[^-_ ]+)",
)
_DYE = re.compile(
    r"dapi|hoechst\d*|draq5|e?[gyrcb]fp|fitc|tritc|cy\d|mcherry|te?x(as)?red|phalloidin"
    r"|(alexa|af)\d{3}|bf|brightfield|dic|phase|trans",
    re.IGNORECASE,
)
_WELLS = _words(
    rf"(?:[Ww]ell)?{_WELL}",
    rf"{_WELL}(?!.*[-_ ][A-P]\d\d?(?![A-Za-z\d]))",  # the last such word, as in P1_A01
    r"(?P<well>[a-p]\d\d)(?=_s\d)",
    r"(?P<parted_well>[A-P][-_]\d\d)",
)
_SITES = _words(r"(?i:s|site)(?P<site>\d+)", r"(?i:f|fld|field|fov)(?P<field>\d+)")
_STEPS = _words(r"[zZ](?P<z>\d+)", r"[tT](?P<time>\d+)")
_STEP_FOLDERS = {"TimePoint_": "time", "ZStep_": "z"}

ChannelsOf = Callable[[NamePattern], list[tuple[str, ...]]]
"""Lists some images under a pattern, and gives the channels of each."""


class Guess(NamedTuple):
    pattern: str
    is_sure: bool = True


def guess_pattern(
    paths: Sequence[str], channels_of: ChannelsOf, columns: Collection[str] = ()
) -> Guess | None:
    """Guess from a sample of ``paths``. ``columns`` are a label table's headers, in lower case."""
    guesses = list(_guesses(paths, channels_of, columns)) if paths else []
    return max(guesses, key=lambda guess: guess.is_sure, default=None)


def _guesses(
    paths: Sequence[str], channels_of: ChannelsOf, columns: Collection[str]
) -> Iterator[Guess]:
    """Yield the patterns that fit, from the best to the worst."""
    stems = [stem_of(split(path)[1]) for path in paths]
    is_tiff = all(
        path.lower().endswith((".tif", ".tiff")) for path in paths[:: len(paths) // 3 + 1]
    )
    by_table = WELL in columns or {ROW, COLUMN} <= {*columns}

    def fits(mark: re.Pattern[str]) -> bool:
        return sum(1 for stem in stems if mark.search(stem)) >= _MOST * len(stems)

    sites, steps = [*filter(fits, _SITES)][:1], [*filter(fits, _STEPS)]

    def pattern_of(marks: list[re.Pattern[str]], folder: str = "") -> NamePattern | None:
        try:
            return NamePattern(_template(paths, marks, folder))
        except ValueError:
            return None

    def joined(pattern: NamePattern | None) -> tuple[str, ...]:
        """The channels, provided that there are several, and that most images have them all."""
        found = Counter(channels_of(pattern) if pattern and pattern.joins else ())
        usual, count = max(found.items(), key=lambda p: (p[1], len(p[0])), default=((), 0))
        return usual if 1 < len(usual) <= _MOST_CHANNELS and count > found.total() / 2 else ()

    for mark in filter(fits, _PLATE_READERS):
        if pattern := pattern_of([mark]):
            yield Guess(pattern.text)
            return

    wells = {mark: _wells(mark, stems) for mark in filter(fits, _WELLS)}
    likely = (mark for mark, found in wells.items() if by_table or _are_rows(found))
    in_rows = sorted(likely, key=lambda mark: -len(wells[mark]))[:1]
    others = [*in_rows, *sites, *steps]
    for mark in filter(fits, (*_CHANNELS, *_WAVELENGTHS, *_LETTERS, *_ANY_WORD)):
        values = {found["channel"] for found in map(mark.search, stems) if found}
        if mark in _ANY_WORD and not any(map(_DYE.fullmatch, values)):
            continue
        pattern = pattern_of([mark, *others])
        channels = joined(pattern)
        if pattern and channels:
            is_sure = mark in _CHANNELS or (mark in _WAVELENGTHS and (is_tiff or bool(in_rows)))
            is_sure |= mark in _LETTERS and bool(in_rows)
            is_sure &= mark in _CHANNELS or _count_up(channels)
            yield Guess(pattern.text, is_sure or _are_dyes(channels))
    folders = {split(split(path)[0])[1][:-1] for path in paths}
    head = re.match("(?i:ch|channel|w)[-_ ]?(?=\\d+$)", min(folders))
    if head or any(map(_DYE.fullmatch, folders)):
        pattern = pattern_of(others, f"{head[0] if head else ''}{{channel}}/")
        if pattern and (channels := joined(pattern)):
            is_numbered = bool(head) and (bool(in_rows) or min(folders)[0] in "cC")
            yield Guess(pattern.text, is_numbered or _are_dyes(channels))
    is_plate = in_rows and (by_table or sites or _fill_a_grid(wells[in_rows[0]]))
    if is_plate and (pattern := pattern_of(others)):
        yield Guess(pattern.text)


def _wells(mark: re.Pattern[str], stems: list[str]) -> set[str]:
    return {"".join(found.groups()).upper() for found in map(mark.search, stems) if found}


def _rows_and_columns(wells: set[str]) -> tuple[set[int], set[int]]:
    places = [*filter(None, map(well_place, wells))]
    return {row for row, _ in places}, {column for _, column in places}


def _are_rows(wells: set[str]) -> bool:
    """Whether the letters look like a plate's rows. P01 and P02, or F01 and M01, are patients."""
    rows, columns = _rows_and_columns(wells)
    span = max(rows) - min(rows)
    are_neighbours = len(rows) > 1 and span < len(rows)
    start_at_the_top = min(rows) <= 4 and span < 4 * len(rows)
    return columns <= {*range(1, 25)} and (are_neighbours or start_at_the_top)


def _fill_a_grid(wells: set[str]) -> bool:
    rows, columns = _rows_and_columns(wells)
    is_large = len(rows) >= 6 and len(columns) >= 10 and all(w[-2].isdigit() for w in wells)
    return is_large and len(wells) >= _MOST * len(rows) * len(columns)


def _count_up(channels: tuple[str, ...]) -> bool:
    """Whether these number channels, with few gaps. Days and weeks go more like 0, 3, 7."""
    numbers = [int(channel[0]) for channel in channels if channel[0].isdigit()]
    return len(numbers) == len(channels) and numbers[0] <= 1 and numbers[-1] <= len(numbers) + 1


def _are_dyes(channels: tuple[str, ...]) -> bool:
    """Whether these name dyes. A lone GFP may be a cell line, but DAPI is hardly ever a class."""
    dyes = [channel.lower() for channel in channels if _DYE.fullmatch(channel)]
    return "dapi" in dyes or len(dyes) > len(channels) / 2


def _template(paths: Sequence[str], marks: list[re.Pattern[str]], folder: str) -> str:
    """Write the pattern: the parts that the marks find, with the text or parts between them."""
    cut = {path: _cut(stem_of(split(path)[1]), marks) for path in paths}
    ((parts, _),) = Counter(parts for parts, _ in cut.values()).most_common(1)
    gaps = {path: gaps for path, (own, gaps) in cut.items() if own == parts}
    is_plate = not {"well", "parted_well"}.isdisjoint(parts)
    text = ""
    for number, part in enumerate((*parts, "")):
        between = [own[number] for own in gaps.values()]
        name = ("prefix" if is_plate else "sample") if not number else "part"
        text += _gap(between, name, taken=text + "".join(f"{{{p}}}" for p in parts))
        text += "*" if part == "_" else f"{{{part}}}" if part else ""
    suffixes = {split(path)[1][len(stem_of(split(path)[1])) :] for path in gaps}
    text += _literal(min(suffixes)) if len({*map(str.lower, suffixes)}) == 1 else ".*"
    if is_plate and not folder:
        folder = _plate_folders(list(gaps))
    if is_plate and "{plate}" not in folder and len({own[0] for own in gaps.values()}) > 1:
        text = text.replace("{prefix}", "{plate}")
    return folder + text.replace("{channel}*", "{channel:1}*").replace("parted_well", "well:4")


def _cut(stem: str, marks: list[re.Pattern[str]]) -> tuple[tuple[str, ...], list[str]]:
    """The names of the parts that a stem has, in order, and the texts around them."""
    spans: list[tuple[int, int, str]] = []
    for mark in marks:
        for found in mark.finditer(stem):
            if all(found.end() <= start or stop <= found.start() for start, stop, _ in spans):
                spans += [(*found.span(part), part) for part in found.groupdict() if found[part]]
                break
    spans.sort()
    edges = [0, *(edge for start, stop, _ in spans for edge in (start, stop)), len(stem)]
    gaps = [stem[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    return tuple(part for _, _, part in spans), gaps


def _gap(texts: Sequence[str], name: str, taken: str) -> str:
    """The pattern for the texts between two parts: a literal if they are equal, or else a new part.

    A leading name, such as an experiment's, is a part even if it never varies, so that the files of
    the next experiment fit too.
    """
    if len(set(texts)) == 1 and not (name != "part" and re.search(r"\w[-_ ]", texts[0])):
        return _literal(texts[0])
    lead = re.match(f"[{re.escape(SEPARATORS)}]*", commonprefix(texts))  # noqa: RUF071
    shared_end = commonprefix([text[::-1] for text in texts])[::-1]  # noqa: RUF071
    tail = re.search(r"[-_. ]+(?:[A-Za-z]+|(?i:ch|chan|channel)[-_ ])?$", shared_end)
    before, after = lead[0] if lead else "", tail[0] if tail else ""
    if name == "part" and all(t[len(before) : len(t) - len(after)].isdigit() for t in texts):
        name = "number"
    while f"{{{name}}}" in taken:
        name = f"next_{name}"
    return f"{_literal(before)}{{{name}}}{_literal(after)}"


def _plate_folders(paths: list[str]) -> str:
    """The pattern for the folders above the wells, which are plates or steps in time or depth."""
    levels = [path.split("/")[:-1] for path in paths]
    if len({*map(len, levels)}) > 1:
        return ""
    text = ""
    for number, level in enumerate(map(set, zip(*levels, strict=True))):
        step = next((head for head in _STEP_FOLDERS if min(level).startswith(head)), None)
        if len(level) == 1:
            text += text and f"{_literal(min(level))}/"
        elif step:
            text += f"{step}{{{_STEP_FOLDERS[step]}}}/"
        elif "{plate}" in text:
            text += f"{{folder{number}}}/"
        elif all(re.search(r"\d|plate", name, re.IGNORECASE) for name in level):
            text += "{plate}/"
        else:
            return ""
    return text


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
