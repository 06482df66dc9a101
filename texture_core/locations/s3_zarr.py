"""A prefix on S3 as a read-only Zarr store."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence

from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from texture_core.locations import s3


class S3Store(Store):
    supports_writes = False
    supports_deletes = False
    supports_listing = True

    def __init__(self, location: str) -> None:
        super().__init__(read_only=True)
        self.location = location.rstrip("/")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, S3Store) and other.location == self.location

    def __str__(self) -> str:
        return self.location

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            content = await asyncio.to_thread(_read, f"{self.location}/{key}", byte_range)
        except FileNotFoundError:
            return None
        return prototype.buffer.from_bytes(content)

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        try:
            await asyncio.to_thread(s3.stat_s3, f"{self.location}/{key}")
        except FileNotFoundError:
            return False
        return True

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for name in await asyncio.to_thread(s3.list_names, f"{self.location}/{prefix}"):
            yield name

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        def keys() -> Sequence[str]:
            return [key for key, _, _ in s3.list_s3(self.location) if key.startswith(prefix)]

        for key in await asyncio.to_thread(keys):
            yield key

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()


def _read(location: str, part: ByteRequest | None) -> bytes:
    if part is None:
        return s3.read(location)
    if isinstance(part, RangeByteRequest):
        return s3.read_part(location, part.start, part.end)[0] if part.start < part.end else b""
    start = part.offset if isinstance(part, OffsetByteRequest) else -part.suffix
    return s3.read_part(location, start)[0]
