"""Kovesi's oriented phase congruency, with his default parameters."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from texture_core.kernels import fourier, lanes
from texture_core.kernels.arrays import Floats, Mask
from texture_core.kernels.fourier import FLAGS, PLAN, ROW, STRIPS, Plan, magnitude
from texture_core.kernels.jit import FLOAT, kernel, writes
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


class _Bank(NamedTuple):
    """Each log-Gabor filter is a ring times a wedge."""

    rings: Floats
    wedges: Floats
    active: Mask
    """The strips in which each wedge is not zero."""


def phase_congruency(plane: Floats) -> Floats:
    """Weighted, noise-reduced energy over total amplitude, of a square plane taken as periodic."""
    size = len(plane)
    bank, plan = _bank(size), fourier.plan_for(size)
    spectrum = fourier.spectrum_of(plane, size)
    halfway = fourier.borrow_strips("halfway", size, _SCALES, width=ROW)
    work = fourier.borrow_work(size, _SCALES)
    maps = fourier.borrow_strips("congruency", size, 5)
    finest, energy, weight, amplitude, pooled = maps
    maps[3:] = 0
    for wedge, active in zip(bank.wedges, bank.active, strict=True):
        _respond(plan, spectrum, bank.rings, wedge, active, halfway, work, maps)
        amplitudes = finest if size % WIDTH == 0 else fourier.from_strips(finest, size)
        noise = max(quantile(amplitudes.ravel(), 0.5) * _NOISE_OVER_MEDIAN, _EPSILON)
        _pool(energy, weight, noise, pooled)
    return fourier.from_strips(pooled, size) / (fourier.from_strips(amplitude, size) + _EPSILON)


@lru_cache(maxsize=4)
def _bank(size: int) -> _Bank:
    x = np.fft.fftfreq(size)
    radius, angle = np.hypot(x, x[:, None]), np.arctan2(-x[:, None], x)
    low_pass = 1 / (1 + (radius / _LOW_PASS) ** (2 * _LOW_PASS_ORDER))
    radius[0, 0], low_pass[0, 0] = 1, 0
    rings, wedges = fourier.new_strips(size, _SCALES), fourier.new_strips(size, _ORIENTATIONS)
    for scale in range(_SCALES):
        detuning = np.log(radius * _SHORTEST_WAVELENGTH * _SCALE_RATIO**scale)
        bell = np.exp(-0.5 * (detuning / math.log(_SIGMA_OVER_FREQUENCY)) ** 2)
        rings[scale] = fourier.to_gains(bell * low_pass)
    for orientation in range(_ORIENTATIONS):
        turn = abs((angle - orientation * np.pi / _ORIENTATIONS + np.pi) % (2 * np.pi) - np.pi)
        wedge = (1 + np.cos(np.minimum(turn * _ORIENTATIONS / 2, np.pi))) / 2
        wedges[orientation] = fourier.to_gains(wedge)
    return _Bank(rings, wedges, np.any(wedges, axis=(2, 3)))


_PLANES = writes("float32", 4)


@kernel((PLAN, STRIPS, _PLANES, STRIPS, FLAGS, _PLANES, STRIPS, _PLANES))
def _respond(
    plan: Plan,
    spectrum: Floats,
    rings: Floats,
    wedge: Floats,
    active: Mask,
    halfway: Floats,
    work: Floats,
    maps: Floats,
) -> None:
    """One orientation's finest amplitude, energy and weight. It adds to the total amplitude."""
    finest, energies, weights, amplitudes = maps[0], maps[1], maps[2], maps[3]
    for scale in range(_SCALES):
        fourier.first_pass(plan, spectrum, (rings[scale], wedge), active, halfway[scale], work[0])
    for strip in range(len(spectrum)):
        for scale in range(_SCALES):
            fourier.second_pass(plan, halfway[scale], active, strip, work[scale])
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
            spread = (summed / (strongest + _EPSILON) - 1) * (1 / (_SCALES - 1))
            store(weights, at, 1 / (1 + lanes.exp((_SPREAD_CUT_OFF - spread) * _SPREAD_GAIN)))
            store(amplitudes, at, load(amplitudes, at) + summed)


@kernel((STRIPS, STRIPS, FLOAT, STRIPS))
def _pool(energy: Floats, weight: Floats, noise: float, pooled: Floats) -> None:
    for at in range(0, pooled.size, WIDTH):
        store(
            pooled, at, load(pooled, at) + load(weight, at) * maximum(load(energy, at) - noise, 0)
        )
