"""Families that a user might write. They need no compiler, so runs with them start quickly."""

import ctypes
import os
import time
from typing import ClassVar

import numpy as np

from texture_core.features import Family

# An image's width tells `Fragile` how to behave.
CRASH, HANG, EXHAUST, BUG, SLOW, LARGE = 41, 42, 43, 44, 45, 46


class Roughness(Family):
    step: int = 1

    def names(self):
        return ["across", "down", "mean"]

    def compute(self, image):
        plane, k = image.unit, self.step
        across, down = plane[:, k:] - plane[:, :-k], plane[k:] - plane[:-k]
        return [np.abs(across).mean(), np.abs(down).mean(), plane.mean()]


class Fragile(Roughness):
    def compute(self, image):
        width = image.pixels.shape[1]
        if width == CRASH:
            ctypes.string_at(0)
        if width == HANG:
            ctypes.PyDLL(None).sleep(600)  # without releasing the GIL
        if width == EXHAUST:
            hoard = [(np.ones(1 << 22), time.sleep(0.01)) for _ in range(64)]
            time.sleep(len(hoard))
        if width == BUG:
            raise ZeroDivisionError("a mistake in the family")
        if width == LARGE:
            hoard = np.ones(10**8)
            time.sleep(1)
        if width == SLOW:
            with open(os.environ.get("SLOW_LOG", os.devnull), "a") as log:
                print("measuring", file=log)
            time.sleep(float(os.environ.get("SLOW_SECONDS", 0.03)))
        return super().compute(image)


class Millilitres(Family):
    takes: ClassVar = "volume"

    def names(self):
        return ["size", "highest", "first_slice"]

    def compute(self, image):
        count = image.pixels.size if image.mask is None else image.mask.sum()
        first = image.grid.start[0] if image.grid.start else 0
        return [count * np.prod(image.grid.spacing) / 1000, image.value_range[1], first]
