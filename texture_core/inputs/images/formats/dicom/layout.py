"""How a DICOM object lays out its pixel values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.formats.dicom.header import DOUBLE_PIXELS, FLOAT_PIXELS, DicomHeader
from texture_core.inputs.images.guards import damaged

_FLOAT_BITS = {FLOAT_PIXELS: 32, DOUBLE_PIXELS: 64}


@dataclass(frozen=True, repr=False)
class Layout:
    shape: tuple[int, int]
    frames: int
    samples: int
    planar: bool
    photometric: str
    dtype: np.dtype[Any]
    bits_allocated: int
    bits_stored: int
    high_bit: int

    @classmethod
    def of(cls, header: DicomHeader) -> Layout:
        tags = header.tags
        allocated = _FLOAT_BITS.get(header.pixel_tag) or tags.integer("BitsAllocated")
        stored = min(tags.integer("BitsStored") or allocated, allocated)
        samples = tags.integer("SamplesPerPixel") or 1
        frames = tags.integer("NumberOfFrames") or 1
        if allocated not in (1, 8, 16, 32, 64) or samples not in (1, 3):
            raise ImageError(
                "this DICOM file's bit depth or number of samples is damaged or retired; "
                "export it again"
            )
        if frames < 1 or stored < 1 or (allocated == 1 and samples > 1):
            raise damaged("DICOM", "its description of the pixels is invalid")
        kind = "i" if tags.integer("PixelRepresentation") and samples == 1 < allocated else "u"
        return cls(
            shape=(tags.integer("Rows"), tags.integer("Columns")),
            frames=frames,
            samples=samples,
            planar=samples > 1 and tags.integer("PlanarConfiguration") == 1,
            photometric=tags.text("PhotometricInterpretation").upper(),
            dtype=np.dtype(
                f"{'f' if header.pixel_tag in _FLOAT_BITS else kind}{-(-allocated // 8)}"
            ),
            bits_allocated=allocated,
            bits_stored=stored,
            high_bit=min(tags.integer("HighBit", stored - 1), allocated - 1),
        )

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def is_ycbcr(self) -> bool:
        """YBR_ICT and YBR_RCT do not count: the JPEG 2000 decoder undoes them."""
        return self.samples == 3 and self.photometric.startswith(("YBR_FULL", "YBR_PARTIAL"))
