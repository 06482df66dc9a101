"""Rebuild texture_core/features/intermediates/data from the pictures that come with scikit-image.

    python scripts/fit_codebooks.py

It needs no network. New files change the keys of `fisher` and `patches`, so stores that use them
extract again. Another CPU or BLAS rounds differently, and gives a codebook that is as good but not
the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.resources import files

import cv2
import numpy as np
from scipy.linalg import block_diag
from threadpoolctl import threadpool_limits

from texture_core.features import Image
from texture_core.features.families.fisher import GRADIENTS, MIRROR, SYMMETRIES, TURN
from texture_core.features.families.patches import PATCHES
from texture_core.features.intermediates.codebooks import Vocabulary
from texture_core.kernels import gradients, patches
from texture_core.kernels.arrays import Array
from texture_core.kernels.mixture import Codebook

PICTURES = (
    *("astronaut.png", "brick.png", "camera.png", "cell.png", "chelsea.png", "clock_motion.png"),
    *("coffee.png", "coins.png", "grass.png", "gravel.png", "hubble_deep_field.jpg", "ihc.png"),
    *("microaneurysms.png", "moon.png", "motorcycle_left.png", "retina.jpg", "rocket.jpg"),
)
CROPS_A_PICTURE = 16
DESCRIPTORS_A_CROP = 320
ITERATIONS = 30
VARIANCE_FLOOR = 0.01


def crops(random: np.random.Generator) -> Iterator[Image]:
    """Squares of many sizes from each picture; every other one is rotated."""
    for name in PICTURES:
        picture = cv2.imread(str(files("skimage.data") / name), cv2.IMREAD_GRAYSCALE)
        for index in range(CROPS_A_PICTURE):
            side = max(48, int(min(picture.shape) * 0.15 ** random.random()))
            top, left = (random.integers(length - side + 1) for length in picture.shape)
            crop = picture[top : top + side, left : left + side].astype(np.float32)
            if index % 2:
                turn = cv2.getRotationMatrix2D((side / 2, side / 2), random.uniform(0, 360), 1)
                crop = cv2.warpAffine(
                    crop, turn, crop.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
                )
            yield Image.checked(crop)


def sample(vocabulary: Vocabulary, random: np.random.Generator) -> Array:
    """Descriptors drawn by their weights, equally many from each crop. Each then weighs 1."""
    drawn = []
    for crop in crops(random):
        found = np.vstack(list(vocabulary.describe(crop)))
        odds = found[:, 0].astype(np.float64)
        drawn.append(random.choice(found, DESCRIPTORS_A_CROP, p=odds / odds.sum()))
    rows = np.vstack(drawn)
    rows[:, 0] = 1
    return rows


def principal_axes(values: Array, actions: Array, count: int) -> Array:
    """The leading axes of the values and their twins. Each action permutes them, with signs."""
    twins = np.concatenate(values[::4] @ actions.transpose(0, 2, 1))
    # A quarter turn leaves pairs of axes with one variance. A hint of the mirror picks, from all
    # their mixtures, the one that it keeps and the one that it negates.
    axes: Array = np.linalg.eigh(np.cov(twins.T) + 1e-8 * actions[1])[1].T[::-1]
    # Where the count would part a pair, the next single axis takes its place.
    whole = np.abs(axes[count - 1] @ actions @ axes[:count].T).max(axis=1).min() > 0.5
    single = (k for k in range(count, len(axes)) if np.abs(axes[k] @ actions @ axes[k]).min() > 0.5)
    return axes[[*range(count - 1), count - 1 if whole else next(single)]]


def fit(vocabulary: Vocabulary, actions: Array, seed: int = 0) -> Codebook:
    """PCA, then expectation-maximisation. ``actions`` are the symmetries of a descriptor."""
    random, skip = np.random.default_rng(seed), len(vocabulary.context)
    rows = sample(vocabulary, np.random.default_rng(seed))
    axes = principal_axes(rows[:, 1 + skip :], actions[:, skip:, skip:], vocabulary.components)
    axes = block_diag(np.eye(skip), axes)
    symmetries = np.round(axes @ actions @ axes.T)
    # Values that the symmetries make equal must be exactly so, for the mixture to be fast.
    axes = np.mean(symmetries.transpose(0, 2, 1) @ axes @ actions, axis=0).round(7)
    points = rows[:, 1:] @ axes.T
    spread = np.concatenate(points[::4] @ symmetries).var(axis=0)
    codebook = Codebook(
        axes.astype(np.float32),
        symmetries,
        means=random.choice(points, vocabulary.gaussians, replace=False),
        variances=np.tile(spread, (vocabulary.gaussians, 1)),
        priors=np.full(vocabulary.gaussians, 1 / vocabulary.gaussians / len(actions)),
    )
    for _ in range(ITERATIONS):
        sums = codebook.moments(rows.reshape(-1, DESCRIPTORS_A_CROP, rows.shape[1])).sum(axis=0)
        counts = sums[:, 0]
        means, squares = np.hsplit(sums[:, 1:] / counts[:, None], 2)
        variances = squares - means**2 + VARIANCE_FLOOR * spread
        priors = counts / counts.sum() / len(actions)
        codebook = replace(codebook, means=means, variances=variances, priors=priors)
    return Codebook(**{name: part.astype(np.float32) for name, part in asdict(codebook).items()})


def gradient_actions() -> Array:
    """Inversions, then quarter turns, then mirrors, in the order of ``fisher.SYMMETRIES``."""
    span, count = gradients.SPAN, gradients.DIRECTIONS
    places = np.eye(span * span * count).reshape(span, span, count, -1)

    def matrix(position: Array, moved: Array) -> Array:
        return np.asarray(block_diag(position, moved.reshape(-1, places.shape[-1])))

    inversion = matrix(np.eye(2), np.roll(places, count // 2, axis=2))
    turn = matrix(TURN, np.roll(np.rot90(places), count // 4, axis=2))
    # The direction at angle a becomes that at 180 degrees less a.
    mirror = matrix(MIRROR, places[:, ::-1, (count // 2 - np.arange(count)) % count])
    power = np.linalg.matrix_power
    return np.array(
        [power(inversion, i) @ power(turn, t) @ power(mirror, m) for i, t, m in SYMMETRIES]
    )


def patch_actions() -> Array:
    """Nothing, a mirror, inversion, and both. A patch faces its own gradient, so turns do nothing.

    A mirror makes each ring run backwards. Inversion makes the patch face the other way.
    """
    backwards, opposite = [0], [0]
    for _, count, _ in patches.RINGS:
        backwards += list(len(backwards) + -np.arange(count) % count)
        opposite += list(len(opposite) + (np.arange(count) + count // 2) % count)
    same = np.eye(len(backwards))
    mirror = block_diag(np.diag([1, 1, 1, 1, -1, 1]), same[backwards])
    inversion = block_diag(np.diag([-1, 1, 1, -1, -1, 1]), -same[opposite])
    return np.array([mirror @ mirror, mirror, inversion, inversion @ mirror])


PLANS = ((GRADIENTS, gradient_actions()), (PATCHES, patch_actions()))

if __name__ == "__main__":
    threadpool_limits(1)
    for vocabulary, actions in PLANS:
        np.savez_compressed(vocabulary.path, **asdict(fit(vocabulary, actions)))
        print(vocabulary.path)
