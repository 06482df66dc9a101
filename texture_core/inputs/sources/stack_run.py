"""Read a run of neighbouring images from a stack, many at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import ImageError, TextureError
from texture_core.inputs.images.formats.zarr import checking_chunks
from texture_core.inputs.images.frames import Array
from texture_core.inputs.images.guards import check_size
from texture_core.inputs.images.mask_values import inside
from texture_core.inputs.images.normalise import prepare
from texture_core.inputs.images.reading import ImageFile, Plane, open_image
from texture_core.inputs.item import WHOLE, Item, Part
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.source import File
from texture_core.inputs.sources.stack_array import StackArray
from texture_core.inputs.sources.trees import open_tree

BLOCK_BYTES = 64 << 20


class TiledRun:
    """Images that are too large to decode whole, read as the planes of any other Zarr array."""

    format = "zarr"

    def __init__(self, file: File, stack: ImageFile) -> None:
        self.count, self._first, self._stack = file.items, int(file.name), stack
        if self._first + self.count > stack.count:
            raise OSError("the stack shrank during the run")

    def item(self, position: int) -> Item:
        return Item(self._first + position)

    def parts(self, position: int) -> Sequence[Part]:
        return self._stack.parts(self._first + position)

    def read(self, position: int, until: int = 0, part: Part = WHOLE) -> Plane:
        return self._stack.read(self._first + position, part)


class OpenRun:
    format = "zarr"

    def __init__(self, file: File, stacks: tuple[StackArray, ...], options: ReadOptions) -> None:
        """``stacks`` holds the images, and then the masks if there are any."""
        self.count = file.items
        self._first, self._listed_chunks = int(file.name), file.chunks
        self._stacks, self._options = stacks, options
        self._shape = stacks[0].height, stacks[0].width
        self._readers = [block_reader(stack) for stack in stacks]
        self._longest = BLOCK_BYTES // max(sum(stack.image_bytes for stack in stacks), 1)
        self._blocks: list[Block] = []
        self._start = self._stop = self._one_by_one_until = 0
        self._last: tuple[int, ImageFile] | None = None

    def item(self, position: int) -> Item:
        return Item(self._first + position)

    def parts(self, position: int) -> Sequence[Part]:
        return self._as_file(position, self.count).parts(0)

    def read(self, position: int, until: int = 0, part: Part = WHOLE) -> Plane:
        options = self._options
        if options.parts:
            return self._as_file(position, until).read(0, part)
        image, *masks = self._arrays(position, until)
        mask = inside(masks[0], options.mask_value) if masks else None
        pixels, mask = prepare(image, mask, options)
        return Plane(pixels, mask, None, "zarr", self._shape)

    def _as_file(self, position: int, until: int) -> ImageFile:
        if self._last is None or self._last[0] != position:
            image, *masks = self._arrays(position, until)
            with open_image(image, self._options, mask=masks[0] if masks else None) as opened:
                opened.format, self._last = self.format, (position, opened)  # nothing closes
        return self._last[1]

    def _arrays(self, position: int, until: int) -> list[Array]:
        if not self._start <= position < self._stop:
            self._load(position, until)
        return [block.images[self._first + position - block.start] for block in self._blocks]

    def _load(self, start: int, until: int) -> None:
        check_size(*self._shape, self._options.max_pixels)
        longest = 1 if start < self._one_by_one_until else self._longest
        stop = max(start + 1, min(until, start + longest, self.count))
        if any(self._first + stop > stack.length for stack in self._stacks):
            raise OSError("the stack shrank during the run")
        self._blocks, self._stop = [], 0
        try:
            first, end = self._first + start, self._first + stop
            blocks = [reader.read(first, end, longest) for reader in self._readers]
        except (OSError, MemoryError):
            raise
        except Exception as error:  # each codec has its own exceptions
            if stop == start + 1:
                raise ImageError(f"a chunk of the stack is damaged: {error}") from error
            self._one_by_one_until = stop  # so that only the damaged chunk's images are lost
            self._load(start, until)
        else:
            if self._has_lost_chunks(blocks):
                raise OSError("a chunk of the stack vanished during the run")
            self._blocks, self._start, self._stop = blocks, start, stop

    def _has_lost_chunks(self, blocks: list[Block]) -> bool:
        """Zarr reads a missing chunk as blank, which is right only if it was missing before."""
        if not self._listed_chunks or not any(block.absent for block in blocks):
            return False
        found = sum(
            len(reader.stamps(self._first, self._first + self.count).keys() - block.absent)
            for reader, block in zip(self._readers, blocks, strict=True)
        )
        return found < self._listed_chunks


class Block(NamedTuple):
    start: int
    images: NDArray[Any]
    absent: set[str]
    """The chunks that Zarr looked for and did not find, and so read as blank."""


class BlockReader:
    """Decodes neighbouring images together, and keeps what a chunk holds for the next runs."""

    def __init__(self, stack: StackArray) -> None:
        self._stack = stack
        self._kept: tuple[Block, dict[str, str]] | None = None

    def read(self, start: int, stop: int, longest: int) -> Block:
        """A block that covers these images, and has no more than ``longest``."""
        if self._kept:
            block, stamps = self._kept
            end = block.start + len(block.images)
            # The chunk may have been rewritten, and this run listed, since it was decoded.
            if block.start <= start and stop <= end and stamps == self.stamps(block.start, end):
                return block
            self._kept = None
            del block
        depth = self._stack.array.chunks[0]
        end = min(-(-stop // depth) * depth, start + longest, self._stack.length)
        if end - stop < stop - start:  # too few for another run
            return self._decode(start, stop)
        stamps = self.stamps(start, end)
        block = self._decode(start, end)
        self._kept = block, stamps
        return block

    def stamps(self, start: int, stop: int) -> dict[str, str]:
        """The present stamps of the chunks that hold these images."""
        stack = self._stack
        tree = open_tree(stack.location, "the stack", "")
        try:
            slabs = [stack.stamps(tree, slab) for slab in stack.slabs(start, stop)]
        except TextureError as error:  # it could be listed a moment ago, so this may pass
            raise OSError("the stack vanished during the run") from error
        return {key: stamp for slab in slabs for key, stamp in slab.items()}

    def _decode(self, start: int, stop: int) -> Block:
        absent: set[str] = set()
        images = checking_chunks(self._stack.array, on_absent=absent.add)[start:stop]
        return Block(start, np.asarray(images), absent)


block_reader = lru_cache(maxsize=2)(BlockReader)
"""Keeps the readers of a stack and of its masks from one run to the next."""
