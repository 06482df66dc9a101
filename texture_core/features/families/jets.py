"""Texture at native resolution, from the joint moments of Gaussian derivatives."""

from __future__ import annotations

from itertools import combinations_with_replacement, product
from typing import Any, ClassVar

import numpy as np

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.subject import SUBJECT_VERSION, field
from texture_core.kernels.arrays import Array

SIGMAS = (0.5, 1.0, 2.0, 4.0)
# In the order that the kernel gives them.
RESPONSES = (
    *("peak", "pit", "slope", "anisotropy"),
    *("slopex", "slopey", "ridgex", "valleyx", "ridgey", "valleyy", "twist"),
)
_TERMS = (
    *("one", *(f"{name}{sigma:g}" for sigma, name in product(SIGMAS, RESPONSES))),
    *("bright0.5", "dark0.5", "bright4", "dark4", "centre"),
)
_KINDS = np.char.rstrip(_TERMS, "0123456789.")
_BLOCKS = {
    "isotropic": np.flatnonzero(~np.isin(_KINDS, RESPONSES[4:])),
    "oriented": np.flatnonzero(np.isin(_KINDS, ["one", *RESPONSES[2:]])),
}


class Jets(TextureFamily):
    """How slopes, spots and ridges of 1 to 16 pixels occur together, at native resolution.

    First and second Gaussian derivatives at sigmas 0.5, 1, 2 and 4 give 11 responses each. The
    values are the matrix logarithm of the second moments of their roots, in two blocks: responses
    that ignore rotation, taken at edges and with the brightness there, and responses that do not.
    Nothing is resampled, so the fine structure of a large field counts in full.
    """

    version: ClassVar[int] = 2
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    def names(self) -> list[str]:
        return [
            f"{title}_{_TERMS[first]}_{_TERMS[second]}"
            for title, terms in _BLOCKS.items()
            for first, second in combinations_with_replacement(terms, 2)
        ]

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(len(terms) * (len(terms) + 1) // 2 for terms in _BLOCKS.values())

    def depends_on(self) -> dict[str, Any]:
        return {"subject": SUBJECT_VERSION}

    def compute(self, image: Image) -> Array:
        isotropic, oriented = _BLOCKS.values()
        plain, at_edges = kernels.jets.with_edge_moments(
            image.shared(field), SIGMAS, len(RESPONSES), oriented, isotropic, _TERMS.index("slope1")
        )
        return np.concatenate([kernels.jets.logarithm(part) for part in (at_edges, plain)])

    def turned(self, values: Array) -> Array:
        return _swapped(values, ("slopex", "slopey"), ("ridgex", "ridgey"), ("valleyx", "valleyy"))

    def inverted(self, values: Array) -> Array:
        return _swapped(
            values,
            ("peak", "pit"),
            ("bright", "dark"),
            ("ridgex", "valleyx"),
            ("ridgey", "valleyy"),
        )


def _swapped(values: Array, *pairs: tuple[str, str]) -> Array:
    """The values if each pair of responses changed places."""
    other = dict(pairs) | {second: first for first, second in pairs}
    renamed = (
        other.get(kind, kind) + term[len(kind) :] for kind, term in zip(_KINDS, _TERMS, strict=True)
    )
    sources = np.array([_TERMS.index(term) for term in renamed])
    order: list[int] = []
    for terms in _BLOCKS.values():
        block = list(combinations_with_replacement(terms, 2))
        places = {cell: len(order) + k for k, cell in enumerate(block)}
        order += [places[tuple(sorted(sources[[*cell]]))] for cell in block]
    return values[order]
