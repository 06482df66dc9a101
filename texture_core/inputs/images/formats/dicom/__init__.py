"""DICOM, one frame at a time. No error, warning or log repeats any of a header's text.

``header`` parses a file up to its pixels, and ``layout`` says how those are stored. ``codecs``
decodes a frame, ``values`` interprets its numbers, ``shutters`` masks it, and ``geometry`` places
it.

For volumes, ``survey`` reads the headers of a folder, ``grouping`` sorts them into series, and
``slices`` reads one series. ``multiframe`` finds the volumes within a single file.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from texture_core.inputs.images.formats.dicom.codecs import frame_reader
from texture_core.inputs.images.formats.dicom.geometry import pixel_shape, placement
from texture_core.inputs.images.formats.dicom.header import DicomHeader, Tags, read_header
from texture_core.inputs.images.formats.dicom.layout import Layout
from texture_core.inputs.images.formats.dicom.shutters import uncovered
from texture_core.inputs.images.formats.dicom.values import ValueRules
from texture_core.inputs.images.frames import Frame, InputFile, Series, both
from texture_core.inputs.images.guards import check_size, quietly
from texture_core.inputs.images.placement import Placement
from texture_core.inputs.images.stacks import Stack


def read(source: InputFile) -> list[Series]:
    with quietly():
        header = read_header(source)
    return [series_of(header, source)] if header else []


def series_of(header: DicomHeader, source: InputFile) -> Series:
    with quietly():
        tags, layout = header.tags, Layout.of(header)
        check_size(*layout.shape, source.max_pixels)
        read_words = frame_reader(header, layout)
        rules = ValueRules(header, layout)

        def read_frame(number: int, channel: int) -> Frame:
            words = read_words(number)
            with quietly():
                frame = rules.frame(number, *words)
                aspect, spacing = pixel_shape(header, number)
                shutters = header.group("FrameDisplayShutterSequence", number)
                valid = both(frame.valid, uncovered(shutters, layout.shape, aspect))
            return replace(frame, valid=valid, aspect=aspect, spacing=spacing)

        @cache
        def placements() -> list[Placement]:
            with quietly():
                return [placement(header, number) for number in range(layout.frames)]

        def stacks() -> list[Stack]:
            from texture_core.inputs.images.formats.dicom.multiframe import stacks_of

            with quietly():
                return stacks_of(header, placements())

        def segments() -> dict[int, str]:
            with quietly():
                found = tags.items("SegmentSequence")
                return {one.integer("SegmentNumber"): one.text("SegmentLabel") for one in found}

        return Series(
            layout.shape,
            read_frame,
            layout.frames,
            content=header.content,
            segments=segments,
            placements=placements,
            stacks=stacks,
            patient_id=tags.text("PatientID") or None,
            issuer=_issuer(tags) or None,
            study=tags.text("StudyInstanceUID") or None,
            metadata={keyword: tags.text(keyword) for keyword in source.tags},
        )


def _issuer(tags: Tags) -> str:
    qualifiers = tags.items("IssuerOfPatientIDQualifiersSequence")
    universal = qualifiers[0].text("UniversalEntityID") if qualifiers else ""
    return (tags.text("IssuerOfPatientID") or universal).casefold()
