"""Each family against the fastest library for the same work, on one thread, as Markdown.

    .venv-bench/bin/python benchmarks/families.py FOLDER_OF_IMAGES

Both sides start from the same array in memory, and scale or quantise it themselves.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import glue
import numpy as np
from timing import best_seconds, limit_threads, setting

from texture_core import TextureFeatures, features, kernels
from texture_core.features import GCM, GLCM, LBP, NSTF, Entropy, Hu, Region, Tamura, Wavelet

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff"}
PACKAGES = (
    "texture-core numpy numba scipy opencv-python-headless scikit-image pywavelets mahotas medpy "
    "phasecongruency charmfeatures nyxus pyradiomics-bhklab"
)
FORMS = list(product((8, 16), (False, True)))  # bits, masked


@dataclass(frozen=True)
class Contest:
    """Both sides are called with what ``prepare`` makes of (image, mask), outside the timing."""

    work: str
    ours: Callable
    peer_name: str = ""
    peer: Callable | None = None
    target: float | None = None
    """The least ratio at 512 x 512. Half of it holds at the other sizes."""
    prepare: Callable = lambda image, mask: (image, mask)
    has_forms: bool = True
    """False where neither the bit depth nor a mask reaches the timed work."""


@cache
def charm():
    with contextlib.redirect_stdout(sys.stderr):
        from CharmFeatures import CharmFeatures

        return CharmFeatures(f_names=["Tamura Textures ()"], forking_executor=False, verbosity=0)


def charm_tamura(image, mask):
    """It knows no masks, so it gets the whole image."""
    return charm().get_features(glue.unit(image, mask) * 255)


@cache
def nyxus():
    from nyxus import Nyxus

    return Nyxus(["*ALL_GLCM*"], coarse_gray_depth=16, n_feature_calc_threads=1)


def nyxus_glcm(image, mask):
    return nyxus().featurize(image, np.ones(image.shape, np.uint32) if mask is None else mask * 1)


def pyradiomics_glcm(image, mask):
    """Its feature class alone, without the extractor's checks and diagnostics."""
    import radiomics.glcm
    import SimpleITK

    radiomics.logger.setLevel("ERROR")
    region = np.ones(image.shape, np.int32) if mask is None else mask
    pair = (SimpleITK.GetImageFromArray(array.astype(np.int32)) for array in (image, region))
    glcm = radiomics.glcm.RadiomicsGLCM(*pair, binCount=16)
    for name, deprecated in glcm.getFeatureNames().items():
        if not deprecated and name != "MCC":  # which we do not compute
            glcm.enableFeatureByName(name)
    return glcm.execute()


def contests() -> list[Contest]:
    recipe = TextureFeatures("shape-texture")
    small = TextureFeatures("glcm-gcm")
    five = "angular_second_moment contrast correlation dissimilarity inverse_difference_moment"
    ibsi = GLCM(statistics="ibsi")
    return [
        Contest("`nstf`, size 256", NSTF(), "library glue", glue.nstf, 14),
        Contest(
            "Phase congruency",
            kernels.congruency.phase_congruency,
            "`phasecong3`",
            glue.phase_congruency,
            15,
            prepare=lambda image, mask: [glue.unit(image)],
            has_forms=False,
        ),
        Contest("`lbp` 24, 3", LBP(), "scikit-image", glue.lbp, 60),
        Contest("`glcm` 13 x 4, 16 levels", GLCM(), "mahotas", glue.haralick, 4),
        Contest(
            "`glcm` 13 x 4, 256 levels",
            GLCM(levels=256),
            "mahotas",
            partial(glue.haralick, levels=256),
            4,
        ),
        Contest(
            "`glcm` 5 x 4, 16 levels",
            GLCM(statistics=five.split()),
            "scikit-image",
            glue.graycoprops,
            2,
        ),
        Contest("`glcm` 25 x 4, 16 levels", ibsi, "Nyxus (30 statistics)", nyxus_glcm),
        Contest("`glcm` 25 x 4, 16 levels", ibsi, "PyRadiomics (23 statistics)", pyradiomics_glcm),
        Contest("`tamura`", Tamura(), "charmfeatures", charm_tamura, 15),
        Contest("`region`", Region(), "scikit-image", glue.region, 2),
        Contest("`wavelet`, size 256", Wavelet(), "library glue", glue.wavelet),
        Contest(
            "`wavelet`, from the shape image",
            lambda shape: kernels.wavelet.detail_energies(kernels.tiles.cut(shape)),
            "PyWavelets",
            glue.wavelet_energies,
            1,
            prepare=lambda image, mask: [NSTF().stages(features.Image(image)).shape],
            has_forms=False,
        ),
        Contest(
            "`hu`, float32 input",
            Hu(),
            "bare OpenCV",
            glue.hu,
            0.5,
            prepare=lambda image, mask: [glue.unit(image)],
            has_forms=False,
        ),
        Contest("`hu`", Hu(), "OpenCV, after scaling", glue.scaled_hu),
        Contest("`gcm`", GCM()),
        Contest("`entropy`", Entropy()),
        Contest(
            "`shape-texture`, transformer",
            lambda image, mask: recipe.transform([image], [mask]),
            "library glue",
            glue.recipe,
        ),
        Contest("`glcm-gcm`, transformer", lambda image, mask: small.transform([image], [mask])),
    ]


