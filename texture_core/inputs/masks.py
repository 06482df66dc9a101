"""Pair each image with its mask: by relative path, whatever the suffix."""

from __future__ import annotations

import os
from collections import defaultdict

from texture_core.inputs.walk import Found, Walk, fault_over

_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".npy", ".dcm", ".zarr")


def pair_masks(images: Walk, masks: Walk, *, one_for_all: bool) -> tuple[list[str], list[str]]:
    """Each image's mask, and why it has none.

    An image's stamp comes to cover its mask, and it becomes unreadable if its mask is.
    """
    by_path = {mask.path: mask for mask in masks.files}
    by_stem: dict[str, list[str]] = defaultdict(list)
    for path in sorted({*by_path, *masks.unreadable}):
        if path.lower().endswith(_SUFFIXES) or not os.path.splitext(path)[1]:
            by_stem[_stem(path)].append(path)

    matches, problems = [], []
    for k, image in enumerate(images.files):
        path = image.path
        # A DICOM name such as 1.2.840.17 has no suffix to take off, so the whole name goes first.
        names = [path] if path in by_path else by_stem.get(path) or by_stem.get(_stem(path), [])
        names = list(by_path) if one_for_all else names
        mask = by_path.get(names[0]) if len(names) == 1 else None
        if mask is None and (fault := fault_over(names[0] if names else path, masks.unreadable)):
            images.unreadable[path] = f"cannot read its mask: {fault}"
        problem = "" if mask else _why_none(path, names)
        matches.append(mask.path if mask else "")
        problems.append(problem)
        images.files[k] = _covering(image, mask or Found("", 0, problem))
    return matches, problems


def _covering(image: Found, mask: Found) -> Found:
    return image._replace(
        stamp=f"{image.stamp} {mask.path} {mask.stamp}",
        chunks=image.chunks + mask.chunks,
        layout=image.layout + mask.layout,
    )


def _why_none(path: str, names: list[str]) -> str:
    if names:
        return f"has several masks: {', '.join(names)}"
    return f"has no mask named {_stem(path)}.* under images.masks"


def _stem(path: str) -> str:
    stem = os.path.splitext(path)[0]
    return stem[:-4] if stem.lower().endswith(".ome") else stem
