"""Write-once pieces, each named by the digest of its bytes, so that every read checks itself."""

from __future__ import annotations

import math
import secrets
from typing import TYPE_CHECKING, Any

import xxhash

from texture_core.errors import DamagedStoreError
from texture_core.store.backend import Files

if TYPE_CHECKING:
    import zarr
    from numpy.typing import NDArray

_METADATA = "zarr.json"
_CHUNK_ELEMENTS = 1 << 20


def _digest(*contents: bytes) -> int:
    """A positive int64, so that tables can hold it and zero can mean "none"."""
    hasher = xxhash.xxh3_64()
    for content in contents:
        hasher.update(content)
    return hasher.intdigest() >> 1 or 1


def _read_checked(files: Files, piece: str, digest: int, paths: list[str]) -> list[bytes]:
    try:
        contents = [files.read(path) for path in paths]
    except FileNotFoundError:
        raise DamagedStoreError(files.location, piece, "is missing") from None
    if _digest(*contents) != digest:
        raise DamagedStoreError(files.location, piece, "does not match its digest")
    return contents


def write_blob(files: Files, folder: str, content: bytes, suffix: str) -> str:
    path = f"{folder}/{_digest(content)}-{secrets.token_hex(6)}{suffix}"
    files.write(path, content)
    return path


def read_blob(files: Files, path: str) -> bytes:
    digest = int(path.rpartition("/")[2].partition("-")[0])
    return _read_checked(files, path, digest, [path])[0]


def _shard_key(column: str) -> str:
    return "c.0" if column in ("pixels", "masks") else "c.0.0"


def segment_paths(column: str, segment: int) -> list[str]:
    """A segment is a Zarr array of one shard, so always these two files."""
    return [f"{column}/{segment}/{name}" for name in (_shard_key(column), _METADATA)]


def write_segment(files: Files, column: str, values: NDArray[Any]) -> int:
    import zarr
    from zarr.codecs import BloscCodec

    rows, *row_shape = values.shape
    chunk_rows = min(rows, max(1, _CHUNK_ELEMENTS // math.prod(row_shape)))
    encoded: dict[str, Any] = {}
    compressor: Any = {"cname": "zstd", "clevel": 1, "shuffle": "bitshuffle"}
    zarr.create_array(
        zarr.storage.MemoryStore(encoded),
        shape=values.shape,
        dtype=values.dtype,
        chunks=(chunk_rows, *row_shape),
        shards=(math.ceil(rows / chunk_rows) * chunk_rows, *row_shape),
        compressors=BloscCodec(**compressor),
        chunk_key_encoding={"name": "default", "separator": "."},
        attributes={"attempt": secrets.token_hex(8)},  # equal values never share a name
        config={"write_empty_chunks": True},
    )[:] = values
    contents = [encoded[name].to_bytes() for name in (_shard_key(column), _METADATA)]
    segment = _digest(*contents)
    for path, content in zip(segment_paths(column, segment), contents, strict=True):
        files.write(path, content)
    return segment


def read_segment_bytes(files: Files, column: str, segment: int) -> list[bytes]:
    return _read_checked(files, f"{column}/{segment}", segment, segment_paths(column, segment))


def open_segment(files: Files, column: str, segment: int) -> zarr.Array[Any]:
    """The checked bytes, in memory; only what is indexed gets decompressed."""
    import zarr
    from zarr.core.buffer.cpu import Buffer

    shard, metadata = map(Buffer.from_bytes, read_segment_bytes(files, column, segment))
    store = zarr.storage.MemoryStore({_shard_key(column): shard, _METADATA: metadata})
    return zarr.open_array(store, mode="r", zarr_format=3)
