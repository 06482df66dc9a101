"""Feature families, recipes, and the one path from an image to its values.

Importing this package loads no compiler and no imaging library; kernels load on first use.
"""

from texture_core.features.columns import Columns, column_names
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
from texture_core.features.family import Family, TextureFamily, extract, for_objects
from texture_core.features.feature import Feature
from texture_core.features.grid import Grid
from texture_core.features.image import Image, bounding_box
from texture_core.features.recipes import COMPARED, RECIPES, Recipe
from texture_core.features.registry import FAMILIES
from texture_core.features.runtime import kernels_are_cached, warm_up
from texture_core.features.scene import surroundings

__all__ = [
    "COMPARED",
    "FAMILIES",
    "GCM",
    "GLCM",
    "LBP",
    "NSTF",
    "RECIPES",
    "Aligned",
    "Colour",
    "Columns",
    "Correlation",
    "Entropy",
    "Family",
    "Feature",
    "Fisher",
    "Grid",
    "Hu",
    "Image",
    "Intensity",
    "Jets",
    "Layout",
    "Network",
    "Patches",
    "Radiomics",
    "Recipe",
    "Region",
    "Shape",
    "Spots",
    "Tamura",
    "TextureFamily",
    "Wavelet",
    "bounding_box",
    "column_names",
    "extract",
    "for_objects",
    "kernels_are_cached",
    "surroundings",
    "warm_up",
]
