"""Which of a file's channels the `channel` setting means."""

from __future__ import annotations

from dataclasses import dataclass

from texture_core.errors import ImageError
from texture_core.inputs.images.colour import gray, is_coloured
from texture_core.inputs.images.frames import Array, Frame
from texture_core.inputs.options import wanted_values

COLOURS = {"red": 0, "green": 1, "blue": 2, "r": 0, "g": 1, "b": 2}


@dataclass(frozen=True)
class Pick:
    """One chosen channel of a file, or one colour of it."""

    channel: int = 0
    colour: int | None = None
    """Red (0), green (1) or blue (2), to use in place of luminance."""
    needs_colour: bool = False

    def values(self, frame: Frame) -> Array:
        if self.needs_colour and not is_coloured(frame):
            raise ImageError(f"no channel {self.colour}: the file has one gray channel, number 0")
        return gray(frame, self.colour)


def pick_channels(
    wanted: int | str | tuple[int | str, ...] | None, names: tuple[str, ...]
) -> list[Pick]:
    if wanted is None:
        if len(names) > 1:
            raise ImageError(f"{_describe(names)}; choose one or a list with images.channel")
        return [Pick()]
    return [_pick(one, names) for one in wanted_values(wanted)]


def _pick(wanted: int | str, names: tuple[str, ...]) -> Pick:
    if isinstance(wanted, str):
        name = wanted.strip().casefold()
        matches = [k for k, known in enumerate(names) if known and known.strip().casefold() == name]
        if len(matches) > 1:
            raise ImageError(f"{_describe(names)}; {wanted!r} occurs twice, so give its index")
        if matches:
            return Pick(matches[0])
        if name.isdecimal():
            return _pick(int(name), names)
        if len(names) == 1 and name in COLOURS:
            return Pick(colour=COLOURS[name])
    elif len(names) == 1 and wanted < 3:
        return Pick(colour=wanted, needs_colour=wanted > 0)
    elif wanted < len(names):
        return Pick(wanted)
    raise ImageError(f"no channel {wanted!r}: {_describe(names)}; correct images.channel")


def _describe(names: tuple[str, ...]) -> str:
    listed = ", ".join(f"{k} {name!r}" if name else str(k) for k, name in enumerate(names[:40]))
    return f"the file has {len(names)} channel{'s' * (len(names) > 1)} ({listed})"
