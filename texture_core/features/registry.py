"""Finding a family by the ``kind`` that a job file gives."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping

from texture_core.errors import UsageError
from texture_core.features.families.colour import Colour
from texture_core.features.families.correlation import Correlation
from texture_core.features.families.entropy import Entropy
from texture_core.features.families.fisher import Aligned, Fisher
from texture_core.features.families.gcm import GCM
from texture_core.features.families.glcm import GLCM
from texture_core.features.families.hu import Hu
from texture_core.features.families.intensity import Intensity
from texture_core.features.families.jets import Jets
from texture_core.features.families.layout import Layout
from texture_core.features.families.lbp import LBP
from texture_core.features.families.network import Network
from texture_core.features.families.nstf import NSTF
from texture_core.features.families.patches import Patches
from texture_core.features.families.radiomics import Radiomics
from texture_core.features.families.region import Region
from texture_core.features.families.shape import Shape
from texture_core.features.families.spots import Spots
from texture_core.features.families.tamura import Tamura
from texture_core.features.families.wavelet import Wavelet
from texture_core.features.family import Family
from texture_core.settings import unknown

FAMILIES: Mapping[str, type[Family]] = {
    family.kind: family
    for family in (
        *(Fisher, Aligned, Patches, Jets, Layout),
        *(Intensity, Shape, Correlation, Colour, Spots),
        Radiomics,
        *(GLCM, GCM, NSTF, LBP, Hu, Region, Tamura, Entropy, Wavelet),
        Network,
    )
}


def find_family(kind: str) -> type[Family]:
    """A built-in family, or a user's own given as ``module:Class``."""
    if ":" not in kind:
        if kind not in FAMILIES:
            raise UsageError(unknown("kind", kind, FAMILIES))
        return FAMILIES[kind]
    try:
        found = pkgutil.resolve_name(kind)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(
            f"kind {kind!r} cannot be imported ({error}); "
            "install its module, or put its folder on PYTHONPATH"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Family)):
        raise UsageError(f"kind {kind!r} is not a subclass of texture_core.features.Family")
    if found.__abstractmethods__:
        raise UsageError(f"kind {kind!r} must define compute(self, image)")
    return found


def kind_of(family: type[Family]) -> str:
    """What ``find_family`` needs to find this class again."""
    if FAMILIES.get(family.kind) is family:
        return family.kind
    return f"{family.__module__}:{family.__qualname__}"
