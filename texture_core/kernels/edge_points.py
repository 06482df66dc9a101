"""Edge points and their generalised co-occurrence."""

import cv2
import numpy as np

STEPS = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]


def respond(codes, levels):
    regions = np.zeros((8, 5, 5), np.float32)
    for i, (y, x) in enumerate(STEPS):
        regions[i, 2 + y, 2 + x] = regions[i, 2 + 2 * y, 2 + 2 * x] = 2
        for v, u in (STEPS[i - 1], STEPS[(i + 1) % 8]):
            regions[i, 2 + y + v, 2 + x + u] = 1
    masks = [8 * regions[np.arange(i + 1, i + 4) % 8].sum(0) - 3 * regions.sum(0) for i in range(8)]
    a = np.maximum([cv2.filter2D(codes.astype(np.float32), -1, m) for m in masks], 0)
    valid = cv2.erode((codes < levels).astype(np.uint8), np.ones((5, 5)), borderValue=0) > 0
    return np.where(valid, a.max(0), -1).astype(np.int16), a.argmax(0).astype(np.uint8)


def thin(magnitude, heading):
    keep = magnitude > magnitude[magnitude >= 0].sum() / max((magnitude >= 0).sum(), 1)
    for i in range(8):
        for t in (-2, -1, 1, 2):
            other = np.roll(magnitude, np.multiply(STEPS[(i + 2) % 8], t), (0, 1))
            keep &= ~((heading == i) & (other > magnitude))
    return np.where(keep, heading, 8).astype(np.uint16)


def count_neighbours(points, reach):
    from texture_core.kernels.cooccurrence import count_pairs

    span = range(-reach, reach + 1)
    offsets = [(y, x) for y in span for x in span if (y, x) > (0, 0) and y + abs(x) <= reach]
    return count_pairs(points, 8, offsets).sum(0)
