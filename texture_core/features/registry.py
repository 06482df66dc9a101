"""Finding a family by the ``kind`` that a job file gives."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping

from texture_core.errors import UsageError
from texture_core.features.entropy import Entropy
from texture_core.features.family import Family
from texture_core.features.fisher import Fisher
from texture_core.features.gcm import GCM
from texture_core.features.glcm import GLCM
from texture_core.features.hu import Hu
from texture_core.features.jets import Jets
from texture_core.features.layout import Layout
from texture_core.features.lbp import LBP
from texture_core.features.nstf import NSTF
from texture_core.features.patches import Patches
from texture_core.features.region import Region
from texture_core.features.tamura import Tamura
from texture_core.features.wavelet import Wavelet
from texture_core.settings import unknown

FAMILIES: Mapping[str, type[Family]] = {
    family.kind: family
    for family in (
        *(Fisher, Patches, Jets, Layout),
        *(GLCM, GCM, NSTF, LBP, Hu, Region, Tamura, Entropy, Wavelet),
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
