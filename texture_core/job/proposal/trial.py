"""Try out settings for the images, and say what they give."""

from __future__ import annotations

import os
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from texture_core import locations
from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import Series
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import open_source
from texture_core.inputs.sources.source import File, Source
from texture_core.job.proposal.preview import Preview
from texture_core.job.schema import Job

Table = dict[str, Any]
"""Settings, as a job file would have them."""

_OPENED, _SHOWN = 5, 3  # files


@dataclass(frozen=True)
class Trial:
    images: Table
    preview: Preview
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, images: Table) -> Trial:
        try:
            return cls(images, Preview.of(source_of(images)))
        except UsageError:
            raise
        except (TextureError, OSError) as error:  # The job may be meant for another machine.
            note = f"The images could not be listed: {error}"
            return cls(images, Preview(None, [], is_whole=False), (note,))

    def but(self, *notes: str, **settings: Any) -> Trial:
        """Return a trial with more notes and settings, listing the source again only if need be."""
        images = self.images | {key: value for key, value in settings.items() if value}
        preview = self.preview
        if preview.source and images != self.images:
            listing = ["pattern", "masks", "volumes", "exclude"]
            listing += ["channel"] * ("pattern" in images)
            if any(images.get(key) != self.images.get(key) for key in listing):
                preview = Preview.of(source_of(images), preview)
            preview = replace(preview, source=source_of(images))
        return Trial(images, preview, self.notes + notes)

    def job(self, labels: Table | None = None) -> Job:
        return _job(self.images, labels)

    def options(self, labels: Table | None = None) -> ReadOptions:
        job = self.job(labels)
        return job.images.model_copy(
            update={"tags": job.labels.tags(job.images)} if labels and job.labels else {}
        )

    @cached_property
    def headers(self) -> list[tuple[str, Series]]:
        """The format and the first picture of a few files. They can no longer be decoded."""
        return [found for file in self.preview.spread(_OPENED) if (found := self._header(file))]

    @property
    def has_dicom(self) -> bool:
        return any(format == "dicom" for format, _ in self.headers)

    def describe(self, labels: Table) -> list[str]:
        source, listed, options = self.preview.source, self.preview.listed, self.options(labels)
        if not source or source.is_stack:
            return list(self.notes)
        sound = [file for file in listed if not file.problem]
        count = f"{len(sound):,}" if self.preview.is_whole else f"at least {len(sound):,}"
        lines = [
            f"Volumes: {count}." if options.volumes else f"Images, going by their names: {count}."
        ]
        if not listed and self.preview.is_whole:
            lines = [f"There are no images in {self.images['source']}. Is it the right folder?"]
        if options.pattern:
            lines.append(f"Their names are read as {options.pattern}")
        if channels := self.images.get("channel"):
            lines.append(f"Channels: {', '.join(map(str, channels))}.")
        if options.parts or options.pattern or options.tags or options.volumes:
            lines += self._examples(source, options, sound)
        if faulty := [file for file in listed if file.problem]:
            lines.append(
                f"Files that will be listed as errors: {len(faulty):,}, such as "
                f"{faulty[0].name}: {faulty[0].problem}."
            )
        return [*lines, *self.notes]

    def _examples(self, source: Source, options: ReadOptions, files: list[File]) -> list[str]:
        lines, counts = [], []
        for file in files[:: max(len(files) // _SHOWN, 1)][:_SHOWN]:
            header = self._header(file, options.tags) if options.tags else None
            metadata = source.metadata(file.name) | dict(header[1].metadata if header else {})
            shown = "  ".join(f"{name}={value}" for name, value in metadata.items())
            if options.volumes:
                slices = f"{len(file.members.splitlines())} slices" * bool(file.members)
                shown = "  ".join(filter(None, [slices, file.mask and f"mask {file.mask}", shown]))
            try:
                with source.open(file) as found:
                    if found.count:
                        parts = found.parts(0)
                        counts.append(len(parts) * found.count)
                        item = found.item(0).at(parts[len(parts) // 2]) if parts else None
                        lines += [f"  {item.id}  {shown}".rstrip()] if item else []
            except (ImageError, OSError) as error:
                lines.append(f"  {file.name}  {shown}  (cannot be read: {error})")
        if counts and options.parts:
            total = round(sum(counts) / len(counts) * len(files))
            about = "" if len(counts) == len(files) else "about "
            blank = ", less the blank ones" if options.tile else ""
            lines.insert(0, f"Each of their {options.parts} gets a row: {about}{total:,}{blank}.")
        return lines

    def _header(self, file: File, tags: tuple[str, ...] = ()) -> tuple[str, Series] | None:
        source = self.preview.source
        if source and not source.is_stack:
            location = locations.join(source.root, file.members.partition("\n")[0] or file.name)
            with suppress(ImageError, OSError), ExitStack() as opened:
                format, found = open_series(location, opened, ReadOptions().max_pixels, tags)
                return next(((format, one) for one in found if one.content == "picture"), None)
        return None


def source_of(images: Table) -> Source:
    settings = _job(images).images
    return open_source(
        settings.source, masks=settings.masks, exclude=settings.exclude, options=settings
    )


def _job(images: Table, labels: Table | None = None) -> Job:
    table = {"store": os.devnull, "images": images, "labels": labels or None}
    return Job.from_table(table, os.getcwd(), "init")
