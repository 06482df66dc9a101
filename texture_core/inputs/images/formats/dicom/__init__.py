"""DICOM, one frame at a time. No message, warning or log repeats any of a header's text."""

from __future__ import annotations

from texture_core.inputs.images.formats.dicom.codecs import frame_reader
from texture_core.inputs.images.formats.dicom.header import read_header
from texture_core.inputs.images.formats.dicom.layout import Layout
from texture_core.inputs.images.formats.dicom.values import Meaning
from texture_core.inputs.images.frames import OpenFile, Series, check_size, quietly


def read(source: OpenFile) -> list[Series]:
    with quietly():
        header = read_header(source)
        if header is None:
            return []
        layout = Layout.of(header)
        check_size(*layout.shape, source.max_pixels)
        read_words = frame_reader(header, layout)
        meaning = Meaning(header, layout)
        patient = header.tags.text("PatientID") or None
        study = header.tags.text("StudyInstanceUID") or None
        label = (header.tags.text(source.dicom_tag) or None) if source.dicom_tag else None
    return [
        Series(
            layout.shape,
            lambda frame, channel: meaning.frame(frame, *read_words(frame)),
            layout.frames,
            patient=patient,
            study=study,
            label=label,
        )
    ]
