"""``images.pattern``: what a file's path says about its image."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

CHANNEL = "channel"
COLUMNS = frozenset(
    (
        *("id", "file", "object", "x", "y", "label", "group", "split", "format", "digest", "cause"),
        *("height", "width", "source_height", "source_width", "masked", "prediction", "confidence"),
        *("in_training", "heldout_prediction", "model", "review", "unfamiliar", "unfamiliarity"),
        *("pose", "distance", "suggested_label", "label_probability", "items", "change", "set"),
        "kind",
    )
)
"""The exports' own columns."""
RENAMED = "name_"
"""The prefix for a part that has the name of such a column: {id} gives the metadata name_id."""

_TOKEN = re.compile(r"\{((?!_\d)[^\W\d]\w*)(?::([1-9]\d?))?\}|(\*)|(\{\{|\}\}|[^{}])|.")
_FOLDERS = "(?:.*/)?"
_SUFFIX = r"(?:\.ome|\.nii)?(?:\.[a-z]\w{1,4})?"
_CHARACTER = "[^/\x00-\x1f]"
_IN_A_WORD = "[^-_ /\x00-\x1f]"
_SHORT_PARTS = ("well", "row", "column", "site", "field", "z", "time", "number")
_READINGS = (
    (_IN_A_WORD, _IN_A_WORD),
    ("[^_/\x00-\x1f]", _IN_A_WORD),
    (_CHARACTER, _IN_A_WORD),
    (_CHARACTER, _CHARACTER),
)
"""The characters that the short parts and the channel may hold, from the strictest reading.

Without this order, {plate}_{well}_w{channel} would find the well 2_A01 in week_2_A01_w1.
"""
_LETTERS_MEET_DIGITS = r"(?:(?<=\D)(?=\d)|(?<=\d)(?=\D))"


class _Token(NamedTuple):
    """A part, a wildcard, or one character of plain text."""

    part: str
    width: str
    wildcard: str
    text: str

    @property
    def is_open(self) -> bool:
        """Whether it can match text of any length."""
        return not (self.text or self.width)

    @property
    def varies(self) -> bool:
        """Whether the files of one image may differ in it."""
        return bool(self.wildcard) or self.part == CHANNEL


class NamePattern:
    """A pattern fits the end of a path, in any case. A bad one raises ``ValueError``.

    >>> pattern = NamePattern("{row}{column}_s{site}_w{channel:1}*.tif")
    >>> pattern.place("plate1/A01_s2_w14F3C.TIF")
    ('plate1/A01_s2_w*.TIF', '1')
    >>> pattern.metadata("plate1/A01_s2_w*.TIF")
    {'row': 'A', 'column': '01', 'site': '2'}
    >>> NamePattern("{well}_w{channel}").place("A01_w1.ome.tif")
    ('A01_w*.ome.tif', '1')
    """

    def __init__(self, text: str) -> None:
        self.text = text
        tokens = _tokens(text)
        named = dict.fromkeys(token.part for token in tokens if token.part)
        self.joins = CHANNEL in named
        """Whether files that differ only in the channel and the wildcards are one image."""
        self.parts = tuple(name for name in named if name != CHANNEL)
        """The names of the metadata."""
        self.has_suffix = bool(re.search(r"\.\w+$", text))
        self.folders = sum(token.text == "/" for token in tokens)

        runs = [list(run) for _, run in groupby(tokens, lambda t: self.joins and t.varies)]
        if self.joins:  # so that the first and the last run are kept, even if they are empty
            runs = [*[[]] * tokens[0].varies, *runs, *[[]] * tokens[-1].varies]
        self._kept = [f"_{k}_" for k in range(0, len(runs), 2)]
        is_suffix_open = "." not in text.rpartition("/")[2] and not tokens[-1].wildcard
        suffix = _SUFFIX if is_suffix_open else ""
        self._file = _matcher(runs, suffix)
        star = [_Token("", "", "", "*")]
        self._image = _matcher([star if k % 2 else run for k, run in enumerate(runs)], suffix)

        self.depth = self.folders - sum(token.text == "/" for token in runs[0])
        """How many folders the files lie below the first difference in the channels' paths."""
        head = reversed([*takewhile(lambda token: token.text != "/", reversed(runs[0]))])
        self._head = re.compile("".join(_plain(t, _CHARACTER) for t in head), re.IGNORECASE)

    @property
    def misfit(self) -> str:
        return (
            f"its name does not fit images.pattern ({self.text}); correct the pattern, or leave "
            "the file out with images.exclude"
        )

    def fits(self, name: str) -> bool:
        """Whether an image may be listed under this name."""
        return self._image(name) is not None

    def metadata(self, name: str) -> dict[str, str]:
        """The parts in an image's listed name. The result is empty if the name does not fit."""
        match = self._image(name)
        return {part: match[part] for part in self.parts} if match else {}

    def place(self, path: str) -> tuple[str, str] | None:
        """The name of the image that this file is a channel of, and which channel it is."""
        match = self._file(path)
        return ("*".join(match.group(*self._kept)), match[CHANNEL]) if match else None

    def without_channel(self, path: str) -> str:
        """A channel's file with a star for the channel alone, and not for the wildcards."""
        match = self._file(path)
        assert match
        return f"{path[: match.start(CHANNEL)]}*{path[match.end(CHANNEL) :]}"

    def common_start(self, name: str) -> str | None:
        """The start that this file or folder shares with its other channels, if it may have any.

        Every name that begins so gives the same answer, so sorted names fall into runs.
        """
        match = self._head.match(name)
        return match[0] if match else None


