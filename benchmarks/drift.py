"""How often the line about drift appears on simulated nights, ordinary ones and others.

python benchmarks/drift.py
"""

import numpy as np

from texture_core.learning.drift import Side, Units, find_drift

NIGHTS = 400
MIX = np.array([0.5, 0.3, 0.15, 0.05])
CHANGES = {
    "ordinary": {},
    "a class from 15% to 60%": {"mix": np.array([0.2, 0.15, 0.6, 0.05])},
    "unfamiliar from 2% to 50%": {"unfamiliar": 0.5},
}
# The earlier units, the new ones, their size, their likeness, and the likeness that is assumed.
ARRIVALS = {
    "5 single images": (500, 5, 1, 0, 1),
    "40 single images, after 60": (60, 40, 1, 0, 1),
    "40 single images": (1000, 40, 1, 0, 1),
    "2,000 single images": (10000, 2000, 1, 0, 1),
    "3 studies of 30": (100, 3, 30, 0.95, 1),
    "40 studies of 30": (200, 40, 30, 0.95, 1),
    "3 folders of 30, each a study": (30, 3, 30, 0.95, 0),
    "a folder of 60, the night's": (8, 1, 60, 0, 0),
    "a plate of 384, after 3": (3, 1, 384, 0.03, 0.05),
    "a plate of 384, after 20": (20, 1, 384, 0.03, 0.05),
    "4 plates of 384, after 20": (20, 4, 384, 0.03, 0.05),
}


def images(random, units, size, likeness, mix=MIX, unfamiliar=0.02):
    """Each unit has its own shares, drawn around the given ones."""

    def draw(shares):
        weight = 1 / max(likeness, 1e-9) - 1
        own = random.dirichlet(weight * np.asarray(shares), units).repeat(size, axis=0)
        return random.multinomial(1, own / own.sum(axis=1, keepdims=True))

    rows = np.hstack([draw(mix), draw([unfamiliar, 1 - unfamiliar])[:, :1]]).astype(float)
    return Side(len(rows), rows.mean(axis=0), rows), np.arange(units).repeat(size)


def share_with_a_line(arrival, change, nights=NIGHTS):
    earlier, units, size, likeness, assumed = arrival
    random, lines = np.random.default_rng(0), 0
    for _ in range(nights):
        usual, theirs = images(random, earlier, size, likeness)
        new, own = images(random, units, size, likeness, **change)
        found = find_drift(new, usual, [Units(own, theirs, assumed)], continuous=False)
        lines += found.unfamiliar or found.column is not None
    return lines / nights


if __name__ == "__main__":
    print(f"| New images | {' | '.join(CHANGES)} |\n|---|{'---|' * len(CHANGES)}")
    for name, arrival in ARRIVALS.items():
        shares = (f"{share_with_a_line(arrival, change):.1%}" for change in CHANGES.values())
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
