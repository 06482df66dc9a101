"""Small pictures, and writers for the forms that the readers must understand."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from texture_core.inputs.images.reading import read_images

_rows, _columns = np.mgrid[:40, :56]
_noise = np.random.default_rng(0).normal(0, 4, _rows.shape)
GRAY = (110 + 60 * np.sin(_columns / 5) + 2 * (_rows - 20) + _noise).astype(np.uint8)
WORDS = GRAY.astype(np.uint16) * 16 + 5  # 12 bits, with unequal bytes
SIGNED = WORDS.astype(np.int16) - 2048
RGB = np.dstack([GRAY, GRAY[::-1], GRAY[:, ::-1]])
LUMINANCE = RGB @ [0.299, 0.587, 0.114]
INSIDE = (_rows > 5) & (_columns < 30)


def stack(count, plane=WORDS):
    return np.stack([np.roll(plane, 3 * k, axis=1) for k in range(count)])


def planes(path, **options):
    return np.array([plane.pixels for plane in read_images(path, **options)])


def only(path, **options):
    (plane,) = read_images(path, **options)
    return plane


def replace(path, content):
    path.unlink()  # some file systems flush to disk whenever a file is overwritten
    path.write_bytes(content)


def item(**tags):
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset


def dicom(path, pixels, syntax=uid.ExplicitVRLittleEndian, encode=None, packing=None, **tags):
    """``encode`` compresses one frame; ``tags`` override the defaults, and None removes one."""
    colour = tags.get("SamplesPerPixel") == 3
    frames = pixels.reshape(-1, *pixels.shape[-3 if colour else -2 :])
    defaults = {
        "SOPClassUID": uid.SecondaryCaptureImageStorage,
        "SOPInstanceUID": "1.2.3",
        "NumberOfFrames": len(frames),
        "Rows": frames.shape[1],
        "Columns": frames.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "RGB" if colour else "MONOCHROME2",
        "PlanarConfiguration": 0 if colour else None,
        "BitsAllocated": 8 * pixels.itemsize,
        "BitsStored": 8 * pixels.itemsize,
        "HighBit": tags.get("BitsStored", 8 * pixels.itemsize) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": encapsulate([bytes(encode(frame)) for frame in frames], **packing or {})
        if encode
        else pixels.tobytes(),
    }
    dataset = item(**{k: v for k, v in (defaults | tags).items() if v is not None})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    if syntax == uid.RLELossless:
        dataset.compress(syntax, pixels, "pydicom", generate_instance_uid=False)
    dataset.save_as(path, enforce_file_format=True)
    return path
