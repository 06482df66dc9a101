"""Stray pixels as docs/methods.md defines them, tried at every pixel."""

import numpy as np


def mended(image, mask=None):
    values = np.where(True if mask is None else mask, image.astype(float), np.nan)
    count = np.isfinite(values).sum()
    allowed = max(min(count // 16, 32), count // 500)
    stuck = set()
    for _ in range(8):
        found = _bright(values, allowed, stuck, 1) | _bright(-values, allowed, stuck, -1)
        if not 0 < len(found) <= allowed:
            break
        allowed -= len(found)
        for place, value in found.items():
            stuck.add(values[place])
            values[place] = value
    return values


def _bright(values, allowed, stuck, sign):
    ranked = np.sort(values[np.isfinite(values)])[::-1]
    least_gap = (ranked[0] - ranked[-1]) / 32
    steps = np.concatenate([abs(np.diff(values, axis=axis)).ravel() for axis in (0, 1)])
    grain = steps[steps > 0].mean()
    others = ranked[ranked < ranked[0] - least_gap / 2]
    outliers, lead = len(ranked) - len(others), ranked[0] - others[0]
    tail = max(len(ranked) // 100, 16, 10 * outliers)
    has_far = (
        outliers <= allowed
        and lead > max(least_gap, grain)
        and (others >= others[0] - lead / 3).sum() >= tail
    )
    valid = {place: value for place, value in np.ndenumerate(values) if np.isfinite(value)}
    found = {}
    for start in valid:
        group = [start]
        while len(group) <= 3 and (ring := _ring(group, valid)):
            least = min(map(valid.get, group))
            gap, spread = least - valid[ring[0]], valid[ring[0]] - valid[ring[-1]]
            is_sharp = len(ring) >= 5 and gap > max(8 * grain, 4 * spread)
            is_out = (
                least == ranked[0] if sign * ranked[0] in stuck else has_far and least > others[0]
            )
            is_far = is_out and gap > 3 * grain
            if gap > least_gap and (is_sharp or is_far):
                if start == min(group):
                    found |= dict.fromkeys(group, sign * valid[ring[len(ring) // 2]])
                break
            group.append(ring[0])
    return found


def _ring(group, valid):
    around = {(y + dy, x + dx) for y, x in group for dy in (-1, 0, 1) for dx in (-1, 0, 1)}
    return sorted((around & valid.keys()) - set(group), key=valid.get, reverse=True)
