"""Stray pixels, such as a sensor's hot and dead ones. docs/methods.md defines them."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numba
import numpy as np

from texture_core.kernels import scratch
from texture_core.kernels.arrays import PIXEL_TYPES, Array, Doubles, Mask
from texture_core.kernels.intensity import value_range
from texture_core.kernels.jit import DOUBLE, INT, MASK, helper, kernel, or_empty, reads, writes

_LARGEST_GROUP = 3
_LARGEST_RING = 16
_SIDE = 2 * _LARGEST_GROUP + 1
"""A window of this side about a pixel holds any group that has the pixel, and the group's ring."""
_CENTRE = _SIDE**2 // 2
_BATCH = 256
_SMALLEST_RING = 5
"""Fewer pixels than this are too often alike by chance."""
_LEAST_GAP = 1 / 32
"""As a share of the image's range."""
_SHARP = 4
"""A sharp group's gap exceeds this many times its ring's range. A Gaussian spot with a sigma of
0.7 pixels reaches 2.8."""
_FAR = 3
"""A far pixel lies this many times the width of the histogram's tail beyond all the others."""
_SHARP_GRAINS, _FAR_GRAINS = 8, 3
_ROUNDS = 8
_SMALL = 64 * 64
"""Up to this many pixels, one look at each costs less than preparing the search."""
# For each type of pixel, the type of a difference, and the most that `_SHARP` times will fit in it.
_SPANS: dict[type, tuple[str, float]] = {
    np.uint8: ("uint8", 0xFF // _SHARP),
    np.uint16: ("uint16", 0xFFFF // _SHARP),
    np.int16: ("uint16", 0xFFFF // _SHARP),
    np.float32: ("float32", 1e37),
    np.float64: ("float64", 1e307),
}

Limits: TypeAlias = tuple[float, float, float, float]
"""The least gap of a sharp group and of a far one, then the low and the high fence."""


def mended(pixels: Array, mask: Mask | None, low: float, high: float) -> Array | None:
    """A copy with each stray set to the median of its ring, or None if there is no stray.

    ``low`` and ``high`` are the extremes of the valid pixels.
    """
    if mask is not None and pixels.size <= _SMALL:
        least = max(_LEAST_GAP * (high - low), _FAR_GRAINS * _grain(pixels, mask))
        if not _may_have_strays(pixels.astype(np.float64), mask, 0.999 * least):
            return None
    count = pixels.size if mask is None else int(np.count_nonzero(mask))
    allowed = max(min(count // 16, 32), count // 500)
    result = None
    stuck: set[float] = set()  # the values that strays have had
    # Far strays widen the range and so hide nearer ones, which the next round finds.
    for _ in range(_ROUNDS):
        if low == high:
            break
        plane = pixels if result is None else result
        gap = _LEAST_GAP * (high - low)
        dark, dark_lead = _fence(plane, mask, low, -gap / 2, count, allowed, stuck)
        bright, bright_lead = _fence(plane, mask, high, gap / 2, count, allowed, stuck)
        found = _find(plane, mask, (gap, gap, dark, bright), allowed)
        if len(found):
            # Most images have no candidate, and are spared the pass that measures their grain.
            grain = _grain(plane, or_empty(mask))
            if _SHARP_GRAINS * grain > gap:
                limits = (
                    _SHARP_GRAINS * grain,
                    max(gap, _FAR_GRAINS * grain),
                    dark if dark_lead > grain else -math.inf,
                    bright if bright_lead > grain else math.inf,
                )
                found = _find(plane, mask, limits, allowed)
        if not 0 < len(found) <= allowed:
            break
        stuck.update(plane.take(found[:, 0]).tolist())
        result = plane.copy()
        result.put(found[:, 0], plane.take(found[:, 1]))
        allowed -= len(found)
        low, high = value_range(result, mask)
    return result


def _fence(
    pixels: Array,
    mask: Mask | None,
    extreme: float,
    band: float,
    count: int,
    allowed: int,
    stuck: set[float],
) -> tuple[float, float]:
    """The value from which pixels are far out, and the extreme's lead over all the others.

    Outliers lie within ``band`` of the extreme, which is negative at the dark end. Without any,
    the value is infinite.
    """
    if extreme in stuck:
        return extreme, math.inf
    valid, fence = or_empty(mask), extreme - band
    is_apart = not _holds(pixels, valid, fence, fence - band, 1)
    if is_apart and not _holds(pixels, valid, fence, extreme, allowed + 1):
        others = pixels < np.float64(fence) if band > 0 else pixels > np.float64(fence)
        if mask is not None:
            others &= mask
        nearest = value_range(pixels, others)[band > 0]
        # The tail must reach past the rings of the outliers, in case those are real spots' peaks.
        tail = max(count // 100, 16, 10 * (count - int(np.count_nonzero(others))))
        if _holds(pixels, valid, nearest, nearest - (extreme - nearest) / _FAR, tail):
            return fence, abs(extreme - nearest)
    return math.copysign(math.inf, band), 0


def _find(pixels: Array, mask: Mask | None, limits: Limits, allowed: int) -> Array:
    """A row for each stray: its flat position, and that of its ring's median.

    The search stops once it has found more than ``allowed``.
    """
    height, width = pixels.shape
    span, widest = _SPANS[pixels.dtype.type]
    coarse = np.array((min(limits[0], _SHARP * widest), widest), span)
    words = np.zeros((width + 7) // 8, np.uint64)
    flags, valid = words.view(np.uint8), or_empty(mask)
    places = np.empty(_BATCH + width, np.int64)
    windows = scratch.borrow("windows", (len(places), _SIDE**2), np.float64)
    near = np.empty(_LARGEST_GROUP + _LARGEST_RING, np.int64)
    found = np.empty((allowed + _LARGEST_GROUP, 2), np.int64)
    # Only the scan is compiled for each type of pixel. It hands its candidates on as float64.
    row = total = 0
    while row < height and total <= allowed:
        row, count = _scan(pixels, valid, limits, coarse, row, flags, words, places, windows)
        if count:
            total = _collect(windows[:count], places, width, limits, near, found, total)
    return found[:total]


@helper
def _is_valid(pixels: Array, mask: Mask, y: int, x: int) -> bool:
    height, width = pixels.shape
    return 0 <= y < height and 0 <= x < width and (mask.size == 0 or mask[y, x])


@helper
def _flag_row(
    pixels: Array, mask: Mask, y: int, limits: Limits, coarse: Array, flags: Array
) -> bool:
    """Mark every pixel that may pass ``_could_be_first``, and say whether any lies within the ends.

    This is all that most pixels cost, so it keeps to their own narrow type, and has no branch.
    """
    width, span = pixels.shape[1], coarse.dtype.type
    above, row, least, widest = pixels[max(y - 1, 0)], pixels[y], coarse[0], coarse[1]
    marked = False
    for x in range(width - 2):
        low = min(min(above[x], above[x + 1]), min(above[x + 2], row[x]))
        high = max(max(above[x], above[x + 1]), max(above[x + 2], row[x]))
        reach = span(max(high, row[x + 1]) - min(low, row[x + 1]))
        flag = reach > max(least, span(min(span(high - low), widest) * span(_SHARP)))
        flags[x + 1] = flag
        marked |= flag
    if y == 0 or limits[2] > -np.inf or limits[3] < np.inf:
        marked = True
        for x in range(width):
            flags[x] |= (y == 0) | (row[x] <= limits[2]) | (row[x] >= limits[3])
    if mask.size:
        marked = True
        over, valid = mask[max(y - 1, 0)], mask[y]
        for x in range(width - 2):
            whole = over[x] & over[x + 1] & over[x + 2] & valid[x]
            flags[x + 1] = (flags[x + 1] | (not whole)) & valid[x + 1]
    flags[0] = flags[width - 1] = 1
    return marked


@helper
def _could_be_first(pixels: Array, mask: Mask, y: int, x: int, limits: Limits) -> Any:
    """Whether a stray group could start here. The neighbours before it would be in its ring."""
    if not _is_valid(pixels, mask, y, x):
        return False
    low, high = np.inf, -np.inf
    for before in range(4):
        row, column = y - 1 + before // 3, x - 1 + before % 3
        if _is_valid(pixels, mask, row, column):
            value = np.float64(pixels[row, column])
            low, high = min(low, value), max(high, value)
    value = np.float64(pixels[y, x])
    gap = max(value - high, low - value)
    is_far = gap > limits[1] and not limits[2] < value < limits[3]
    return is_far or gap > max(limits[0], _SHARP * (high - low))


_LIMITS = numba.typeof((0.0,) * 4)  # type: ignore[no-untyped-call]
_PLACES, _WINDOWS = writes("int64", 1), writes("float64")
_SPACE = (INT, writes("uint8", 1), writes("uint64", 1), _PLACES, _WINDOWS)


@kernel(*((reads(t.__name__), MASK, _LIMITS, reads(s, 1), *_SPACE) for t, (s, _) in _SPANS.items()))
def _scan(
    pixels: Array,
    mask: Mask,
    limits: Limits,
    coarse: Array,
    start: int,
    flags: Array,
    words: Array,
    places: Array,
    windows: Doubles,
) -> tuple[int, int]:
    """List a batch of candidates from the row ``start`` on; return the next row and their number.

    Each gets its window, with NaN at invalid pixels. ``words`` views ``flags``, to skip eight at a
    time.
    """
    count = 0
    for y in range(start, len(pixels)):
        if count > _BATCH:
            return y, count
        marked = _flag_row(pixels, mask, y, limits, coarse, flags)
        for word in range(0, len(words), 1 if marked else max(len(words) - 1, 1)):
            for x in range(8 * word, 8 * word + 8 * (words[word] != 0)):
                if flags[x] and _could_be_first(pixels, mask, y, x, limits):
                    for cell in range(windows.shape[1]):
                        v, u = y + cell // _SIDE - _SIDE // 2, x + cell % _SIDE - _SIDE // 2
                        is_valid = _is_valid(pixels, mask, v, u)
                        windows[count, cell] = pixels[v, u] if is_valid else np.nan
                    places[count] = y * pixels.shape[1] + x
                    count += 1
    return len(pixels), count


@helper
def _add_neighbours(window: Doubles, cell: int, near: Array, count: int) -> int:
    """Append the valid neighbours of a cell that ``near[:count]`` lacks; return the new count."""
    for step in range(9):
        neighbour = cell + (step // 3 - 1) * _SIDE + step % 3 - 1
        is_new = not math.isnan(window[neighbour])
        for index in range(count):
            is_new &= near[index] != neighbour
        if is_new:
            near[count] = neighbour
            count += 1
    return count


@helper
def _grow(window: Doubles, sign: int, limits: Limits, near: Array) -> tuple[int, int]:
    """Grow a bright (``sign`` 1) or dark (-1) group from a window's centre until it is stray.

    ``near`` then holds the group and its ring, from the most extreme down. The result is the size
    of the group, or 0, and that of both together.
    """
    near[0], count, least = _CENTRE, 1, np.inf
    for size in range(1, _LARGEST_GROUP + 1):
        least = min(least, sign * window[near[size - 1]])
        count = _add_neighbours(window, near[size - 1], near, count)
        if count == size:
            break
        for start in range(size + 1, count):
            for k in range(start, size, -1):
                if sign * window[near[k]] <= sign * window[near[k - 1]]:
                    break
                near[k], near[k - 1] = near[k - 1], near[k]
        top, bottom = sign * window[near[size]], sign * window[near[count - 1]]
        gap, has_ring = least - top, count - size >= _SMALLEST_RING
        is_sharp = has_ring and gap > max(limits[0], _SHARP * (top - bottom))
        is_far = gap > limits[1] and least >= (limits[3] if sign > 0 else -limits[2])
        if is_sharp or is_far:
            return size, count
    return 0, count


@helper
def _offset(cell: int, width: int) -> int:
    """How far a window's cell lies from its centre, in a plane of this width."""
    return (cell // _SIDE - _SIDE // 2) * width + cell % _SIDE - _SIDE // 2


@kernel((_WINDOWS, _PLACES, INT, _LIMITS, _PLACES, writes("int64"), INT))
def _collect(
    windows: Doubles,
    places: Array,
    width: int,
    limits: Limits,
    near: Array,
    found: Array,
    total: int,
) -> int:
    """Append the stray group that starts at each candidate, if any; return the new total."""
    for candidate in range(len(windows)):
        for sign in range(1, -2, -2):
            size, count = _grow(windows[candidate], sign, limits, near)
            if size and min(near[size // 2], near[size - 1]) >= _CENTRE:
                median = places[candidate] + _offset(near[(size + count) // 2], width)
                for index in range(size):
                    found[total + index, 0] = places[candidate] + _offset(near[index], width)
                    found[total + index, 1] = median
                total += size
                break
        if total > len(found) - _LARGEST_GROUP:
            break
    return total


@helper
def _is_lone(pixels: Doubles, mask: Mask, y: int, x: int, sign: int, gap: float) -> bool:
    """Whether so few neighbours come within ``gap`` of a pixel that all could be in its group."""
    bar, alike = sign * pixels[y, x] - gap, 0
    for row in range(max(y - 1, 0), min(y + 2, len(pixels))):
        for column in range(max(x - 1, 0), min(x + 2, pixels.shape[1])):
            alike += mask[row, column] & (sign * pixels[row, column] >= bar)
    return alike <= _LARGEST_GROUP


@kernel((reads("float64"), MASK, DOUBLE))
def _may_have_strays(pixels: Doubles, mask: Mask, gap: float) -> bool:
    """False only if no group lies more than ``gap`` above or below its ring."""
    height, width = pixels.shape
    for y in range(height):
        above, row, valid = pixels[max(y - 1, 0)], pixels[y], mask[y]
        for x in range(width):
            # A group's first pixel has the ones above it and on its left in its ring.
            value = row[x]
            if not valid[x] or (x and valid[x - 1] and abs(value - row[x - 1]) <= gap):
                continue
            if y and mask[y - 1, x] and abs(value - above[x]) <= gap:
                continue
            for sign in range(-1, 2, 2):
                lone = _is_lone(pixels, mask, y, x, sign, gap)
                for place in range(9 if lone else 0):
                    v, u = y + place // 3 - 1, x + place % 3 - 1
                    if _is_valid(pixels, mask, v, u) and sign * (value - pixels[v, u]) <= gap:
                        lone &= _is_lone(pixels, mask, v, u, sign, gap)
                if lone:
                    return True
    return False


@kernel(*((reads(t), MASK, DOUBLE, DOUBLE, INT) for t in PIXEL_TYPES))
def _holds(pixels: Array, mask: Mask, one_end: float, other_end: float, enough: int) -> bool:
    """Whether at least ``enough`` valid pixels lie between two values, or at them."""
    low, high = min(one_end, other_end), max(one_end, other_end)
    count = 0
    for y in range(len(pixels)):
        row = pixels[y]
        if mask.size:
            valid = mask[y]
            for x in range(len(row)):
                count += (row[x] >= low) & (row[x] <= high) & valid[x]
        else:
            for x in range(len(row)):
                count += (row[x] >= low) & (row[x] <= high)
        if count >= enough:
            return True
    return False


@kernel(*((reads(t), MASK) for t in PIXEL_TYPES), reorder=True)
def _grain(pixels: Array, mask: Mask) -> float:
    """The mean difference between valid neighbours in a row or a column, where they differ."""
    height, width = pixels.shape
    total, count = 0.0, 0
    for down, right in ((0, 1), (1, 0)):
        for y in range(height - down):
            first, second = pixels[y], pixels[y + down, right:]
            for x in range(width - right):
                step: Any = abs(np.float64(first[x]) - np.float64(second[x]))
                if mask.size:
                    step = step if mask[y, x] & mask[y + down, x + right] else 0.0
                total += step
                count += step > 0
    return total / max(count, 1)
