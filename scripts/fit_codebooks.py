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
from threadpoolctl import threadpool_limits

from texture_core.features import Image
from texture_core.features.families.fisher import GRADIENTS
from texture_core.features.families.patches import PATCHES
from texture_core.features.intermediates.codebooks import Vocabulary
from texture_core.kernels import gradients, patches
from texture_core.kernels.arrays import Array
from texture_core.kernels.mixture import Codebook, Descriptors

PICTURES = (
    *("astronaut.png", "brick.png", "camera.png", "cell.png", "chelsea.png", "clock_motion.png"),
    *("coffee.png", "coins.png", "grass.png", "gravel.png", "hubble_deep_field.jpg", "ihc.png"),
    *("microaneurysms.png", "moon.png", "motorcycle_left.png", "retina.jpg", "rocket.jpg"),
)
CROPS_A_PICTURE = 16
DESCRIPTORS_A_CROP = 300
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


def sample(vocabulary: Vocabulary, random: np.random.Generator) -> Descriptors:
    """Descriptors drawn by their weights, equally many from each crop."""
    values, context = [], []
    for crop in crops(random):
        found = Descriptors(*map(np.hstack, zip(*vocabulary.describe(crop), strict=True)))
        odds = found.weights.astype(np.float64)
        chosen = random.choice(len(odds), DESCRIPTORS_A_CROP, p=odds / odds.sum())
        values.append(found.values[:, chosen])
        context.append(found.context[:, chosen])
    weights = np.ones(len(values) * DESCRIPTORS_A_CROP, np.float32)
    return Descriptors(np.hstack(values), np.hstack(context), weights)


def fit(vocabulary: Vocabulary, mirror: Array, context_signs: list[int], seed: int = 0) -> Codebook:
    """PCA, then expectation-maximisation. Mirroring puts a descriptor's values in that order."""
    random = np.random.default_rng(seed)
    descriptors = sample(vocabulary, random)
    # With the mirror images included, each principal axis is either even or odd.
    covariance = np.cov(np.hstack([descriptors.values, descriptors.values[mirror]]))
    axes = np.linalg.eigh(covariance)[1].T[::-1][: vocabulary.components].astype(np.float32)
    signs = np.append(context_signs, np.sign((axes * axes[:, mirror]).sum(axis=1)))
    points = np.vstack([descriptors.context, axes @ descriptors.values])
    spread = points.var(axis=1)
    codebook = Codebook(
        axes,
        signs,
        means=random.choice(points.T, vocabulary.pairs, replace=False),
        variances=np.tile(spread, (vocabulary.pairs, 1)),
        priors=np.full(vocabulary.pairs, 0.5 / vocabulary.pairs),
    )
    for _ in range(ITERATIONS):
        sums = codebook.moments(points, descriptors.weights).sum(axis=0)
        counts = sums[:, 0]
        means, squares = np.hsplit(sums[:, 1:] / counts[:, None], 2)
        variances = squares - means**2 + VARIANCE_FLOOR * spread
        priors = counts / counts.sum() / 2
        codebook = replace(codebook, means=means, variances=variances, priors=priors)
    return Codebook(**{name: part.astype(np.float32) for name, part in asdict(codebook).items()})


def gradient_mirror() -> Array:
    """Columns of cells swap, and the direction at angle a becomes that at 180 degrees less a."""
    span, count = gradients.SPAN, gradients.DIRECTIONS
    order = np.arange(span * span * count).reshape(span, span, count)
    return order[:, ::-1, (count // 2 - np.arange(count)) % count].ravel()


def patch_mirror() -> Array:
    """A patch is mirrored about its heading, so each ring runs backwards."""
    order = [0]
    for _, count, _ in patches.RINGS:
        order += list(len(order) + -np.arange(count) % count)
    return np.array(order)


PLANS = ((GRADIENTS, gradient_mirror(), [-1, 1]), (PATCHES, patch_mirror(), [1, 1, 1]))

if __name__ == "__main__":
    threadpool_limits(1)
    for vocabulary, mirror, context_signs in PLANS:
        np.savez(vocabulary.path, **asdict(fit(vocabulary, mirror, context_signs)))
        print(vocabulary.path)
