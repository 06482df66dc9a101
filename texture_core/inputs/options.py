"""What users can choose about reading images and label tables."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from texture_core.errors import UsageError
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.sources.name_pattern import NamePattern, parse_pattern
from texture_core.settings import Settings, as_list, explain, unknown

READER_VERSION = 2
"""Raised whenever some file would give other pixels than before, so that it is read again."""

MAX_PIXELS = 200_000_000

Keyword = Annotated[str, AfterValidator(check_dicom_tag)]
Channel = Annotated[StrictInt, Field(ge=0)] | str
_OneMaskValue = StrictInt | Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")]
MaskValue = _OneMaskValue | Annotated[tuple[_OneMaskValue, ...], Field(min_length=1)]
_TAKES = {
    "channel": "an index from 0, a name, or a list of them",
    "mask_value": 'the number of a label or segment, a colour such as "#ff0000", or a list of them',
}


def wanted_values(setting: int | str | tuple[int | str, ...] | None) -> tuple[int | str, ...]:
    """``mask_value`` or ``channel`` as a tuple, whether it has no value, one or several."""
    if setting is None:
        return ()
    return setting if isinstance(setting, tuple) else (setting,)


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
    volumes: bool = False
    """A z-stack, a NIfTI or NRRD file, or a DICOM series is one 3-D image."""
    tags: Annotated[tuple[Keyword, ...], BeforeValidator(as_list)] = ()
    """DICOM elements to keep as metadata."""
    pattern: Annotated[str, AfterValidator(lambda text: parse_pattern(text).text)] | None = None
    """The parts of a file's name, which become metadata. `{channel}` joins files as one image."""

    @field_validator("channel", "mask_value", mode="wrap")
    @classmethod
    def _say_what_it_takes(
        cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise ValueError(f"it takes {_TAKES[info.field_name or '']}, not {value!r}") from None

    @classmethod
    def checked(cls, **options: Any) -> Self:
        """Validate the arguments of a Python call, and raise ``UsageError`` if they are wrong."""
        try:
            return cls(**options)
        except ValidationError as error:
            raise UsageError(explain(error)) from None

    @property
    def name_pattern(self) -> NamePattern | None:
        return parse_pattern(self.pattern) if self.pattern else None

    @property
    def parts(self) -> str:
        """What planes are cut into: "objects", "tiles", or "" if they stay whole."""
        return "objects" if self.objects else "tiles" if self.tile else ""

    @property
    def kind(self) -> str:
        return self.parts.removesuffix("s") or "image"

    @model_validator(mode="after")
    def _cuts_in_one_way(self) -> Self:
        if self.objects and self.tile:
            raise ValueError("an item is an object or a tile; remove `objects` or `tile`")
        if self.volumes and self.tile:
            raise ValueError("a volume is not cut into tiles; remove `volumes` or `tile`")
        if self.objects and self.max_side:
            raise ValueError(
                "`max_side` would give each object another scale; remove it, or choose a `level`"
            )
        return self


def _as_texts(labels: object) -> object:
    """Turn numbers into text, so that numbered classes need no quotes in a job file."""
    listed = labels if isinstance(labels, list | tuple) else [labels]
    return [str(label) if type(label) is int else label for label in listed]


def _as_pairs(match: object) -> object:
    """Expand a bare name, which stands for both the metadata and the table's column."""
    names = as_list(match)
    return {str(name): name for name in names} if isinstance(names, list | tuple) else names


Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(as_list)]


class LabelColumns(Settings):
    path_column: str | None = None
    """The column that names the images, where its header is not a usual one."""
    label_column: Names = ()
    """The columns to learn. Each is a target."""
    group_column: str | None = None
    """The column of patients, specimens or dishes: a group is never split in an evaluation."""
    split_column: str | None = None
    """The column that says `train` or `test`."""
    object_column: str | None = None
    """The column of objects' numbers in the mask."""
    match: Annotated[dict[str, str], BeforeValidator(_as_pairs)] = Field(default_factory=dict)
    """The metadata to join rows on, each with the header of its column."""
    continuous: StrictBool | Names | None = None
    """The targets that are numbers. With a single target, true or false will do."""
    classes: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = ()
    """The only labels to train on. Images with another are left unlabelled."""
    separator: str | None = None
    """The text between the findings in a cell. With `""`, a label such as `a|b` is one class."""
    encoding: str | None = None
    """A CSV's code page, such as `cp1250`, where it is neither Unicode nor Windows-1252."""

    @model_validator(mode="after")
    def _names_its_targets(self) -> Self:
        targets = self.label_column
        if self.match and self.path_column:
            raise ValueError("give either `match` or `path_column`")
        if len(set(targets)) < len(targets):
            raise ValueError("`label_column` names a column twice")
        if self.continuous is True and len(targets) > 1:
            raise ValueError("with several targets, `continuous` lists those that are numbers")
        for name in self.continuous if isinstance(self.continuous, tuple) and targets else ():
            if name not in targets:
                raise ValueError(f"`continuous` has the {unknown('target', name, targets)}")
        return self

    @field_validator("encoding")
    @classmethod
    def _know_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; give one such as 'cp1250'") from None
        return encoding
