"""Which of the files that differ only in ``{channel}`` are measured, and in what order."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from texture_core.errors import TextureError, UsageError
from texture_core.inputs.options import wanted_values
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.name_pattern import NamePattern, channel_key, natural_order
from texture_core.inputs.sources.source import Source

_SAMPLE = 5000  # images
_key = lru_cache(maxsize=256)(channel_key)

Members = Sequence[tuple[str, str]]
"""One image's channels, each with the path of its file."""


class ChannelChoice:
    def __init__(
        self, pattern: NamePattern, wanted: int | str | tuple[int | str, ...] | None
    ) -> None:
        """Without ``wanted``, an image has whichever channels it has files for."""
        self.pattern = pattern
        self._wanted = {channel_key(str(name)): str(name) for name in wanted_values(wanted)}
        self.wanted = tuple(self._wanted.values())

    def takes(self, channel: str) -> bool:
        return not self._wanted or _key(channel) in self._wanted

    def place(self, path: str) -> tuple[str, str] | None:
        """As ``NamePattern.place``, but a pattern with no suffix takes only image files."""
        is_image = self.pattern.has_suffix or naming.may_be_image(path.rpartition("/")[2])
        return self.pattern.place(path) if is_image else None

    def files(self, members: Members) -> tuple[str, str]:
        """The wanted channels' paths, one a line, and what is wrong with them, if anything."""
        paths: dict[str, list[str]] = {}
        for channel, path in members:
            paths.setdefault(_key(channel), []).append(path.rstrip("/"))
        wanted = self._wanted or {_key(c): c for c in natural_order(c for c, _ in members)}
        chosen, problem = [], ""
        for key, name in wanted.items():
            own = paths.get(key, [])
            chosen += own[:1]
            if not own:
                others = ", ".join(natural_order({channel for channel, _ in members}))
                problem = f"has no file for channel {name}, only for {others}"
            elif len(own) > 1:
                problem = (
                    f"has several files for channel {name} ({own[0]}, {own[1]}); remove one, or "
                    "add the part in which their names differ to images.pattern"
                )
        return "\n".join(chosen), problem

    def by_channel(self, members: str) -> dict[str, str]:
        """The paths in ``File.members``, by the names that the job has for their channels."""
        places = ((self.pattern.place(path), path) for path in members.split("\n"))
        return {self._wanted.get(_key(at[1]), at[1]): path for at, path in places if at}

    def mask_names(self, image: str, members: Members) -> list[list[str]]:
        """The names that the image's mask may be named after, in groups from best to worst.

        They are the measured files, the other channels' files, and what all their names share.
        """
        measured = [path.rstrip("/") for channel, path in members if self.takes(channel)]
        others = [path.rstrip("/") for channel, path in members if not self.takes(channel)]
        shared = (self.pattern.without_channel(measured[0]), image)
        return [measured, others, *([naming.without_stars(name)] for name in dict.fromkeys(shared))]


def find_channels(source: Source, pattern: NamePattern) -> tuple[list[str], list[str]]:
    """The channels that half or more of the first few thousand images have, and the others."""
    choice, counts, images = ChannelChoice(pattern, None), Counter[str](), 0
    spelling: dict[str, str] = {}
    example = ""
    start: str | None = ""
    while start is not None and images < _SAMPLE:
        listing = source.list(start, None, _SAMPLE)
        for file in listing.files:
            if file.members:
                images += 1
                counts.update(
                    spelling.setdefault(_key(c), c) for c in choice.by_channel(file.members)
                )
            elif not (example or file.aside) and naming.may_be_image(file.name):
                example = f" One is called {file.name}."
        start = listing.rest
    if not counts:
        raise TextureError(
            f"no file in {source.root} fits images.pattern ({pattern.text}).{example} "
            "Nothing was changed."
        )
    common = {channel for channel, count in counts.items() if 2 * count >= max(counts.values())}
    return natural_order(common), natural_order(counts.keys() - common)


def by_name(wanted: Sequence[int | str], channels: Sequence[str]) -> tuple[str, ...]:
    """Replace the numbers among the ``wanted`` channels by names.

    A number may be a position from 0, or the name that the files have. It is refused if both
    readings fit and disagree, or if neither fits.

    >>> by_name([1, 2], ["1", "2"]), by_name([0], ["1", "2"]), by_name([1], ["DAPI", "GFP"])
    (('1', '2'), ('1',), ('GFP',))
    """
    readings = {
        tuple(meaning[one] if isinstance(one, int) else one for one in wanted)
        for meaning in (dict(enumerate(channels)), {int(c): c for c in channels if c.isdecimal()})
        if all(isinstance(one, str) or one in meaning for one in wanted)
    }
    if len(readings) == 1:
        return readings.pop()
    options = " or ".join(map(json.dumps, sorted(readings or [tuple(channels)])))
    fault = "could be either positions or" if readings else "are neither positions nor"
    raise UsageError(
        f"the files have the channels {', '.join(channels)}, and the numbers in images.channel "
        f"{fault} names. Give names in quotes, such as {options}."
    )
