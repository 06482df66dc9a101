"""Filtering square planes through the FFT, a vector of columns at a time.

A library FFT spends most of its time shuffling values within registers, and its results must go to
memory before anything can use them. Here a plane is cut into *strips* of ``WIDTH`` columns, with
shape (strips, rows, WIDTH), or (strips, rows, 2 * WIDTH) when complex. One row of a strip is one
vector, so a transform down a strip is the textbook scalar one, and the strip stays in the cache.

A 2-D transform is a pass down every strip, a transposition and a second pass. Callers run the
second pass themselves, strip by strip, and use each result while it is at hand.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats, Mask
from texture_core.kernels.jit import INT, helper, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, join, load, load_complex, parts, store

ROW = 2 * WIDTH  # floats in one row of a complex strip


class Plan(NamedTuple):
    """An in-place, decimation-in-time transform with the kernel exp(+2 pi i j k / size)."""

    size: int
    radices: Array
    roots: Floats
    slots: Array
    """Where each input row goes before the butterflies, as a position in a strip."""


STRIP, STRIPS, FLAGS = writes("float32"), writes("float32", 3), writes("boolean", 1)


def strip_count(size: int) -> int:
    return lanes.whole_vectors(size) // WIDTH


@lru_cache(maxsize=16)
def plan_for(size: int) -> Plan:
    radices: list[int] = []
    rest = size
    for radix in (4, 2, *range(3, size + 1, 2)):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    order = np.arange(size).reshape(radices[::-1]).T.ravel()
    # Rows past the end only fill the last strip, and stay where they are.
    slots = np.concatenate([order, np.arange(size, strip_count(size) * WIDTH)]) * ROW
    angles = 2 * np.pi * np.arange(size) / size
    roots = np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)
    return Plan(size, np.array(radices, np.int64), roots, slots.astype(np.int64))


PLAN = numba.typeof(plan_for(WIDTH))  # type: ignore[no-untyped-call]


def borrow_strips(name: str, size: int, *leading: int, width: int = WIDTH) -> Floats:
    """Work space for planes of this size, as strips."""
    count = strip_count(size)
    return scratch.borrow(name, (*leading, count, count * WIDTH, width))


def borrow_work(size: int, *leading: int) -> Floats:
    """Work space for complex strips. The spare rows serve the butterflies of large primes."""
    return scratch.borrow("strip", (*leading, strip_count(size) * WIDTH + size, ROW))


def new_strips(size: int, planes: int) -> Floats:
    count = strip_count(size)
    return scratch.aligned((planes, count, count * WIDTH, WIDTH))


def to_strips(plane: Array) -> Array:
    """A square plane as strips, padded with zeros."""
    padded = np.pad(plane, (0, -len(plane) % WIDTH))
    return padded.reshape(len(padded), -1, WIDTH).swapaxes(0, 1)


def from_strips(strips: Floats, size: int) -> Floats:
    return np.ascontiguousarray(strips.swapaxes(0, 1).reshape(strips.shape[1], -1)[:size, :size])


def to_gains(response: Array) -> Array:
    """A real frequency response, in the order of ``numpy.fft``, laid out like a spectrum."""
    return to_strips(np.where(abs(response) < 1e-12, 0, response).T)


@helper
def _times_i(z: Any) -> Any:
    real, imaginary = parts(z)
    return join(-imaginary, real)


@helper
def _turned(z: Any, roots: Any, k: int) -> Any:
    real, imaginary = parts(z)
    cosine, sine = roots[numba.uintp(k), 0], roots[numba.uintp(k), 1]
    return join(real * cosine - imaginary * sine, real * sine + imaginary * cosine)


@helper
def _butterfly_2(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    a, b = load_complex(work, at), _turned(load_complex(work, at + gap), roots, k)
    store(work, at, a + b)
    store(work, at + gap, a - b)


@helper
def _butterfly_3(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    a = load_complex(work, at)
    b = _turned(load_complex(work, at + gap), roots, k)
    c = _turned(load_complex(work, at + 2 * gap), roots, 2 * k)
    middle, side = a - (b + c) * 0.5, _times_i(b - c) * 0.75**0.5
    store(work, at, a + (b + c))
    store(work, at + gap, middle + side)
    store(work, at + 2 * gap, middle - side)


@helper
def _butterfly_4(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    a, b = load_complex(work, at), load_complex(work, at + gap)
    c, d = load_complex(work, at + 2 * gap), load_complex(work, at + 3 * gap)
    if k:
        b, c, d = _turned(b, roots, k), _turned(c, roots, 2 * k), _turned(d, roots, 3 * k)
    side = _times_i(b - d)
    store(work, at, (a + c) + (b + d))
    store(work, at + gap, (a - c) + side)
    store(work, at + 2 * gap, (a + c) - (b + d))
    store(work, at + 3 * gap, (a - c) - side)


@helper
def _butterfly_any(
    work: Any, at: int, gap: int, roots: Any, k: int, radix: int, spare: Any
) -> None:
    for j in range(radix):
        store(spare, j * ROW, _turned(load_complex(work, at + j * gap), roots, j * k))
    for i in range(radix):
        total = lanes.complex_zeros()
        for j in range(radix):
            root = i * j % radix * (len(roots) // radix)
            total += _turned(load_complex(spare, j * ROW), roots, root)
        store(work, at + i * gap, total)


@kernel((PLAN, STRIP, STRIP))
def _transform(plan: Plan, work: Floats, spare: Floats) -> None:
    """Transform down a strip whose rows are in their slots. The result is in natural order."""
    done = 1
    for radix in plan.radices:
        gap, groups = done * ROW, plan.size // (done * radix)
        for member in range(done):
            k, at = member * groups, member * ROW
            for _ in range(groups):
                if radix == 4:
                    _butterfly_4(work, at, gap, plan.roots, k)
                elif radix == 2:
                    _butterfly_2(work, at, gap, plan.roots, k)
                elif radix == 3:
                    _butterfly_3(work, at, gap, plan.roots, k)
                else:
                    _butterfly_any(work, at, gap, plan.roots, k, radix, spare)
                at += gap * radix
        done *= radix


@kernel((PLAN, STRIPS, FLAGS, INT, STRIP))
def second_pass(plan: Plan, halfway: Floats, active: Mask, strip: int, work: Floats) -> None:
    """Finish one strip of a transform, into ``work``. Inactive strips of ``halfway`` are zero."""
    for source in range(len(halfway)):
        slots = plan.slots[source * WIDTH :]
        if not active[source]:
            for row in range(WIDTH):
                store(work, slots[row], lanes.complex_zeros())
            continue
        for part in (0, WIDTH):
            rows = lanes.load_transposed(halfway[source], strip * WIDTH * ROW + part, ROW)
            for row in range(WIDTH):
                store(work, slots[row] + part, rows[row])
    _transform(plan, work, work[halfway.shape[1] :])


@helper
def _finish_first_pass(plan: Plan, strip: Any, spare: Any) -> None:
    _transform(plan, strip, spare)
    for row in range(plan.size, len(strip)):
        store(strip, row * ROW, lanes.complex_zeros())


@helper
def first_pass(plan: Plan, spectrum: Any, gains: Any, active: Any, halfway: Any, work: Any) -> None:
    """Start the inverse transform of a spectrum times each of a tuple of real gains."""
    for strip in range(len(spectrum)):
        if active[strip]:
            start = strip * spectrum.shape[1]
            for row in range(plan.size):
                real, imaginary = parts(load_complex(spectrum, (start + row) * ROW))
                for gain in gains:
                    factor = load(gain, (start + row) * WIDTH)
                    real, imaginary = real * factor, imaginary * factor
                store(halfway[strip], plan.slots[row], join(real, imaginary))
            _finish_first_pass(plan, halfway[strip], work)


@kernel((PLAN, reads("float32"), FLAGS, STRIPS, STRIPS, STRIP))
def _forward(
    plan: Plan, plane: Floats, active: Mask, halfway: Floats, result: Floats, work: Floats
) -> None:
    for strip in range(len(result)):
        active[strip] = strip * WIDTH < len(plane)
        if active[strip]:
            target = halfway[strip]
            columns = min(WIDTH, len(plane) - strip * WIDTH)
            for row in range(plan.size):
                slot = plan.slots[row]
                store(target, slot, lanes.complex_zeros())
                if row < len(plane) and columns == WIDTH:
                    store(target, slot, load(plane, row * len(plane) + strip * WIDTH))
                elif row < len(plane):
                    for column in range(columns):
                        target[slot // ROW, column] = plane[row, strip * WIDTH + column]
            _finish_first_pass(plan, target, work)
    # For a real plane the forward transform is the conjugate of the inverse one.
    scale = 1 / plan.size**2
    for strip in range(len(result)):
        second_pass(plan, halfway, active, strip, work)
        for row in range(plan.size):
            real, imaginary = parts(load_complex(work, row * ROW))
            store(result[strip], row * ROW, join(real * scale, imaginary * -scale))


def spectrum_of(plane: Floats, size: int) -> Floats:
    """The spectrum of a square plane padded with zeros to ``size``, in borrowed space.

    It is transposed, and scaled so that the two inverse passes give the plane back.
    """
    halfway = borrow_strips("halfway", size, width=ROW)
    result = borrow_strips("spectrum", size, width=ROW)
    _forward(plan_for(size), plane, np.empty(len(result), bool), halfway, result, borrow_work(size))
    return result


@helper
def magnitude(real: Any, imaginary: Any) -> Any:
    return lanes.sqrt(real * real + imaginary * imaginary)
