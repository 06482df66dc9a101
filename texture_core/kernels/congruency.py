"""Kovesi's oriented phase congruency, with his default parameters."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from texture_core.kernels import fourier, lanes, scratch
from texture_core.kernels.arrays import Floats
from texture_core.kernels.fourier import PLAN, ROW, STRIPS, Plan, magnitude
from texture_core.kernels.jit import FLOAT, INT, kernel, writes
from texture_core.kernels.lanes import WIDTH, load, load_complex, maximum, parts, store
from texture_core.kernels.order import quantile

_SCALES, _ORIENTATIONS = 4, 6
_SHORTEST_WAVELENGTH, _SCALE_RATIO, _SIGMA_OVER_FREQUENCY = 3, 2.1, 0.55
_LOW_PASS, _LOW_PASS_ORDER = 0.45, 15
_SPREAD_CUT_OFF, _SPREAD_GAIN = 0.5, 10
_NOISE_DEVIATIONS = 2
_EPSILON = 1e-4

# Noise amplitudes follow a Rayleigh law: from its median at the finest scale to its mean plus some
# deviations, summed over the scales.
_NOISE_OVER_MEDIAN = (
    sum(_SCALE_RATIO**-scale for scale in range(_SCALES))
    * (math.sqrt(math.pi / 2) + _NOISE_DEVIATIONS * math.sqrt(2 - math.pi / 2))
    / math.sqrt(math.log(4))
)


class _Wedge(NamedTuple):
    """Each log-Gabor filter is a ring times a wedge.

    A wedge lies in one half of the spectrum. Either as it is or transposed, it is therefore zero
    in half of the strips, which need no transform.
    """

    gains: Floats
    """The strips that are not zero."""
    first: int
    """The number of the first of them."""
    is_transposed: bool


def phase_congruency(plane: Floats) -> Floats:
    """Weighted, noise-reduced energy over total amplitude, of a square plane taken as periodic."""
    size = len(plane)
    (rings, wedges), plan = _bank(size), fourier.plan_for(size)
    spectrum = fourier.spectrum_of(plane, size)
    transposed = fourier.borrow_strips("transposed", size, width=ROW)
    _transpose(spectrum, transposed)
    work = fourier.borrow_work(size, _SCALES)
    finest, energy, width = maps = fourier.borrow_strips("congruency", size, 3)
    sums = fourier.borrow_strips("sums", size, 2, 2)
    sums.fill(0)  # energy and amplitude, for the plain wedges and for the transposed ones
    for gains, first, is_transposed in wedges:
        source = transposed if is_transposed else spectrum
        pooled, amplitude = sums[int(is_transposed)]
        halfway = scratch.borrow("halfway", (_SCALES, len(source), len(gains) * WIDTH, ROW))
        _respond(plan, source, rings, gains, first, halfway, work, maps, amplitude)
        amplitudes = finest if size % WIDTH == 0 else fourier.from_strips(finest, size)
        noise = max(quantile(amplitudes.ravel(), 0.5) * _NOISE_OVER_MEDIAN, _EPSILON)
        _pool(energy, width, noise, pooled)
    ratio = np.empty((finest.shape[1],) * 2, np.float32)
    _divide(sums[0], sums[1], ratio)
    return np.ascontiguousarray(ratio[:size, :size])


@lru_cache(maxsize=4)
def _bank(size: int) -> tuple[Floats, list[_Wedge]]:
    x = np.fft.fftfreq(size)
    radius, angle = np.hypot(x, x[:, None]), np.arctan2(-x[:, None], x)
    low_pass = 1 / (1 + (radius / _LOW_PASS) ** (2 * _LOW_PASS_ORDER))
    radius[0, 0], low_pass[0, 0] = 1, 0
    rings, strips = fourier.new_strips(size, _SCALES), fourier.new_strips(size, _ORIENTATIONS)
    wedges = []
    for scale in range(_SCALES):
        detuning = np.log(radius * _SHORTEST_WAVELENGTH * _SCALE_RATIO**scale)
        bell = np.exp(-0.5 * (detuning / math.log(_SIGMA_OVER_FREQUENCY)) ** 2)
        rings[scale] = fourier.to_gains(bell * low_pass)
    for orientation in range(_ORIENTATIONS):
        turn = abs((angle - orientation * np.pi / _ORIENTATIONS + np.pi) % (2 * np.pi) - np.pi)
        wedge = (1 + np.cos(np.minimum(turn * _ORIENTATIONS / 2, np.pi))) / 2
        is_transposed = abs(orientation / _ORIENTATIONS - 0.5) > 0.25
        strips[orientation] = fourier.to_gains(wedge.T if is_transposed else wedge)
        first, last = np.flatnonzero(strips[orientation].any(axis=(1, 2)))[[0, -1]].tolist()
        wedges.append(_Wedge(strips[orientation, first : last + 1], first, is_transposed))
    return rings, wedges


_PLANES = writes("float32", 4)


@kernel((STRIPS, STRIPS))
def _transpose(spectrum: Floats, transposed: Floats) -> None:
    for strip in range(len(spectrum)):
        fourier.transpose(spectrum[strip], strip, transposed)


@kernel((PLAN, STRIPS, _PLANES, STRIPS, INT, _PLANES, STRIPS, _PLANES, STRIPS))
def _respond(
    plan: Plan,
    spectrum: Floats,
    rings: Floats,
    wedge: Floats,
    first: int,
    halfway: Floats,
    work: Floats,
    maps: Floats,
    amplitudes: Floats,
) -> None:
    """One orientation's finest amplitude, energy and width. It adds to the total amplitude.

    The width is the number of scales that respond, from 1 to all of them.
    """
    finest, energies, widths = maps[0], maps[1], maps[2]
    for strip in range(len(wedge)):
        for row in range(plan.size):
            gain = load(wedge[strip], row * WIDTH)
            z = load_complex(spectrum[first + strip], row * ROW)
            store(work[1], row * ROW, z * lanes.join(gain, gain))
        for scale in range(_SCALES):
            fourier.transform(plan, work[1], 0, rings[scale, first + strip], work[0])
            fourier.transpose(work[0], strip, halfway[scale])
    for strip in range(len(spectrum)):
        for scale in range(_SCALES):
            fourier.transform(plan, halfway[scale, strip], first * WIDTH, work[0, :0], work[scale])
        for row in range(plan.size):
            at = (strip * spectrum.shape[1] + row) * WIDTH
            total = lanes.complex_zeros()
            summed = strongest = across = lanes.zeros()
            for scale in range(_SCALES):
                total += load_complex(work[scale], row * ROW)
            total_even, total_odd = parts(total)
            for scale in range(_SCALES):
                even, odd = parts(load_complex(work[scale], row * ROW))
                amplitude = magnitude(even, odd)
                if scale == 0:
                    store(finest, at, amplitude)
                summed += amplitude
                strongest = maximum(strongest, amplitude)
                across += abs(even * total_odd - odd * total_even)
            # The parts of the responses that lie along their sum add up to its squared length.
            along = total_even * total_even + total_odd * total_odd
            store(energies, at, (along - across) / (lanes.sqrt(along) + _EPSILON))
            store(widths, at, summed / (strongest + _EPSILON))
            store(amplitudes, at, load(amplitudes, at) + summed)


@kernel((STRIPS, STRIPS, FLOAT, STRIPS))
def _pool(energy: Floats, width: Floats, noise: float, pooled: Floats) -> None:
    for at in range(0, pooled.size, WIDTH):
        spread = (load(width, at) - 1) * (1 / (_SCALES - 1))
        penalty = 1 + lanes.exp((_SPREAD_CUT_OFF - spread) * _SPREAD_GAIN)
        store(pooled, at, load(pooled, at) + maximum(load(energy, at) - noise, 0) / penalty)


@kernel((_PLANES, _PLANES, writes("float32")))
def _divide(sums: Floats, transposed: Floats, ratio: Floats) -> None:
    """The pooled energy over the amplitude, with both sets of orientations added up."""
    side = len(ratio)
    for left in range(0, side, WIDTH):
        for top in range(0, side, WIDTH):
            energies = lanes.load_transposed(transposed[0], top * side + left * WIDTH, WIDTH)
            amplitudes = lanes.load_transposed(transposed[1], top * side + left * WIDTH, WIDTH)
            for row in range(WIDTH):
                at = left * side + (top + row) * WIDTH
                energy, amplitude = (
                    load(sums[0], at) + energies[row],
                    load(sums[1], at) + amplitudes[row],
                )
                store(ratio, (top + row) * side + left, energy / (amplitude + _EPSILON))
