"""Copies of one picture, told from look-alikes by being far closer than other neighbours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from texture_core.learning.arrays import (
    Floats,
    Integers,
    chunks,
    spans,
    squared_distances,
    squared_norms,
)
from texture_core.learning.examples import link

SIGNATURE_WIDTH = 96
"""The leading columns of a similarity vector that are compared."""
NEIGHBOURS = 5
RATIO = 0.16
"""Copies are closer than this share of the distance from either to its fifth neighbour."""
FLOOR = 0.01
"""Points closer than this share of the median length are copies too, however many they are."""
LEAF_ROWS = 512
TREES = 5
EXHAUSTIVE_ROWS = 4096


def near_duplicates(
    vectors: Floats, signatures: Iterable[int] = (SIGNATURE_WIDTH,)
) -> list[Integers]:
    """Groups of rows that seem to be one picture, in order of their first row.

    ``signatures`` are the widths of the leading runs of columns. A match in any run is enough.
    Neighbours are sought within the leaves of random projection trees, so the time is n log n.
    """
    if len(vectors) < 2:
        return []
    pictures = link(*(_pictures(vectors[:, columns]) for columns in spans(list(signatures))))
    rows = np.flatnonzero(np.bincount(pictures)[pictures] > 1)
    rows = rows[np.argsort(pictures[rows], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(pictures[rows])) + 1) if len(rows) else []
    return sorted(groups, key=lambda group: int(group[0]))


def _pictures(signatures: Floats) -> Integers:
    """A number for each row, shared by copies."""
    signatures = np.ascontiguousarray(signatures)
    whole_rows = signatures.view(np.dtype((np.void, signatures[0].nbytes))).ravel()
    first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)[1:]
    return _join_copies(signatures[first].astype(np.float32))[inverse]


def _join_copies(points: Floats) -> Integers:
    """A number for each of these distinct points, shared by copies."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    floor = FLOOR**2 * float(np.median(squared_norms(points)))
    reach = np.full(len(points), np.inf)
    found = []
    for rows in _neighbourhoods(points):
        leaf = points[rows] - points[rows].mean(axis=0)
        squared = squared_distances(leaf, leaf)
        rank = min(NEIGHBOURS, len(rows) - 1)  # the point itself has rank 0
        nearest = np.partition(squared, rank, axis=1)[:, rank]
        reach[rows] = np.minimum(reach[rows], np.maximum(RATIO**2 * nearest, floor))
        limit = np.minimum(reach[rows], nearest).astype(np.float32)
        pairs = np.stack(np.divmod(np.flatnonzero(squared <= limit[:, None]), len(rows)))
        found.append(rows[pairs[:, pairs[0] != pairs[1]]])
    ends = np.concatenate(found, axis=1)
    close = np.empty(ends.shape[1], bool)
    for chunk in chunks(len(close)):
        one, other = ends[:, chunk]
        close[chunk] = squared_norms(points[one] - points[other]) <= reach[ends[:, chunk]].min(0)
    graph = coo_array((np.ones(close.sum(), bool), tuple(ends[:, close])), shape=(len(points),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def _neighbourhoods(points: Floats) -> Iterator[Integers]:
    everything = np.arange(len(points))
    if len(points) <= EXHAUSTIVE_ROWS:
        yield everything
        return
    random = np.random.default_rng(0)
    pending = [everything] * TREES
    while pending:
        rows = pending.pop()
        if len(rows) <= LEAF_ROWS:
            yield rows
            continue
        one, other = points[random.choice(rows, 2, replace=False)]
        heights = [points.take(rows[chunk], axis=0) @ (one - other) for chunk in chunks(len(rows))]
        pending += np.array_split(rows[np.argsort(np.concatenate(heights))], 2)