parse_pattern = lru_cache(maxsize=16)(NamePattern)


def natural_order(channels: Iterable[str]) -> list[str]:
    """Sort names without regard to case, and the numbers in them by value.

    >>> natural_order(["10", "GFP", "2", "dapi"])
    ['2', '10', 'dapi', 'GFP']
    """
    return sorted(channels, key=lambda c: re.sub(r"\d+", lambda n: n[0].zfill(20), c.casefold()))


def channel_key(channel: str) -> str:
    """A key that is equal for two ways of writing a channel, such as 1 and 01, or DAPI and dapi."""
    return channel.casefold().lstrip("0")


def _tokens(text: str) -> list[_Token]:
    text = text.replace("\\", "/").removeprefix("./").removeprefix("**/").lstrip("/")
    tokens = [
        _Token(RENAMED * (part in COLUMNS) + part, width, star, plain[:1])
        for part, width, star, plain in _TOKEN.findall(text)
    ]
    if not all(map(any, tokens)) or not any(token.part for token in tokens):
        raise ValueError(
            'give a name with parts in braces, such as "{well}_s{site}_w{channel}.tif". It is '
            "not a regular expression: * stands for any text, and {row:1} for one character"
        )
    for pair in pairwise(tokens):
        if all(token.wildcard for token in pair):
            raise ValueError(
                "write one * for each folder, not **; the folders above the pattern can be left out"
            )
        if all(token.is_open for token in pair) and any(token.wildcard for token in pair):
            part = (pair[0].part or pair[1].part).removeprefix(RENAMED)
            raise ValueError(
                f"it is unclear where {{{part}}} ends and the * beside it begins; give its length, "
                f"as in {{{part}:1}}"
            )
    return tokens


def _matcher(runs: list[list[_Token]], suffix: str) -> Callable[[str], re.Match[str] | None]:
    compiled = dict.fromkeys(_compile(runs, suffix, *reading) for reading in _READINGS)
    readings = [one.fullmatch for one in compiled]

    def match(path: str) -> re.Match[str] | None:
        for reading in readings:
            if found := reading(path):
                return found
        return None

    return match


def _compile(
    runs: list[list[_Token]], suffix: str, of_short: str, of_channel: str
) -> re.Pattern[str]:
    characters = dict.fromkeys(_SHORT_PARTS, of_short) | {CHANNEL: of_channel}
    seen: set[str] = set()
    groups, last = [], None
    for number, run in enumerate(runs):
        source = "" if number else _FOLDERS
        for token in run:
            if last and last.is_open and token.is_open:
                source += _LETTERS_MEET_DIGITS
            plain = _plain(token, characters.get(token.part.lower(), _CHARACTER))
            if token.part:
                plain = f"(?P={token.part})" if token.part in seen else f"(?P<{token.part}>{plain})"
            source += plain.removesuffix("?") if token.wildcard else plain
            seen.add(token.part)
            last = token
        groups.append(f"(?P<_{number}_>{source}{suffix * (number == len(runs) - 1)})")
    return re.compile("".join(groups), re.IGNORECASE)


def _plain(token: _Token, character: str) -> str:
    if token.text:
        return re.escape(token.text)
    return character + (f"{{{token.width}}}" if token.width else "+?" if token.part else "*?")
