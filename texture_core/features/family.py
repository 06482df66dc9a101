"""The base of every feature family, built in or a user's own."""

from __future__ import annotations

import hashlib
import inspect
import json
import re
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, ValidationError, model_serializer

from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.features.grid import Grid
from texture_core.features.image import IMAGE_VERSION, STRAYS_VERSION, Image, as_pixels
from texture_core.features.scene import SURROUNDINGS_VERSION, Scene, finite
from texture_core.kernels.arrays import Array, Floats
from texture_core.settings import Settings, explain

Takes = Literal["plane", "channels", "colour", "volume"]


class Family(Settings):
    """One way of measuring an image, which gives a fixed number of named values.

    Call a family on an array to measure it. To write your own, declare its parameters as fields
    of a subclass, and implement ``names`` and ``compute``. The parameters cannot change later.

    >>> class Bright(Family):
    ...     above: float = 0.5
    ...
    ...     def names(self):
    ...         return ["share"]
    ...
    ...     def compute(self, image):
    ...         return [np.mean(image.unit > self.above)]
    >>> bright = Bright(above=0.9)
    >>> bright.columns, bright([[0, 10], [20, 100]]).tolist()
    (('bright_share',), [0.25])
    """

    kind: ClassVar[str]
    """Prefix of the columns and the key. The class's name in lower case, unless declared."""
    version: ClassVar[int] = 1
    """Raise it when the same parameters start to give other values."""
    takes: ClassVar[Takes] = "plane"
    """``compute`` is called for each channel in turn (``plane`` and ``volume``), or else once,
    to read ``image.channels`` or ``image.colour``. ``volume`` gets a whole volume, or a plane,
    with ``image.grid``. The others get a few of a volume's slices, whose values are averaged."""
    standardize: ClassVar[bool] = True
    """False: the model centres the columns but does not standardise them."""
    needs_evidence: ClassVar[bool] = False
    """True: a block gets no weight unless it tells something of the labels on its own."""
    ignores_strays: ClassVar[bool] = False
    """True: ``compute`` receives the image with its hot and dead pixels mended."""
    ignores_frame: ClassVar[bool] = False
    """True: only the valid pixels count, not where they lie, so the rest may be cut away first."""
    signature_axes: ClassVar[int] = 0
    """Search axes of its own, up to 96, for a family that tells copies from look-alikes well."""

    def __init__(self, /, **parameters: Any) -> None:
        try:
            super().__init__(**parameters)
        except ValidationError as error:
            raise UsageError(f"{self.kind}: {explain(error)}") from None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" not in vars(cls):
            cls.kind = cls.__name__.lower().strip("_")
        if not re.fullmatch(r"\w[\w-]*", cls.kind):
            raise UsageError(f"{cls.__name__}.kind may hold only letters, digits, _ and -")

    def names(self) -> Iterable[str]:
        """A name for each value, without the kind."""
        raise UsageError(f"{type(self).__name__} must define names(), one for each of its values")

    @abstractmethod
    def compute(self, image: Image) -> ArrayLike:
        """One finite value for each name."""

    def parts(self, channels: Sequence[str]) -> Sequence[str]:
        """For an image with these channels, what each repetition of the columns describes.

        One gray plane has the single channel ``""``, which also stands for the whole image.
        """
        return channels if self.takes in ("plane", "volume") else [""]

    def turned(self, values: Array) -> Array | None:
        """One plane's values after a quarter turn anticlockwise, from its ``values`` before.

        Declare it, and ``inverted``, where that only reorders values and changes their signs.
        A model then recognises images in any pose. By default the values are left as they are.
        None says that a turn cannot be undone, so that a model does not try.
        """
        return values

    def inverted(self, values: Array) -> Array:
        """As ``turned``, for the negative of the image."""
        return values

    def depends_on(self) -> dict[str, Any]:
        """Versions of the shared intermediates and fixed data that the values depend on."""
        return {}

    @property
    def columns(self) -> tuple[str, ...]:
        return _columns(self)

    @property
    def blocks(self) -> tuple[int, ...]:
        """Widths of the runs of columns that the model scales and weighs separately."""
        return (len(self.columns),)

    @property
    def block_weights(self) -> tuple[float, ...]:
        """Each block's weight, before the feature's own ``weight`` and before any is learned."""
        return (1.0,) * len(self.blocks)

    @property
    def working_side(self) -> int | None:
        """The longest side at which it looks at an image. None: native resolution."""
        size = getattr(self, "size", None)
        return size if isinstance(size, int) else None

    @property
    def sees_context(self) -> bool:
        return False

    @property
    def key(self) -> str:
        """Names the stored values. It changes whenever they could."""
        identity = {
            "parameters": self.model_dump(mode="json"),
            "version": self.version,
            "image": IMAGE_VERSION,
            "depends_on": self.depends_on(),
            "source": _foreign_source(type(self)),
        }
        if self.ignores_strays:
            identity["strays"] = STRAYS_VERSION
        if self.sees_context:
            identity["surroundings"] = SURROUNDINGS_VERSION
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode())
        return f"{self.kind}-{digest.hexdigest()[:12]}"

    def __call__(
        self, image: ArrayLike, mask: ArrayLike | None = None, *, spacing: ArrayLike | None = None
    ) -> Floats:
        """Measure one gray plane or volume, and return its values in the order of ``columns``.

        Parameters
        ----------
        image
            An array (H, W), or (Z, H, W) for a volume.
        mask
            An array of the same shape, which is not zero at the pixels to measure.
        spacing
            The millimetres between pixels along each axis. Three numbers make the array a volume.

        Examples
        --------
        >>> from texture_core.features import Hu
        >>> Hu()(np.ones((20, 8, 8)), spacing=(3, 1, 1)).shape
        (7,)
        """
        if spacing is None:
            is_volume = self.takes == "volume" and np.ndim(image) == 3
            grid = Grid((1.0,) * (3 if is_volume else 2))
        elif len((grid := Grid.checked(spacing)).spacing) > np.ndim(image):
            raise ImageError(f"an array of shape {np.shape(image)} cannot have spacing {spacing}")
        if np.ndim(image) != len(grid.spacing) and self.takes != "channels":
            raise ImageError(
                f"expected a 2-D grayscale image, not an array of shape {np.shape(image)}; "
                "a volume needs spacing=(z, y, x), and TextureFeatures takes colour and channels"
            )
        return extract([self], image, mask, grid=grid)[0]

    def __hash__(self) -> int:
        try:
            return hash(tuple(vars(self).values()))
        except TypeError:  # a user's family may have lists as parameters
            return hash(self.model_dump_json())


