"""A store's images: each one's row and pixels, and other files read as they were."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from texture_core import locations
from texture_core.archive.tables import Store
from texture_core.errors import ImageError, UsageError
from texture_core.features import Grid
from texture_core.inputs.images.reading import Plane, open_image, path_or_array
from texture_core.inputs.item import Part
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.given import file_of, read_plane
from texture_core.store.manifest import Partition
from texture_core.store.places import read_planes, read_slice
from texture_core.store.segments import COLOUR, MASKS, PIXELS, PLANES
from texture_core.store.tables import rows
from texture_core.store.tables.items import holds, usable

if TYPE_CHECKING:
    from texture_core.inputs.sources.source import OpenFile

_PARTS = {"pixels": (PIXELS, "usable"), "mask": (MASKS, "masked"), "colour": (COLOUR, "colour")}
"""For each part of a plane, its stored column and the flag of the rows that have it."""


class StoredImages(Store):
    _last_read: Mapping[str, Plane] = {}

    def pixels(self, image_id: str) -> NDArray[Any]:
        """The pixels of the image with this id, from the store or else from its source.

        >>> open_store("job.toml").pixels("rough/0.png").shape
        (32, 32)
        """
        return np.asarray(self._array(self.item(image_id), "pixels"))

    def mask(self, image_id: str) -> NDArray[np.bool_] | None:
        """Which of an image's ``pixels`` were measured, or None if all were.

        >>> print(open_store("job.toml").mask("rough/0.png"))
        None
        """
        return self._array(self.item(image_id), "mask")

    def colour(self, image_id: str) -> NDArray[Any] | None:
        """An image's red, green and blue as a (3, H, W) array, or None if it is gray.

        >>> print(open_store("job.toml").colour("rough/0.png"))
        None
        """
        return self._array(self.item(image_id), "colour")

    def plane(self, image_id: str, mask: object = None) -> Plane:
        """An image's pixels, mask, colour and grid together, as ``read_images`` gives them.

        A stored image has its own mask, so any other ``mask`` is refused.

        >>> open_store("job.toml").plane("rough/0.png").pixels.shape
        (32, 32)
        """
        self._refuse_ambiguous(image_id, mask)
        return self._whole(self.item(image_id))

    def slice(self, image_id: str, z: int | None = None) -> Plane:
        """One slice of a volume, without fetching the others. Any other image comes whole.

        ``z`` counts from 0 in ``pixels``. By default it is the slice that the thumbnail shows.

        >>> open_store("job.toml").slice("rough/0.png").pixels.shape
        (32, 32)
        """
        item = self.item(image_id)
        if not (depth := item["depth"][0].as_py()):
            return self._whole(item)
        z = item["shown_slice"][0].as_py() if z is None else z
        if not 0 <= z < depth:
            raise UsageError(f"{image_id} has the slices 0 to {depth - 1}, and no slice {z}")
        if not holds(item, PLANES)[0]:
            return self._from_source(item).slice(z)
        return _as_plane(item, *(read_slice(self.files, item, c, z) for c in PLANES)).slice(0)

    def has(self, image_id: str) -> bool:
        """Whether the store has an image with this id.

        >>> open_store("job.toml").has("rough/0.png")
        True
        """
        return self._home(self._id_for(image_id)) is not None

    def item(self, image_id: str) -> pa.Table:
        """Its row of the table of items."""
        image_id = self._id_for(image_id)
        if (home := self._home(image_id)) is None:
            raise UsageError(f"the store has no image with the id {image_id!r}")
        return self._row_in(home, image_id)

    @contextmanager
    def open_source(self, item: pa.Table, masks: bool = True, **reading: Any) -> Iterator[OpenFile]:
        """The file that this item was read from. ``reading`` overrides the job's settings."""
        from texture_core.inputs.sources.opening import open_source
        from texture_core.inputs.sources.source import File

        (row,) = item.to_pylist()
        home = self._home(row["id"])
        assert home is not None
        listed = rows.recent_table(self.files, home.files)
        (file,) = rows.to_rows(File, listed.filter(pc.equal(listed["name"], row["file"])))
        options, folder = self._options.model_copy(update=reading), self.snapshot.masks
        source = open_source(self.snapshot.source, masks=folder if masks else None, options=options)
        with source.open(file) as found:
            if row["position"] >= found.count:
                raise ImageError(f"{row['file']} has changed since it was indexed")
            yield found

    def read_query(self, name: str, mask: Any = None) -> Plane:
        """A file, read as the store's own images were. Its name may pick an object or a tile."""
        if not locations.is_s3(name) and not os.path.exists(file_of(name)):
            raise UsageError(f"{name} is neither an id in the store nor a file")
        reading = self.snapshot.reading | {"pattern": self.snapshot.pattern}
        if reading.get("objects") and mask is None:
            raise UsageError(
                f"this store holds objects, so give the mask of {file_of(name)} too, and pick one "
                f"of its objects as in {file_of(name)}@7"
            )
        if file_of(name) == name and reading.get("level"):
            with suppress(ImageError):
                return read_plane(name, mask, **reading)
            reading = reading | {"level": 0}  # a tile that was saved as a picture has no pyramid
        return read_plane(name, mask, **reading)

    def _plane_of(self, query: NDArray[Any], mask: Any, spacing: Sequence[float]) -> Plane:
        """An array is one image, object or tile, and may be as ``pixels`` gives it."""
        options, axis = self._options.model_copy(update={"objects": False, "tile": None}), None
        layers = query.shape[: -2 - options.volumes]
        if isinstance(options.channel, tuple) and layers == (len(options.channel),):
            options, axis = options.model_copy(update={"channel": tuple(range(len(query)))}), 0
        mask = path_or_array(mask)
        with open_image(query, options, mask=mask, channel_axis=axis, spacing=spacing) as image:
            plane = image.read(0)
        return plane.around_object() if self._options.objects else plane

    @cached_property
    def _options(self) -> ReadOptions:
        return ReadOptions(**self.snapshot.reading, pattern=self.snapshot.pattern)

    def _id_for(self, name: str) -> str:
        """The id of a stored image, if this is the path of one of its channels under the source."""
        pattern, file = self._options.name_pattern, file_of(name)
        place = pattern and pattern.joins and pattern.place(file)
        own = locations.join(self.snapshot.source, file)
        if not place or (os.path.exists(file) and os.path.realpath(file) != os.path.realpath(own)):
            return name
        image_id = place[0] + name.removeprefix(file)
        return image_id if self._home(image_id) else name

    def _home(self, image_id: str) -> Partition | None:
        def order(text: str) -> tuple[int, str]:
            return len(text.partition("@")[0]) * self.snapshot.stack, text

        for partition in self.snapshot.partitions:
            first, last = map(order, partition.ids)
            if first <= order(image_id) <= last and len(self._row_in(partition, image_id)):
                return partition
        return None

    def _row_in(self, partition: Partition, image_id: str) -> pa.Table:
        items = rows.recent_table(self.files, partition.items)
        return usable(items.filter(pc.equal(items["id"], image_id)))

    def _whole(self, item: pa.Table) -> Plane:
        return _as_plane(item, *(self._array(item, part) for part in _PARTS))

    def _array(self, item: pa.Table, part: str) -> NDArray[Any] | None:
        """That part of its plane, from the store or else from the source."""
        column, flag = _PARTS[part]
        stored = next(read_planes(self.files, item, column))
        is_unkept = stored is None and item[flag][0].as_py()
        return getattr(self._from_source(item), part) if is_unkept else stored

    def _from_source(self, item: pa.Table) -> Plane:
        """The last one is kept, since its pixels, colour and mask are often asked for in turn."""
        if (image_id := item["id"][0].as_py()) not in self._last_read:
            self._last_read = {}  # there may be no room for two volumes
            with self.open_source(item) as found:
                plane = found.read(item["position"][0].as_py(), part=rows.to_rows(Part, item)[0])
            self._last_read = {image_id: plane}
        return self._last_read[image_id]

    def _refuse_ambiguous(self, image_id: str, mask: object) -> None:
        if mask is not None:
            raise UsageError("a stored image has its own mask; for another, give its file")
        source = locations.join(self.snapshot.source, image_id)
        if os.path.isfile(image_id) and os.path.realpath(image_id) != os.path.realpath(source):
            raise UsageError(
                f"{image_id} is both an id in the store and another file here. Write ./{image_id} "
                "for the file, or work from another folder for the id."
            )


def _as_plane(item: pa.Table, pixels: Any, mask: Any, colour: Any) -> Plane:
    (row,) = item.to_pylist()
    return Plane(
        pixels,
        mask,
        None,
        row["format"],
        (row["source_height"], row["source_width"]),
        colour=colour,
        part=Part(*(row[field] for field in Part._fields)),
        grid=Grid.from_text(row["grid"]),
    )
