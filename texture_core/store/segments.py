"""A segment is a Zarr v3 array of one shard, written once and named by its digest.

A whole segment is checked against its name, and a few of its chunks by their own CRC. The shard
is packed here and not by Zarr, whose cost for each chunk would rule out chunks of a few rows.
"""

from __future__ import annotations

import json
import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from texture_core.errors import DamagedStoreError, TextureError
from texture_core.store.backend import Files
from texture_core.store.pieces import check_piece, checksum, digest_of_parts, read_piece

PIXELS, MASKS, COLOUR = PLANES = "pixels", "masks", "colour"
"""The columns whose segments are flat. The others have a row for each image."""

_CHUNK_ROWS = 16
_CHUNK_PIXELS = 1 << 18
_ENTRY_BYTES = 16
"""A chunk's offset and length in the shard's index."""
_CRC_BYTES = 4
_WHOLE_ABOVE = 0.25
"""The share of its chunks from which a segment is fetched in one piece."""
_MOST_HELD = 32 << 20
"""A larger segment, such as a volume's, is written and fetched a part at a time."""

blosc.use_threads = False  # Dask owns the cores

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Form:
    """What a segment's ``zarr.json`` says."""

    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int

    @property
    def chunks(self) -> int:
        return -(-self.shape[0] // self.chunk_rows)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def to_json(self) -> bytes:
        little = {"name": "bytes", "configuration": {"endian": "little"}}
        compressor = {"cname": "zstd", "clevel": 1, "shuffle": "bitshuffle", "blocksize": 0}
        compressor["typesize"] = np.dtype(self.dtype).itemsize
        sharding = {
            "chunk_shape": [self.chunk_rows, *self.shape[1:]],
            "codecs": [little, {"name": "blosc", "configuration": compressor}, {"name": "crc32c"}],
            "index_codecs": [little],
            "index_location": "start",
        }
        shard = {"chunk_shape": [self.chunks * self.chunk_rows, *self.shape[1:]]}
        metadata = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "fill_value": np.zeros((), self.dtype).item(),
            "chunk_grid": {"name": "regular", "configuration": shard},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            # With the attempt, equal values never share a name.
            "attributes": {"attempt": secrets.token_hex(8), "checksum": checksum(astuple(self))},
        }
        return json.dumps(metadata, separators=(",", ":")).encode()


def segment_paths(column: str, segment: int) -> tuple[str, str]:
    """Return the paths of a segment's shard and of its metadata."""
    shard = "c.0" if column in PLANES else "c.0.0"
    return f"{column}/{segment}/{shard}", f"{column}/{segment}/zarr.json"


def write_segment(files: Files, column: str, values: NDArray[Any]) -> int:
    values = values.astype(values.dtype.name, copy=False)  # in this machine's byte order
    rows = min(len(values), _CHUNK_PIXELS if column in PLANES else _CHUNK_ROWS)
    form = Form(values.shape, values.dtype.name, rows)
    metadata, index = form.to_json(), np.empty((form.chunks, 2), "<u8")
    # The name depends on every byte, and there may be no room for a packed volume beside its own.
    with SpooledTemporaryFile(_MOST_HELD) as shard:
        try:
            shard.write(index.tobytes())
            for k, start in enumerate(range(0, len(values), rows)):
                index[k] = shard.tell(), shard.write(_packed(values[start : start + rows], rows))
            shard.seek(0)
        except OSError as error:
            raise TextureError(
                f"a large image cannot pass through {gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for it."
            ) from None
        shard.write(index.tobytes())
        shard.seek(0)
        segment = digest_of_parts(chain(iter(partial(shard.read, 1 << 20), b""), [metadata]))
        shard.seek(0)
        shard_path, metadata_path = segment_paths(column, segment)
        files.write(shard_path, shard)
    files.write(metadata_path, metadata)
    return segment


def _packed(chunk: NDArray[Any], rows: int) -> bytes:
    if len(chunk) < rows:
        chunk = np.concatenate(
            [chunk, np.zeros_like(chunk, shape=(rows - len(chunk), *chunk.shape[1:]))]
        )
    packed: bytes = blosc.compress(np.ascontiguousarray(chunk), b"zstd", 1, blosc.BITSHUFFLE)
    return packed + _crc(packed)


