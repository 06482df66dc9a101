"""A Zarr array of shape (N, H, W) as the source, read in place and signed chunk by chunk."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from texture_core.errors import ImageError
from texture_core.inputs.item import Item
from texture_core.inputs.options import ReadOptions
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
from texture_core.inputs.sources.stack_array import StackArray, open_stack
from texture_core.inputs.sources.tree import ZARR_MARKERS
from texture_core.inputs.sources.trees import open_tree, portable_stamps

_RUN_LENGTH = 1024


@dataclass(frozen=True)
class StackSource(Source):
    options: ReadOptions
    salt: str
    attempt: str
    length: int
    """The number of images when the attempt began, so that workers agree if more are added."""

    is_stack = True

    def list(
        self, start: str, stop: str | None, limit: int, recall: Recall = no_earlier_listing
    ) -> Listing:
        stacks = self._stacks()
        slab_signers = [self._slab_signer(stack) for stack in stacks]
        layout = f"{self.masks} ".join(stack.layout for stack in stacks)
        files: list[File] = []
        items, sign = 0, signer(self.salt)
        for first, end in self._runs(stacks[0].depth, start, stop):
            name, count = _name(first), end - first
            if items >= max(limit, 1):
                return Listing(files, rest=name)
            slabs = [
                sign_slab(slab)
                for stack, sign_slab in zip(stacks, slab_signers, strict=True)
                for slab in stack.slabs(first, end)
            ]
            # A run that is cut short can span fewer chunks of the masks without having lost any.
            spanned = f" {len(slabs)}" if len(slabs) > len(stacks) else ""
            signature = sign(f"{name} {count} {layout} {slabs}")
            size, chunks = count * stacks[0].image_bytes, sum(found for found, _ in slabs)
            files.append(File(name, size, signature, count, chunks, sign_layout(layout + spanned)))
            items += count
        return Listing(files)

    @contextmanager
    def open(self, file: File) -> Iterator[OpenFile]:
        from texture_core.inputs.images.reading import open_image
        from texture_core.inputs.sources.stack_run import BLOCK_BYTES, OpenRun, TiledRun

        stacks, options = self._stacks(), self.options.model_copy(update={"channel": None})
        if options.level:
            raise ImageError("a Zarr stack has no levels; remove images.level")
        if options.tile and stacks[0].image_bytes > BLOCK_BYTES:
            with open_image(self.root, options, mask=self.masks) as image:
                yield TiledRun(file, image)
        else:
            yield OpenRun(file, stacks, options)

    def expected(self, file: File) -> tuple[Item, ...]:
        first = int(file.name)
        return tuple(map(Item, range(first, first + file.items)))

    def is_empty(self, folder: str) -> bool:
        return bool(folder) or not self.length

    def landmarks(self) -> dict[str, object]:
        first_chunk = islice(open_stack(self.root, self.attempt).keys(0), 1)
        return portable_stamps(self.root, [*ZARR_MARKERS, *first_chunk])

    def _stacks(self) -> tuple[StackArray, ...]:
        return tuple(open_stack(place, self.attempt) for place in (self.root, self.masks) if place)

    def _slab_signer(self, stack: StackArray) -> Callable[[int], tuple[int, int]]:
        """A function that counts and hashes a slab's chunks, cached since runs share slabs."""
        tree = open_tree(stack.location, "the stack", self.attempt)
        sign = signer("")

        @lru_cache(maxsize=1)
        def sign_slab(slab: int) -> tuple[int, int]:
            stamps = stack.stamps(tree, slab)
            return len(stamps), sign(str(stamps))

        return sign_slab

    def _runs(self, depth: int, start: str, stop: str | None) -> Iterator[tuple[int, int]]:
        """The first index and the end of each run whose name is in the range."""
        indices = range(self.length)
        lowest = bisect_left(indices, start, key=_name)
        beyond = self.length if stop is None else bisect_left(indices, stop, key=_name)
        first = lowest - lowest % depth % _RUN_LENGTH
        while first < beyond:
            end = min(first + _RUN_LENGTH, first - first % depth + depth, self.length)
            if first >= lowest:
                yield first, end
            first = end


def _name(index: int) -> str:
    return f"{index:012}"
