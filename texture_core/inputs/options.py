"""What users can choose about reading images and label tables."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, field_validator

from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.settings import Settings, as_list

READER_VERSION = 2
"""Raised whenever some file would give other pixels than before, so that it is read again."""

MAX_PIXELS = 200_000_000

Keyword = Annotated[str, AfterValidator(check_dicom_tag)]
Channel = Annotated[StrictInt, Field(ge=0)] | str
_OneMaskValue = StrictInt | Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
MaskValue = _OneMaskValue | Annotated[tuple[_OneMaskValue, ...], Field(min_length=1)]


def wanted_values(mask_value: MaskValue | None) -> tuple[int | str, ...]:
    """``mask_value`` as a list, however it was given."""
    if mask_value is None:
        return ()
    return mask_value if isinstance(mask_value, tuple) else (mask_value,)


class ReadOptions(Settings):
    channel: Channel | Annotated[tuple[Channel, ...], Field(min_length=1)] | None = None
    """An index from 0, a name, or a list of them whose features are joined in one row."""
    max_side: int | None = Field(default=None, ge=1)
    """Larger planes are reduced by area averaging until their longer side has this length."""
    max_pixels: int = Field(default=MAX_PIXELS, ge=1)
    """Larger planes are refused before they are decoded."""
    mask_value: MaskValue | None = None
    """The value that is inside a mask, a colour such as `"#ff0000"`, or a list of them."""
    objects: bool = False
    """Each label of the mask is an item; in a two-valued mask, each connected part."""
    tile: int | None = Field(default=None, ge=16, le=8192)
    """Each square tile with this side is an item."""
    level: int = Field(default=0, ge=0)
    """Which level of a pyramid to read. Level 0 is the full resolution."""
    tags: Annotated[tuple[Keyword, ...], BeforeValidator(as_list)] = ()
    """DICOM elements to keep as metadata."""


class LabelColumns(Settings):
    path_column: str | None = None
    """The column that names the images, where its header is not a usual one."""
    label_column: str | None = None
    """The column of classes."""
    group_column: str | None = None
    """The column of patients, specimens or dishes: a group is never split in an evaluation."""
    split_column: str | None = None
    """The column that says `train` or `test`."""
    separator: str | None = None
    """`""` makes a label such as `a|b` a class of its own, beside `a` and `b`."""
    encoding: str | None = None
    """A CSV's code page, such as `cp1250`, where it is neither Unicode nor Windows-1252."""

    @field_validator("separator")
    @classmethod
    def _keep_labels_whole(cls, separator: str | None) -> str | None:
        if separator:
            raise ValueError(
                "an image can have only one class, so labels cannot be split; "
                'give each image one label, or set "" to make each combination a class'
            )
        return separator

    @field_validator("encoding")
    @classmethod
    def _know_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; give one such as 'cp1250'") from None
        return encoding
