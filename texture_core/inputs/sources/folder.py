"""A source of files: a folder, an S3 prefix, or one file or Zarr image."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from texture_core import locations
from texture_core.errors import ImageError
from texture_core.inputs.item import Item
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.companions import Companions
from texture_core.inputs.sources.naming import names_companions
from texture_core.inputs.sources.pairing import MaskFinder, Pairing
from texture_core.inputs.sources.patterns import matcher
from texture_core.inputs.sources.signatures import sign_layout, signer
from texture_core.inputs.sources.source import File, Listing, OpenFile, Source
from texture_core.inputs.sources.tree import ZARR_MARKERS, Found, Tree, cause_of
from texture_core.inputs.sources.trees import open_tree, portable_stamps, stat_file
from texture_core.inputs.sources.walk import Walk, fold_zarr

if TYPE_CHECKING:
    from texture_core.inputs.images.reading import ImageFile, Plane

_LANDMARKS = 3


@dataclass(frozen=True)
class FolderSource(Source):
    options: ReadOptions
    dicom_tag: str | None
    salt: str
    token: str
    """Stands for one attempt, so that no later one is given the names that this one saw."""
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    masks_inside: str
    """The masks' folder, where it lies under the root."""
    only: str
    """The one entry of ``root`` that is the source, if any. A Zarr folder's ends in a slash."""
    only_mask: str
    """Likewise the one entry of ``masks`` that serves every image."""

    def list(self, start: str, stop: str | None, limit: int) -> Listing:
        walk = self._walk(start, stop, limit)
        companions = Companions(walk.tree)
        names = sorted(walk.files)
        asides = {} if self.only else companions.among(names)
        is_asked_for = matcher(tuple(filter(names_companions, self.include)))
        if is_asked_for and self.masks != self.root:
            asides = {name: role for name, role in asides.items() if not is_asked_for(name)}
        pair, sign = self._pairer(walk.tree, companions), signer(self.salt)
        files = []
        for name in names:
            size, stamp, chunks, layout = walk.files[name]
            aside = asides.get(name, "")
            mask = problem = ""
            if pair and not aside:
                try:
                    mask, (_, mask_stamp, mask_chunks, mask_layout), problem = pair(name)
                except OSError as error:
                    walk.unreadable[name] = f"cannot read its mask: {cause_of(error)}"
                    continue
                chunks, layout = chunks + mask_chunks, layout + mask_layout
                stamp = f"{stamp} {mask} {mask_stamp} {problem}"
            signature = sign(f"{name}\0{stamp}{aside}")
            fields = name, size, signature, 1, chunks, sign_layout(layout), mask, problem, aside
            files.append(tuple.__new__(File, fields))  # twice as fast as File(*fields)
        return Listing(files, walk.unreadable, sorted(walk.mounts), walk.rest)

    @contextmanager
    def open(self, file: File) -> Iterator[OpenFile]:
        from texture_core.inputs.images.reading import open_image

        location = locations.join(self.root, file.name)
        mask = locations.join(self.masks, file.mask) if self.masks and file.mask else None
        with open_image(location, self.options, mask=mask, dicom_tag=self.dicom_tag) as image:
            if file.problem and image.count:  # only an image needs a mask
                raise ImageError(file.problem)
            yield _OpenImage(file.name, image)

    def expected(self, file: File) -> tuple[Item, ...]:
        return (Item(file.name),)

    def is_empty(self, folder: str) -> bool:
        return not self._tree().holds_files(folder and f"{folder.rstrip('/')}/")

    def landmarks(self) -> dict[str, object]:
        if self.only and not self.only.endswith("/"):
            return portable_stamps(self.root, [self.only])
        root = locations.join(self.root, self.only[:-1]) if self.only else self.root
        tree = open_tree(root, "images.source", self.token)
        walk = Walk(tree, "", None, _LANDMARKS, is_excluded=self._excluder())
        walk.visit("")
        paths: list[str] = []
        for name, (_, _, chunks, _) in walk.files.items():
            # A folder has no stamp of its own, so a Zarr image is known by its metadata.
            paths += [f"{name}/{marker}" for marker in ZARR_MARKERS] if chunks else [name]
        return portable_stamps(root, paths)

    def _tree(self) -> Tree:
        return open_tree(self.root, "images.source", self.token)

    def _excluder(self) -> Callable[[str], bool] | None:
        matches, masks = matcher(self.exclude), self.masks_inside
        if not masks:
            return matches
        return lambda path: path.startswith(masks) or bool(matches and matches(path))

    def _walk(self, start: str, stop: str | None, limit: int) -> Walk:
        walk = Walk(self._tree(), start, stop, limit, matcher(self.include), self._excluder())
        name = self.only.rstrip("/")
        if not name:
            walk.visit("")
        elif walk.holds(name) and walk.is_wanted(name):
            try:
                walk.files[name] = self._find(self.root, self.only, "images.source")
            except OSError as error:
                walk.unreadable[name] = cause_of(error)
        return walk

    def _pairer(self, tree: Tree, companions: Companions) -> Callable[[str], Pairing] | None:
        masks = self.masks
        if masks is None:
            return None
        if self.only_mask:
            found = cache(lambda: self._find(masks, self.only_mask, "images.masks"))
            return lambda image: Pairing(self.only_mask.rstrip("/"), found())
        among_images = masks == self.root
        tree = tree if among_images else open_tree(masks, "images.masks", self.token)
        return MaskFinder(tree, companions, among_images=among_images).pair

    def _find(self, folder: str, entry: str, setting: str) -> Found:
        """One file or Zarr folder, whose own folder need not be listable."""
        location = locations.join(folder, entry.rstrip("/"))
        if entry.endswith("/"):
            return fold_zarr(open_tree(location, setting, self.token), "")
        return stat_file(location)


class _OpenImage:
    def __init__(self, name: str, image: ImageFile) -> None:
        self.format, self.count = image.format, image.count
        self._name, self._image = name, image

    def item(self, position: int) -> Item:
        return Item(self._name, position if self.count > 1 else None)

    def read(self, position: int, until: int = 0) -> Plane:
        return self._image.read(position)
