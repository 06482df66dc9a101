"""Decode neighbouring images of a stack together."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import TextureError
from texture_core.inputs.images.formats.zarr import checking_chunks
from texture_core.inputs.sources.stack_array import StackArray
from texture_core.inputs.sources.trees import open_tree


class Block(NamedTuple):
    start: int
    images: NDArray[Any]
    absent: set[str]
    """The chunks that Zarr looked for and did not find, and so read as blank."""


class BlockReader:
    """A chunk is decoded whole, so where it serves several runs its next images are kept."""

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
        """Of the chunks that hold these images now."""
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
"""One for a stack and one for its masks, which last from one run to the next."""
