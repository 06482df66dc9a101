"""A source of files: a folder, an S3 prefix, or one file or Zarr image."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from texture_core import locations
from texture_core.errors import ImageError
from texture_core.inputs.item import WHOLE, Item, Part
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources import naming
from texture_core.inputs.sources.channel_choice import ChannelChoice
from texture_core.inputs.sources.companions import Companions
from texture_core.inputs.sources.joining import JoiningWalk
from texture_core.inputs.sources.pairing import MaskFinder, Pairing, data_stamps
from texture_core.inputs.sources.series import SeriesWalk
from texture_core.inputs.sources.source import (
    File,
    Listing,
    OpenFile,
    Recall,
    Source,
    no_earlier_listing,
    sign_layout,
    signer,
)
from texture_core.inputs.sources.tree import ZARR_MARKERS, FileStat, Tree, cause_of
from texture_core.inputs.sources.trees import open_tree, portable_stamps, stat_file
from texture_core.inputs.sources.volume_pairing import VolumeMaskFinder
from texture_core.inputs.sources.walk import Walk, fold_zarr, path_filter

if TYPE_CHECKING:
    from texture_core.inputs.images.reading import ImageFile, Plane

_LANDMARKS = 3


@dataclass(frozen=True)
class FolderSource(Source):
    options: ReadOptions
    dicom_tag: str | None
    salt: str
    attempt: str
    include: tuple[str, ...]
    exclude: tuple[str, ...]
    masks_inside: str
    """The masks' folder, where it lies under the root."""
    only: str
    """The one entry of ``root`` that is the whole source, or a blank.

    A Zarr folder's ends in a slash. It includes any folders that the pattern names, and the file of
    one channel is replaced by the name of its image.
    """
    only_mask: str
    """The one entry of ``masks`` that serves every image, or a blank."""

    def list(
        self, start: str, stop: str | None, limit: int, recall: Recall = no_earlier_listing
    ) -> Listing:
        tree, pattern, choice = self._tree(), self.options.name_pattern, self._choice
        companions = Companions(
            tree, volumes=self.options.volumes, has_masks=self.masks == self.root
        )
        walk = self._walk(tree, companions, start, stop, limit, recall)
        entries = walk.entries if isinstance(walk, SeriesWalk) else {}
        joined = walk.members if isinstance(walk, JoiningWalk) else {}
        names = sorted(walk.files)
        single = [name for name in names if name not in joined] if joined else names
        asides = {} if self.only else self._asides(companions, single)
        pair, sign = self._pairer(walk, companions), signer(self.salt)
        sign_alone = signer("")  # other settings do not make it another image
        files = []
        for name in names:
            size, stamp, chunks, layout = walk.files[name]
            aside = asides.get(name, "")
            mask = problem = members = note = ""
            known_as = [[name]]
            if name.endswith(naming.HEADER_SUFFIXES):
                stamp += data_stamps(tree, name)
            if entry := entries.get(name):
                members, note = entry.members, entry.note
                aside = entry.role if entry.role in ("mask", "aside") else aside
            if choice and name in joined:
                members, problem = choice.files(joined[name])
                if pair and members:
                    known_as = choice.mask_names(name, joined[name])
            elif pattern and not aside:
                if choice and choice.place(name):
                    aside = "channel"
                elif choice or not pattern.fits(name):
                    problem = pattern.misfit
            own = sign_alone(stamp) if pair else 0
            if pair and not aside and not problem:
                try:
                    mask, (_, mask_stamp, mask_chunks, mask_layout), problem = pair(*known_as)
                    note = entries[name].note if entry else ""  # pairing may have added to it
                except OSError as error:
                    walk.unreadable[name] = f"cannot read its mask: {cause_of(error)}"
                    continue
                chunks, layout = chunks + mask_chunks, layout + mask_layout
                stamp = f"{stamp} {mask} {mask_stamp} {problem}"
            signature, shape = sign(f"{name}\0{stamp}{aside}"), sign_layout(layout)
            fields = name, size, signature, 1, chunks, shape, mask, problem, aside, members, note
            files.append(tuple.__new__(File, (*fields, own)))  # twice as fast as File(...)
        return Listing(files, walk.unreadable, sorted(walk.mounts), walk.rest)

    def glance(self, limit: int) -> Listing:
        as_planes = self.options.model_copy(update={"volumes": False})
        return replace(self, options=as_planes).list("", None, limit)

    @contextmanager
    def open(self, file: File) -> Iterator[OpenFile]:
        from texture_core.inputs.images.reading import open_image

        location: str | builtins.list[str] | dict[str, str] = locations.join(self.root, file.name)
        options, choice = self.options, self._choice
        if choice and choice.pattern.fits(file.name):
            if file.problem:
                raise ImageError(file.problem)
            paths = choice.by_channel(file.members)
            location = {name: locations.join(self.root, path) for name, path in paths.items()}
            options = options.model_copy(update={"channel": options.channel or tuple(paths)})
        elif choice:
            options = options.model_copy(update={"channel": 0})  # only to see if it is an image
        elif file.members:
            if file.problem:
                raise ImageError(file.problem)
            location = [locations.join(self.root, path) for path in file.members.split("\n")]
        mask = locations.join(self.masks, file.mask) if self.masks and file.mask else None
        with open_image(location, options, mask=mask, dicom_tag=self.dicom_tag) as image:
            if file.problem and image.count:  # only an image needs a mask, or a name that fits
                raise ImageError(file.problem)
            yield OpenImage(file.name, image, self.metadata(file.name))

    def metadata(self, name: str) -> dict[str, str]:
        pattern = self.options.name_pattern
        return pattern.metadata(name) if pattern else {}

    def expected(self, file: File) -> tuple[Item, ...]:
        return (Item(file.name),)

    def is_empty(self, folder: str) -> bool:
        return not self._tree().holds_files(folder and f"{folder.rstrip('/')}/")

    def landmarks(self) -> dict[str, object]:
        if self.only and not self.only.endswith("/"):
            return portable_stamps(self.root, [self.only])
        root = locations.join(self.root, self.only[:-1]) if self.only else self.root
        tree = open_tree(root, "images.source", self.attempt)
        walk = Walk(tree, "", None, _LANDMARKS, is_excluded=self._excluder())
        walk.visit("")
        paths: list[str] = []
        for name, (_, _, chunks, _) in walk.files.items():
            # A folder has no stamp of its own, so a Zarr image is known by its metadata.
            paths += [f"{name}/{marker}" for marker in ZARR_MARKERS] if chunks else [name]
        return portable_stamps(root, paths)

    def _tree(self) -> Tree:
        return open_tree(self.root, "images.source", self.attempt)

    def _excluder(self) -> Callable[[str], bool] | None:
        matches, masks = path_filter(self.exclude), self.masks_inside
        if not masks:
            return matches
        return lambda path: path.startswith(masks) or bool(matches and matches(path))

    @property
    def _choice(self) -> ChannelChoice | None:
        """The channels to join, or None where the pattern has no {channel}."""
        pattern = self.options.name_pattern
        return ChannelChoice(pattern, self.options.channel) if pattern and pattern.joins else None

    def _asides(self, companions: Companions, paths: builtins.list[str]) -> dict[str, str]:
        """The masks and thumbnails among these paths, except those that ``include`` asks for."""
        if not naming.may_be_companion("/".join(paths)):
            return {}
        pattern = self.options.name_pattern
        # A mask of all of an image's channels is named after no one file.
        by_mark = bool(pattern and pattern.joins and not naming.names_companions(pattern.text))
        asides = companions.among(paths, by_mark=by_mark)
        is_asked_for = path_filter(tuple(filter(naming.names_companions, self.include)))
        if asides and is_asked_for and self.masks != self.root:
            return {name: role for name, role in asides.items() if not is_asked_for(name)}
        return asides

    def _walk(
        self,
        tree: Tree,
        companions: Companions,
        start: str,
        stop: str | None,
        limit: int,
        recall: Recall,
    ) -> Walk:
        """Walk the range, with the kind of walk that the options call for."""
        name, choice = self.only.rstrip("/"), self._choice
        filters = path_filter(self.include), self._excluder()
        if choice and (not name or choice.pattern.fits(name)):
            if name:
                start, stop = max(start, name), min(stop or f"{name}\0", f"{name}\0")
            walk: Walk = JoiningWalk(
                *(tree, start, stop, limit, *filters),
                choice=choice,
                asides=partial(self._asides, companions),
                attempt=self.attempt,
            )
            name = ""
        elif self.options.volumes and not choice:
            walk = SeriesWalk(
                tree, start, stop, limit, *filters, attempt=self.attempt, recall=recall
            )
            if name and walk.visit_series_of(name):
                return walk
        else:
            walk = Walk(tree, start, stop, limit, *filters)
        if not name:
            walk.visit("")
        elif walk.holds(name) and walk.is_wanted(name):
            try:
                walk.files[name] = self._find(self.root, self.only, "images.source")
            except OSError as error:
                walk.unreadable[name] = cause_of(error)
        return walk

    def _pairer(self, walk: Walk, companions: Companions) -> Callable[..., Pairing] | None:
        """A function that finds an image's mask, or None if the source has no masks."""
        masks = self.masks
        if masks is None:
            return None
        if self.only_mask:
            found = cache(lambda: self._find(masks, self.only_mask, "images.masks"))
            return lambda *names: Pairing(self.only_mask.rstrip("/"), found())
        among_images = masks == self.root
        tree = walk.tree if among_images else open_tree(masks, "images.masks", self.attempt)
        of_planes = MaskFinder(tree, companions, among_images=among_images)
        of_volumes = VolumeMaskFinder(tree, companions, walk, among_images=among_images)

        def pair(*names: Sequence[str]) -> Pairing:
            name = names[0][0]
            if self.options.volumes or naming.is_volume(name):
                return of_volumes.pair(*names)
            own = of_planes.pair(*names)
            if not own.mask and naming.may_be_dicom(name):
                # A slice takes its part of a mask that was drawn on its whole series.
                shared = of_volumes.pair(*names)
                if shared.mask != name and shared.mask.endswith((*naming.VOLUME_SUFFIXES, ".dcm")):
                    return shared
            return own

        return pair

    def _find(self, folder: str, entry: str, setting: str) -> FileStat:
        """Stat one file or Zarr folder, without listing the folder that holds it."""
        location = locations.join(folder, entry.rstrip("/"))
        if entry.endswith("/"):
            return fold_zarr(open_tree(location, setting, self.attempt), "")
        return stat_file(location)


class OpenImage:
    def __init__(self, name: str, image: ImageFile, metadata: dict[str, str]) -> None:
        self.format, self.count = image.format, image.count
        self._name, self._image, self._metadata = name, image, metadata
        self.parts = image.parts

    def item(self, position: int) -> Item:
        return Item(self._name, position if self.count > 1 else None)

    def read(self, position: int, until: int = 0, part: Part = WHOLE) -> Plane:
        plane = self._image.read(position, part)
        if not self._metadata:
            return plane
        return replace(plane, metadata={**plane.metadata, **self._metadata})