def sample(folder: Path, count: int) -> list[np.ndarray]:
    """Evenly spread over the folder's files, scaled to 0..1."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise SystemExit(f"{folder} holds no PNG, JPEG or TIFF file")
    return [glue.unit(glue.read(paths[len(paths) * i // count])) for i in range(count)]


def shaped(image: np.ndarray, side: int, bits: int, masked: bool):
    """Larger sizes are mirrored out, not enlarged, to keep real detail. The mask is a disc."""
    kept = min(side, max(image.shape))
    square = np.pad(glue.resize(image, (kept, kept)), (0, side - kept), "symmetric")
    if bits == 8:
        pixels = np.rint(square * 255).astype(np.uint8)
    else:  # noise fills the low bits, which an 8-bit source would leave empty
        noise = np.random.default_rng(0).random(square.shape)
        pixels = ((square * 255 + noise) * 255).astype(np.uint16)
    disc = np.hypot(*(np.indices(square.shape) - side / 2)) < 0.45 * side
    return pixels, disc if masked else None


def measure(contest: Contest, images, side: int, bits: int, masked: bool) -> np.ndarray:
    """Mean seconds an image: ours, then the peer's if there is one."""
    calls = [call for call in (contest.ours, contest.peer) if call]
    seconds = []
    for image in images:
        arguments = contest.prepare(*shaped(image, side, bits, masked))
        seconds.append(best_seconds(*(partial(call, *arguments) for call in calls), rounds=2))
    return np.mean(seconds, axis=0)


def row(contest: Contest, images, side: int) -> str:
    results = [
        measure(contest, images, side, *form) for form in FORMS[: 4 if contest.has_forms else 1]
    ]
    cells = [
        f"{1000 * ours:.3g} ms" + "".join(f", **{each / ours:.3g}x**" for each in peer)
        for ours, *peer in results
    ]
    verdict = ""
    if contest.target:
        target = contest.target / (1 if side == 512 else 2)
        met = all(peer / ours >= target for ours, peer in results)
        verdict = f"{target:g}x, {'met' if met else 'missed'}"
    cells += [""] * (len(FORMS) - len(cells))
    return "| " + " | ".join([contest.work, contest.peer_name, *cells, verdict]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="real images, in any subfolders")
    parser.add_argument("--images", type=int, default=6, help="how many; a third of it above 512")
    parser.add_argument("--sizes", type=int, nargs="+", default=[128, 512, 2048])
    parser.add_argument("--only", default="", help="only the rows whose work contains this text")
    options = parser.parse_args()

    limit_threads()
    images = sample(options.folder, options.images)
    print("Our CPU time an image, and how many times faster that is than the peer.")
    print(setting(PACKAGES.split()))
    forms = [f"{bits} bits{', masked' if masked else ''}" for bits, masked in FORMS]
    for side in options.sizes:
        print(f"\n### {side} x {side}\n\n| Work | Peer | {' | '.join(forms)} | Target |")
        print("|---" * (len(forms) + 3) + "|")
        for contest in contests():
            if options.only in contest.work:
                print(row(contest, images if side <= 512 else images[::3], side), flush=True)


if __name__ == "__main__":
    main()
