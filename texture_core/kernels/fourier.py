"""Filtering square planes through the FFT, a vector of columns at a time.

A library FFT spends most of its time shuffling values within registers, and its results must go to
memory before anything can use them. Here a plane is cut into *strips* of ``WIDTH`` columns, with
shape (strips, rows, WIDTH), or (strips, rows, 2 * WIDTH) when complex. One row of a strip is one
vector, so a transform down a strip is the textbook scalar one, and the strip stays in the cache.

A 2-D transform is a pass down every strip, a transposition and a second pass. Callers run the
passes themselves, strip by strip, and use each result while it is at hand. Every size must be a
multiple of 8.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from texture_core.kernels import lanes, scratch
from texture_core.kernels.arrays import Array, Floats
from texture_core.kernels.jit import INT, helper, kernel, reads, writes
from texture_core.kernels.lanes import WIDTH, join, load, load_complex, parts, store

ROW = 2 * WIDTH  # floats in one row of a complex strip


class Plan(NamedTuple):
    """A decimation-in-time transform with the kernel exp(+2 pi i j k / size)."""

    size: int
    radices: Array
    """Those of the stages after the first, whose radix is 8."""
    roots: Floats
    slots: Array
    """Where the results of each butterfly of the first stage go, as a position in a strip."""


STRIP, STRIPS = writes("float32"), writes("float32", 3)


def strip_count(size: int) -> int:
    return lanes.whole_vectors(size) // WIDTH


@lru_cache(maxsize=16)
def plan_for(size: int) -> Plan:
    radices: list[int] = []
    rest = size // 8
    for radix in (4, 2, *range(3, size + 1, 2)):
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    slots = np.arange(size // 8).reshape(radices[::-1]).T.ravel() * 8 * ROW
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
    work = scratch.borrow("strip", (*leading, strip_count(size) * WIDTH + size // 8, ROW))
    work[..., size:, :] = 0  # these rows fill the last strip when they are transposed
    return work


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
def _four(a: Any, b: Any, c: Any, d: Any) -> Any:
    """The transform of four values."""
    side = _times_i(b - d)
    return (a + c) + (b + d), (a - c) + side, (a + c) - (b + d), (a - c) - side


@helper
def _put(work: Any, at: int, gap: int, values: Any) -> None:
    for j in range(len(values)):
        store(work, at + j * gap, values[j])


@helper
def _butterfly_2(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    a, b = load_complex(work, at), _turned(load_complex(work, at + gap), roots, k)
    _put(work, at, gap, (a + b, a - b))


@helper
def _butterfly_3(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    a = load_complex(work, at)
    b = _turned(load_complex(work, at + gap), roots, k)
    c = _turned(load_complex(work, at + 2 * gap), roots, 2 * k)
    middle, side = a - (b + c) * 0.5, _times_i(b - c)
    _put(work, at, gap, (a + (b + c), middle + side * 0.75**0.5, middle - side * 0.75**0.5))


@helper
def _butterfly_4(work: Any, at: int, gap: int, roots: Any, k: int) -> None:
    b = _turned(load_complex(work, at + gap), roots, k)
    c = _turned(load_complex(work, at + 2 * gap), roots, 2 * k)
    d = _turned(load_complex(work, at + 3 * gap), roots, 3 * k)
    _put(work, at, gap, _four(load_complex(work, at), b, c, d))


@helper
def _butterfly_any(work: Any, at: int, gap: int, roots: Any, k: int, radix: int) -> None:
    spare = work[len(work) - radix :]
    for j in range(radix):
        store(spare, j * ROW, _turned(load_complex(work, at + j * gap), roots, j * k))
    for i in range(radix):
        total = lanes.complex_zeros()
        for j in range(radix):
            root = i * j % radix * (len(roots) // radix)
            total += _turned(load_complex(spare, j * ROW), roots, root)
        store(work, at + i * gap, total)


@helper
def _input(source: Any, gains: Any, row: int) -> Any:
    if numba.uintp(row) >= numba.uintp(len(source)):  # a negative row is huge as well
        return lanes.complex_zeros()
    z = load_complex(source, row * ROW)
    return z * join(load(gains, row * WIDTH), load(gains, row * WIDTH)) if len(gains) else z


@helper
def _four_inputs(source: Any, gains: Any, row: int, step: int) -> Any:
    a, b = _input(source, gains, row), _input(source, gains, row + step)
    return _four(a, b, _input(source, gains, row + 2 * step), _input(source, gains, row + 3 * step))


@kernel((PLAN, STRIP, INT, STRIP, STRIP))
def transform(plan: Plan, source: Floats, top: int, gains: Floats, work: Floats) -> None:
    """Transform down a strip, into ``work``. The strip is ``source`` from row ``top``, amid zeros.

    It is first multiplied by real ``gains``, unless those are empty.
    """
    eighth = plan.size // 8
    for row in range(eighth):
        a, b, c, d = _four_inputs(source, gains, row - top, 2 * eighth)
        e, f, g, h = _four_inputs(source, gains, row - top + eighth, 2 * eighth)
        f, g, h = (f + _times_i(f)) * 0.5**0.5, _times_i(g), (_times_i(h) - h) * 0.5**0.5
        _put(work, plan.slots[row], ROW, (a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h))
    done = 8
    for radix in plan.radices:
        gap, groups = done * ROW, plan.size // (done * radix)
        for group in range(groups):
            for member in range(done):
                at, k = group * radix * gap + member * ROW, member * groups
                if radix == 4:
                    _butterfly_4(work, at, gap, plan.roots, k)
                elif radix == 2:
                    _butterfly_2(work, at, gap, plan.roots, k)
                elif radix == 3:
                    _butterfly_3(work, at, gap, plan.roots, k)
                else:
                    _butterfly_any(work, at, gap, plan.roots, k, radix)
        done *= radix


@kernel((STRIP, INT, STRIPS))
def transpose(strip: Floats, number: int, target: Floats) -> None:
    """Put the columns of the complex strip with this ``number`` into the rows of ``target``."""
    for block in range(len(target)):
        for part in (0, WIDTH):
            columns = lanes.load_transposed(strip, block * WIDTH * ROW + part, ROW)
            _put(target[block], number * WIDTH * ROW + part, ROW, columns)


@kernel((PLAN, reads("float32"), STRIPS, STRIPS, STRIP))
def _forward(plan: Plan, plane: Floats, halfway: Floats, result: Floats, work: Floats) -> None:
    side, source = len(plane), result[0, : len(plane)]
    for left in range(0, side, WIDTH):
        for row in range(side):
            store(source, row * ROW, lanes.complex_zeros())
            if left + WIDTH <= side:
                store(source, row * ROW, load(plane, row * side + left))
            else:
                for column in range(side - left):
                    source[row, column] = plane[row, left + column]
        transform(plan, source, 0, work[:0], work)
        transpose(work, left // WIDTH, halfway)
    # For a real plane the forward transform is the conjugate of the inverse one.
    scale = 1 / plan.size**2
    for strip in range(len(result)):
        transform(plan, halfway[strip, :side], 0, work[:0], work)
        for row in range(result.shape[1]):
            real, imaginary = parts(load_complex(work, row * ROW))
            store(result[strip], row * ROW, join(real * scale, imaginary * -scale))


def spectrum_of(plane: Floats, size: int) -> Floats:
    """The spectrum of a square plane padded with zeros to ``size``, in borrowed space.

    It is transposed, and scaled so that the two inverse passes give the plane back.
    """
    halfway = borrow_strips("halfway", size, width=ROW)
    result = borrow_strips("spectrum", size, width=ROW)
    _forward(plan_for(size), plane, halfway, result, borrow_work(size))
    return result


@helper
def magnitude(real: Any, imaginary: Any) -> Any:
    return lanes.sqrt(real * real + imaginary * imaginary)
