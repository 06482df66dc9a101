"""One volume, saved in any format and with its axes in any order."""

from itertools import permutations, product
from typing import NamedTuple

import nibabel
import nrrd
import numpy as np
from pydicom import uid

from tests.inputs.samples import dicom, item

TURNS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


class Scan(NamedTuple):
    """``steps`` has a row for each axis of ``values``, towards the left, the back and the head."""

    values: np.ndarray
    steps: np.ndarray = np.diag([0.7, 0.8, 2.5])[::-1]
    origin: np.ndarray = np.array([-10.0, -20.0, 0.0])

    def turned(self, order, signs):
        """The same voxels in the same places."""
        last = (np.array(self.values.shape) - 1) * (np.array(signs) < 0)
        values = self.values[:: signs[0], :: signs[1], :: signs[2]].transpose(order)
        steps = (self.steps * np.array(signs)[:, None])[list(order)]
        return Scan(values, steps, self.origin + last @ self.steps)

    def cropped(self):
        box = [slice(k.min(), k.max() + 1) for k in np.nonzero(self.values)]
        start = [side.start for side in box]
        return Scan(self.values[tuple(box)], self.steps, self.origin + start @ self.steps)

    @property
    def affine(self):
        affine = np.eye(4)
        affine[:3] = (np.vstack([self.steps[::-1], self.origin]) * [-1, -1, 1]).T
        return affine


def write_nifti(path, scan, kind=nibabel.Nifti1Image):
    nibabel.save(kind(scan.values.T, scan.affine), path)
    return path


def write_nrrd(path, scan, space="left-posterior-superior", **header):
    signs = [-1, -1, 1] if space.lower().startswith("r") else 1
    places = {"space directions": scan.steps[::-1] * signs, "space origin": scan.origin * signs}
    nrrd.write(str(path), scan.values, {"space": space, **places, **header}, index_order="C")
    return path


def _decimals(numbers):
    return [f"{number:.6f}" for number in numbers]


def frame_group(scan, k):
    lengths = np.linalg.norm(scan.steps, axis=1)
    axes = (scan.steps / lengths[:, None])[:0:-1].ravel()
    position = scan.origin + k * scan.steps[0]
    return item(
        PlanePositionSequence=[item(ImagePositionPatient=_decimals(position))],
        PlaneOrientationSequence=[item(ImageOrientationPatient=_decimals(axes))],
        PixelMeasuresSequence=[item(PixelSpacing=_decimals(lengths[1:]))],
    )


def write_frames(path, scan, order=None, **tags):
    """Multi-frame DICOM, with its frames shuffled."""
    order = np.random.default_rng(0).permutation(len(scan.values)) if order is None else order
    stored = np.ascontiguousarray(scan.values[order] + 1024, np.uint16)
    tags |= {"PerFrameFunctionalGroupsSequence": [frame_group(scan, k) for k in order]}
    return dicom(path, stored, RescaleSlope=1, RescaleIntercept=-1024, **tags)


def write_slices(folder, scan):
    """A DICOM series with little more in its headers than where each slice lies."""
    folder.mkdir()
    for k, plane in enumerate(np.ascontiguousarray(scan.values)):
        tags = {tag.keyword: tag.value for group in frame_group(scan, k) for tag in group[0]}
        dicom(folder / f"{k}.dcm", plane, NumberOfFrames=None, SeriesInstanceUID="1.2.3", **tags)


def write_segments(path, *segments, **tags):
    """A DICOM SEG with only the frames that mark something. Segments count from 1."""
    frames, groups = [], []
    for number, scan in enumerate(segments, 1):
        for k in np.flatnonzero(scan.values.any(axis=(1, 2))):
            frames.append((scan.values[k] != 0) * np.uint8(255))
            groups.append(frame_group(scan, k))
            groups[-1].SegmentIdentificationSequence = [item(ReferencedSegmentNumber=number)]
    tags |= {"SOPClassUID": uid.SegmentationStorage, "SegmentationType": "FRACTIONAL"}
    return dicom(path, np.array(frames), PerFrameFunctionalGroupsSequence=groups, **tags)


WRITERS = {"a.nii.gz": write_nifti, "a.nrrd": write_nrrd, "a.dcm": write_frames}
MASK_WRITERS = {"m.nii.gz": write_nifti, "m.nrrd": write_nrrd, "m.dcm": write_segments}