def _crc(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(_CRC_BYTES, "little")


class Segment:
    """A stored segment. Opening it reads its metadata alone."""

    def __init__(self, files: Files, column: str, name: int) -> None:
        self._files, self._name, self._piece = files, name, f"{column}/{name}"
        self._shard, metadata_path = segment_paths(column, name)
        self._metadata = read_piece(files, metadata_path, self._piece)
        try:
            metadata = json.loads(self._metadata)
            rows = metadata["codecs"][0]["configuration"]["chunk_shape"][0]
            self.form = Form(tuple(metadata["shape"]), np.dtype(metadata["data_type"]).name, rows)
            # Format 1 has no checksums inside a segment, and its index comes last.
            self._has_crcs = metadata["attributes"].get("checksum") == checksum(astuple(self.form))
        except (ValueError, LookupError, TypeError):
            raise DamagedStoreError(files.location, self._piece, "is damaged") from None

    def checked_shard(self) -> bytes:
        shard = read_piece(self._files, self._shard, self._piece)
        check_piece(self._files, self._piece, self._name, shard, self._metadata)
        return shard

    def read(self, starts: Integers, lengths: Integers | int = 1) -> tuple[NDArray[Any], Integers]:
        """The chunks that hold these runs of rows, joined, and where each run starts in them."""
        # Without a checksum of its own, the form cannot be trusted before the whole is checked.
        form, shard = self.form, None if self._has_crcs else self.checked_shard()
        firsts, lasts = starts // form.chunk_rows, (starts + lengths - 1) // form.chunk_rows
        if lasts.max() >= form.chunks:
            raise DamagedStoreError(self._files.location, self._piece, "is damaged")
        open_runs = np.bincount(firsts, minlength=form.chunks + 1)
        open_runs -= np.bincount(lasts + 1, minlength=form.chunks + 1)
        wanted = np.flatnonzero(np.cumsum(open_runs))

        chunks = self._chunks_of(shard, wanted) if shard else self._fetch(wanted)
        values = np.empty((len(wanted), form.chunk_rows, *form.shape[1:]), form.dtype)
        for chunk, room in zip(chunks, values, strict=True):
            blosc.decompress(chunk, room)
        places = np.searchsorted(wanted, firsts) * form.chunk_rows + starts % form.chunk_rows
        return values.reshape(-1, *form.shape[1:]), places

    def _fetch(self, wanted: Integers) -> Iterator[bytes | memoryview]:
        form, done = self.form, 0
        if form.nbytes > _MOST_HELD or len(wanted) <= _WHOLE_ABOVE * form.chunks:
            step = max(_MOST_HELD * form.chunks // form.nbytes // 4, 1)
            while done < len(wanted) and (chunks := self._fetch_some(wanted[done : done + step])):
                yield from chunks
                done += len(chunks)
        if done < len(wanted):
            yield from self._chunks_of(self.checked_shard(), wanted[done:])

    def _fetch_some(self, wanted: Integers) -> Sequence[bytes]:
        """Fetch these chunks, or return none if a check fails, so that the whole is checked."""
        # A damaged offset could lead to another sound chunk, so the entry before must agree.
        firsts = np.maximum(wanted - 1, 0).tolist()
        entries = [(_ENTRY_BYTES * k, _ENTRY_BYTES * (k + 2)) for k in firsts]
        with suppress(OSError, ValueError):
            index = np.frombuffer(b"".join(self._files.read_ranges(self._shard, entries)), "<u8")
            pairs = index.reshape(len(wanted), 2, 2)
            own = pairs[np.arange(len(wanted)), np.minimum(wanted, 1)]
            spans = [(at, at + size) for at, size in own.tolist()]
            agree = (pairs[:, 0].sum(axis=1) == pairs[:, 1, 0]).all()
            farthest = 2 * self.form.nbytes + (1 << 20)
            if agree and max(stop for _, stop in spans) <= farthest:
                chunks = self._files.read_ranges(self._shard, spans)
                bodies = [chunk[:-_CRC_BYTES] for chunk in chunks]
                if all(
                    c[-_CRC_BYTES:] == _crc(b) and b for c, b in zip(chunks, bodies, strict=True)
                ):
                    return bodies
        return []

    def _chunks_of(self, content: bytes, wanted: Integers) -> Sequence[memoryview]:
        shard, count = memoryview(content), self.form.chunks
        index_at = 0 if self._has_crcs else len(shard) - _ENTRY_BYTES * count - _CRC_BYTES
        index = np.frombuffer(shard, "<u8", 2 * count, index_at).reshape(count, 2)
        trailer = _CRC_BYTES * self._has_crcs
        return [shard[at : at + size - trailer] for at, size in index[wanted].tolist()]