class ResampledFamily(Family):
    """A family that works at native resolution unless it is given a size."""

    size: int | None = Field(None, ge=8, le=8192)
    """Resample so that the longer side has this length. Unset: native resolution."""


class TextureFamily(Family):
    """A family that sees an object together with what lies around it."""

    context: bool = False
    """Measure the surroundings of the mask's bounding box, unmasked. `images.objects` sets it."""

    @property
    def sees_context(self) -> bool:
        return self.context

    @model_serializer(mode="wrap")
    def _omit_unused_context(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """Keys and stored tables that are older than this parameter stay as they are."""
        return {key: value for key, value in serialize(self).items() if key != "context" or value}


def for_objects(family: Family) -> Family:
    """The family as it measures objects: a texture family gets context, unless that was chosen."""
    if isinstance(family, TextureFamily) and "context" not in family.model_fields_set:
        return family.model_copy(update={"context": True})
    return family


def spacing_for(
    families: Iterable[Family], spacing: ArrayLike | None, volumes: bool
) -> tuple[float, ...]:
    """The spacing of an array that is to be compared with a job's planes or ``volumes``."""
    if spacing is None:
        if volumes and (kinds := [family.kind for family in families if family.takes == "volume"]):
            raise UsageError(
                f"`{kinds[0]}` measures in millimetres, so an array needs spacing=(z, y, x)"
            )
        return ()
    if (grid := Grid.checked(spacing)).is_volume != volumes:
        theirs, axes = ("volumes", "z, y, x") if volumes else ("planes, not volumes", "y, x")
        raise UsageError(f"the job's images were {theirs}, so give an array with spacing=({axes})")
    return grid.spacing


def extract(
    families: Iterable[Family],
    pixels: ArrayLike,
    mask: ArrayLike | None = None,
    colour: ArrayLike | None = None,
    grid: Grid | None = None,
) -> list[Floats]:
    """Measure one image with several families, and return an array of values for each.

    Every interface comes through here, so all give the same values. ``Columns`` names them.

    Parameters
    ----------
    families
        The families to measure with. They share the work that they have in common.
    pixels
        A gray plane (H, W), or channels (C, H, W).
    mask
        An array (H, W) that is not zero at the pixels to measure.
    colour
        The red, green and blue (3, H, W) of a coloured picture, whose ``pixels`` are its luminance.
    grid
        The spacing of the pixels. If it has three axes, all the arrays end in (Z, H, W).

    Examples
    --------
    >>> from texture_core.features import Hu, Region
    >>> [len(values) for values in extract([Hu(), Region()], np.ones((2, 8, 8)))]
    [14, 14]
    """
    scene = Scene(pixels, mask, colour, grid)
    return [_values(family, scene) for family in families]


def _values(family: Family, scene: Scene) -> Floats:
    if scene.is_volume and family.takes != "volume":
        shares = [weight * _values(family, one).astype(float) for one, weight in scene.slices()]
        return np.asarray(np.sum(shares, axis=0), np.float32)
    planes, colour, _ = view = scene.view(
        "surroundings" if family.sees_context else "close-up" if family.ignores_frame else "whole"
    )
    if family.ignores_strays:
        planes = [plane.without_strays() for plane in planes]
    width = len(family.columns)
    if family.takes == "volume":
        planes = [plane.on(scene.grid(view)) for plane in planes]
    elif family.takes != "plane":
        whole = Image(planes[0].pixels, planes[0].mask)
        whole.channels = planes
        if family.takes == "colour" and colour is not None:
            whole.colour = as_pixels(finite(colour))
        parts = family.parts([str(number) for number in range(len(planes))])
        return _checked_values(family, whole, width * len(parts))
    if len(planes) == 1:
        return _checked_values(family, planes[0], width)
    return np.concatenate([_checked_values(family, plane, width) for plane in planes])


def _checked_values(family: Family, image: Image, width: int) -> Floats:
    values = np.array(family.compute(image), dtype=np.float32)
    if values.shape != (width,):
        problem = f"an array of shape {values.shape} for its {width} columns"
    elif np.count_nonzero(np.isfinite(values)) < width:
        problem = "NaN or an infinity"
    else:
        return values
    raise TextureError(f"{type(family).__name__}.compute returned {problem}; fix that family")


@lru_cache(maxsize=256)
def _columns(family: Family) -> tuple[str, ...]:
    columns = tuple(f"{family.kind}_{name}" for name in family.names())
    if not columns or len(set(columns)) < len(columns):
        raise UsageError(f"{type(family).__name__}.names() must give distinct names, at least one")
    return columns


@cache
def _foreign_source(family: type[Family]) -> list[str]:
    """The name and modules of a user's class, so that editing a helper beside it counts too."""
    sources = []
    for base in family.__mro__:
        if issubclass(base, Family) and not base.__module__.startswith("texture_core."):
            try:
                sources += [base.__qualname__, inspect.getsource(sys.modules[base.__module__])]
            except (KeyError, OSError, TypeError):
                raise UsageError(
                    f"the source of {base.__name__} cannot be read; define it in a .py file"
                ) from None
    return sources
