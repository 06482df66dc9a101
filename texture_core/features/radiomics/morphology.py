"""IBSI's morphological features, and their counterparts in a plane."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from texture_core import kernels
from texture_core.features.radiomics.resampling import Lesion
from texture_core.kernels.arrays import Mask

NAMES = (
    *("volume", "vol_approx", "area_mesh", "av"),
    *("comp_1", "comp_2", "sph_dispr", "sphericity", "asphericity", "com", "diam"),
    *("pca_maj_axis", "pca_min_axis", "pca_least_axis", "pca_elongation", "pca_flatness"),
    *("vol_dens_aabb", "area_dens_aabb", "vol_dens_aee", "area_dens_aee"),
    *("vol_dens_conv_hull", "area_dens_conv_hull", "integ_int"),
)
_LEGENDRE_TERMS = 20  # where the standard ends the series for an ellipsoid's area


def values(lesion: Lesion, inside: Mask, mean: float) -> list[float]:
    """The values that ``NAMES`` lists. ``inside`` is the intensity mask, and ``mean`` its mean.

    In a plane, a volume is an area, an area is a perimeter, and a sphere is a circle.
    """
    spacing, axes = lesion.spacing, lesion.region.ndim
    framed = kernels.outline.padded(lesion.region)
    volume, area = mesh = kernels.mesh.surface(framed, spacing)
    hull, diameter = kernels.hull.measure(framed, spacing)
    scatter = kernels.region.scatter(framed)
    semi_axes = _semi_axes(scatter, spacing)
    major, minor, least = (*semi_axes, 0)[:3]
    box = _box([side * step for side, step in zip(lesion.region.shape, spacing, strict=True)])
    ball = math.cbrt(36 * math.pi * volume**2) if axes == 3 else math.sqrt(4 * math.pi * volume)
    sphericity = ball / area
    centre = kernels.statistics.centre_of_mass(lesion.values, inside) or scatter.centre
    shift = [(a - b) * step for a, b, step in zip(centre, scatter.centre, spacing, strict=True)]
    return [
        *(volume, scatter.pixels * math.prod(spacing), area, area / volume),
        *(math.sqrt(sphericity**axes) / (6 * math.pi), sphericity**axes),
        *(1 / sphericity, sphericity, 1 / sphericity - 1),
        *(math.hypot(*shift), diameter, 2 * major, 2 * minor, 2 * least),
        *((minor / major, least / major) if major else (1, axes - 2)),
        *(
            own / other if other else 0
            for solid in (box, _ellipsoid(semi_axes), hull)
            for own, other in zip(mesh, solid, strict=True)
        ),
        volume * mean,
    ]


def _semi_axes(scatter: kernels.region.Scatter, spacing: Sequence[float]) -> list[float]:
    """Longest first. The reference values are those of the sample covariance, with n - 1."""
    covariance = np.multiply(scatter.covariance, np.multiply.outer(spacing, spacing))
    spreads = np.linalg.eigvalsh(covariance)[::-1].tolist()
    scale = scatter.pixels / max(scatter.pixels - 1, 1)
    # Rounding must not give a flat region a thickness, by which its volume is then divided.
    return [2 * math.sqrt(s * scale) if s > 1e-12 * spreads[0] else 0.0 for s in spreads]


def _box(sides: Sequence[float]) -> tuple[float, float]:
    volume = math.prod(sides)
    return volume, 2 * sum(volume / side for side in sides)


def _ellipsoid(semi_axes: Sequence[float]) -> tuple[float, float]:
    """Its volume and its area."""
    a, b, *third = semi_axes
    if not third:  # the perimeter is Ramanujan's
        return math.pi * a * b, math.pi * (3 * (a + b) - math.sqrt((3 * a + b) * (a + 3 * b)))
    if not a:
        return 0, 0
    # The reference values follow the series as printed, which is not quite an ellipsoid's area.
    # This is Legendre's recurrence for whole terms, which holds for a sphere too.
    first, second = (1 - (other / a) ** 2 for other in semi_axes[1:])
    total, before, term = 0.0, 0.0, 1.0
    for n in range(_LEGENDRE_TERMS + 1):
        total += term / (1 - 4 * n * n)
        following = (n + 0.5) * (first + second) * term - n * first * second * before
        before, term = term, following / (n + 1)
    return 4 / 3 * math.pi * math.prod(semi_axes), 4 * math.pi * a * b * total
