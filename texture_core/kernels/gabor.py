"""The x-ray paper's Gabor bank, and the statistics of its responses in each tile."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from texture_core.kernels import fourier, lanes, scratch
from texture_core.kernels.arrays import Array, Doubles, Floats
from texture_core.kernels.blas import one_thread
from texture_core.kernels.fourier import PLAN, ROW, STRIP, STRIPS, Plan
from texture_core.kernels.jit import INT, kernel, writes
from texture_core.kernels.lanes import WIDTH, load, load_complex, parts, store
from texture_core.kernels.tiles import CELLS, CORNERS

_SCALES, _ANGLES = 3, 6
_LOWEST_FREQUENCY, _SCALE_RATIO = 0.05, math.sqrt(8)
_REACH = 16
_FLOOR = 1e-6

# What is summed over each cell: v, v^2, v ln v, ln v, and the diagonal moment's terms for the
# 4 x 4 tiles and for the 3 x 3 tiles.
_SUMS = 6
_ROWS, _COLUMNS = np.transpose(CORNERS)


def magnitudes(plane: Floats) -> Floats:
    """The 18 responses to a square plane with zeros around it, by scale and then angle."""
    return np.array([fourier.from_strips(each, len(plane)) for each in _responses(plane)])


def statistics(plane: Floats) -> Doubles:
    """The six statistics of a plane with values in 0..1, of shape (25 tiles, 18 filters, 6)."""
    size = len(plane)
    cells = np.zeros((_SCALES * _ANGLES, CELLS, CELLS, _SUMS))
    partial = scratch.borrow("columns", (CELLS, _SUMS + 1, lanes.whole_vectors(size)))
    for response, sums in zip(_responses(plane), cells, strict=True):
        _sum_cells(response, _diagonal_weights(size), size, partial, sums)
    blocks = cells[:, :-1, :-1] + cells[:, :-1, 1:] + cells[:, 1:, :-1] + cells[:, 1:, 1:]
    total, squares, entropy, logs, on_grid, off_grid = blocks[:, _ROWS, _COLUMNS].T
    count = (size // 4) ** 2
    deviation = np.sqrt(np.maximum(squares - total**2 / count, 0) / (count - 1))
    diagonal = np.where(_ROWS[:, None] % 2, off_grid, on_grid)
    # No response exceeds tau = 1, so the SURE entropy is the sum of squares.
    return np.stack([diagonal, -entropy, squares, -2 * logs, -total, deviation], axis=-1)


def _taps(scale: int, angle: int) -> Array:
    """The filter whose half-peak contour touches those of its neighbours."""
    frequency, half_peak = _LOWEST_FREQUENCY * _SCALE_RATIO**scale, 2 * math.log(2)
    along = (_SCALE_RATIO - 1) * frequency / ((_SCALE_RATIO + 1) * math.sqrt(half_peak))
    across = math.tan(math.pi / (2 * _ANGLES)) * math.sqrt(frequency**2 / half_peak - along**2)
    y, x = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1]
    turned = (x + 1j * y) * np.exp(-1j * np.pi * angle / _ANGLES)
    bell = np.exp(-2 * np.pi**2 * ((along * turned.real) ** 2 + (across * turned.imag) ** 2))
    taps: Array = 2 * np.pi * along * across * bell * np.exp(2j * np.pi * frequency * turned.real)
    return taps


@lru_cache(maxsize=4)
@one_thread()
def _bank(size: int) -> tuple[Plan, Floats]:
    # Enough zeros that nothing wraps round, up to a length with small factors only.
    lengths = (2**twos * 3**threes for twos in range(4, 13) for threes in range(4))
    padded = min(length for length in lengths if length >= size + _REACH)
    waves = np.exp(-2j * np.pi * np.outer(np.fft.fftfreq(padded), np.arange(-_REACH, _REACH + 1)))
    gains = fourier.new_strips(padded, _SCALES * _ANGLES)
    for index in range(len(gains)):
        # The taps are conjugate-symmetric, so their spectrum is real.
        gains[index] = fourier.to_gains((waves @ _taps(*divmod(index, _ANGLES)) @ waves.T).real)
    return fourier.plan_for(padded), gains


@lru_cache(maxsize=4)
def _diagonal_weights(size: int) -> Floats:
    """sqrt(|i - j| / 2) at tile coordinates i, j, for each of the two grids of tiles."""
    weights = fourier.new_strips(size, 2)
    for grid in range(2):
        within = (np.arange(size) - grid * size // CELLS) % (size // 4)
        weights[grid] = fourier.to_strips(np.sqrt(abs(within - within[:, None]) / 2))
    return weights


def _responses(plane: Floats) -> Iterator[Floats]:
    """Each magnitude as strips, in space that the next one overwrites."""
    plan, bank = _bank(len(plane))
    spectrum = fourier.spectrum_of(plane, plan.size)
    halfway = fourier.borrow_strips("halfway", plan.size, width=ROW)
    response = fourier.borrow_strips("response", len(plane))
    work = fourier.borrow_work(plan.size)
    for gains in bank:
        _respond(plan, spectrum, gains, halfway[: len(response)], work, response)
        yield response


@kernel((PLAN, STRIPS, STRIPS, STRIPS, STRIP, STRIPS))
def _respond(
    plan: Plan, spectrum: Floats, gains: Floats, halfway: Floats, work: Floats, response: Floats
) -> None:
    for strip in range(len(spectrum)):
        fourier.transform(plan, spectrum[strip], 0, gains[strip], work)
        fourier.transpose(work, strip, halfway)
    for strip in range(len(response)):
        fourier.transform(plan, halfway[strip], 0, work[:0], work)
        for row in range(response.shape[1]):
            real, imaginary = parts(load_complex(work, row * ROW))
            value = lanes.maximum(fourier.magnitude(real, imaginary), _FLOOR)
            store(response[strip], row * WIDTH, value)


@kernel((STRIPS, writes("float32", 4), INT, STRIPS, writes("float64", 3)), reorder=True)
def _sum_cells(
    response: Floats, weights: Floats, size: int, partial: Floats, sums: Doubles
) -> None:
    side = size // CELLS
    for strip in range(len(response)):
        for band in range(CELLS):
            start = (strip * response.shape[1] + band * side) * WIDTH
            # Squares are taken about the first value, or float32 would lose a small deviation.
            first = load(response, start)
            total = squares = entropy = logs = on_grid = off_grid = lanes.zeros()
            for at in range(start, start + side * WIDTH, WIDTH):
                value = load(response, at)
                log, root = lanes.log(value), lanes.sqrt(value)
                total += value - first
                squares += (value - first) * (value - first)
                entropy += value * log
                logs += log
                on_grid += root * load(weights[0], at)
                off_grid += root * load(weights[1], at)
            for index, vector in enumerate(
                (total, squares, entropy, logs, on_grid, off_grid, first)
            ):
                store(partial[band, index], strip * WIDTH, vector)
    for band in range(CELLS):
        for cell in range(CELLS):
            columns, own = slice(cell * side, (cell + 1) * side), sums[band, cell]
            for index in range(_SUMS):
                values, added = partial[band, index][columns], 0.0
                for x in range(side):
                    added += values[x]
                own[index] = added
            totals, firsts = partial[band, 0][columns], partial[band, _SUMS][columns]
            added = squared = 0.0
            for x in range(side):
                origin = np.float64(firsts[x])
                added += side * origin
                squared += origin * (2.0 * totals[x] + side * origin)
            own[0] += added
            own[1] += squared
