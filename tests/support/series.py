"""DICOM series as archives export them."""

import random

import numpy as np
from pydicom import uid

from tests.inputs.samples import dicom, item

AXIAL = [1, 0, 0, 0, 1, 0]


def body(seed, shape=(6, 20, 24)):
    """Hounsfield numbers, from the feet up."""
    return np.random.default_rng(seed).integers(-1000, 1500, shape).astype(np.int16)


def series_uid(number):
    return f"1.2.826.7.{number}"


def write_slice(path, values, z, number=1, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    defaults = {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": f"{series_uid(number)}.{round(1000 + 10 * z)}",
        "SeriesInstanceUID": series_uid(number),
        "StudyInstanceUID": f"1.2.826.8.{number}",
        "FrameOfReferenceUID": f"1.2.826.9.{number}",
        "PatientID": f"P{number}",
        "PatientName": "Secret^Name",
        "Modality": "CT",
        "NumberOfFrames": None,
        "ImagePositionPatient": [-10, -20, z],
        "ImageOrientationPatient": AXIAL,
        "PixelSpacing": [0.8, 0.7],
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    }
    return dicom(path, (values + 1024).astype(np.uint16), **defaults | tags)


def write_series(folder, values, number=1, prefix="IM", **tags):
    """The files from the feet up. Neither their names nor their numbers are in that order."""
    places = random.Random(number).sample(range(len(values)), len(values))
    return [
        write_slice(folder / f"{prefix}{k}", plane, 2.5 * z, number, InstanceNumber=k, **tags)
        for z, (plane, k) in enumerate(zip(values, places, strict=True))
    ]


def write_segmentation(path, inside, number=1):
    """A DICOM SEG for ``write_series``, with only the frames that mark something."""
    path.parent.mkdir(parents=True, exist_ok=True)
    marked = np.flatnonzero(inside.any(axis=(1, 2)))
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
        PixelMeasuresSequence=[item(PixelSpacing=[0.8, 0.7], SliceThickness=2.5)],
    )
    return dicom(
        path,
        inside[marked].astype(np.uint8) * 255,
        SOPClassUID=uid.SegmentationStorage,
        Modality="SEG",
        SegmentationType="FRACTIONAL",
        SeriesInstanceUID=f"1.2.826.6.{number}",
        FrameOfReferenceUID=f"1.2.826.9.{number}",
        PatientID=f"P{number}",
        ReferencedSeriesSequence=[item(SeriesInstanceUID=series_uid(number))],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=[-10, -20, 2.5 * z])])
            for z in marked
        ],
    )
