"""What a pretrained network sees."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from texture_core import kernels
from texture_core.errors import UsageError
from texture_core.features.family import Takes, TextureFamily
from texture_core.features.image import Image, bounding_box
from texture_core.features.networks import encoder, weights
from texture_core.kernels.arrays import Array, Floats, Mask

# This release vouches for one network, and so knows its key and its columns without fetching it.
USUAL = "facebook/dinov2-small"
_COMMIT = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
_DIGEST = "a4ced963592a7f08baef7f166f3da65b7ac44f6940057b2f904495e9565769a7"
_WIDTH = 384


class Network(TextureFamily):
    """The last layer of a frozen, pretrained vision network. It needs the extra `networks`.

    The network sees the whole image or the mask's bounding box as a square, in colour where there
    is some, and each channel in turn. The values have unit length. They are its class token, or
    where it has none, the mean of its last layer.
    """

    takes: ClassVar[Takes] = "colour"
    standardize: ClassVar[bool] = False
    ignores_strays: ClassVar[bool] = True

    model: str = Field(USUAL, min_length=1)
    """A name on the Hugging Face Hub, or a folder with config.json and model.safetensors."""
    revision: str | None = None
    """A branch, tag or commit on the Hub. Unset: the newest when the store is first built."""
    size: int | None = Field(None, ge=16, le=1024)
    """The side of the square that the network sees. Unset: the one that it was trained on."""
    digest: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """Of the network's files; others are refused. A store fills it in."""
    width: int | None = Field(None, ge=1, le=1 << 16)
    """Of the network's last layer. A store fills it in."""

    _read: weights.Reader | None = None

    def names(self) -> list[str]:
        return [f"unit{number}" for number in range(_pinned(self).width or 0)]

    def parts(self, channels: Sequence[str]) -> Sequence[str]:
        return channels

    @property
    def working_side(self) -> int:
        return self.size or encoder.USUAL_SIZE

    @property
    def key(self) -> str:
        """The digest counts, and where the files came from does not."""
        anywhere = _pinned(self).model_copy(update={"model": "", "revision": None})
        return super(Network, anywhere).key

    def compute(self, image: Image) -> Floats:
        network = self.load()
        side = self.size or network.size
        if image.colour is not None and len(image.channels) == 1:
            pictures = [_in_colour(image.colour, image.mask)]
        else:
            pictures = [[channel.filled()] for channel in image.channels]
        squares = ([kernels.resample.resize(p, (side, side)) for p in own] for own in pictures)
        values = np.vstack([network(np.broadcast_to(own, (3, side, side))) for own in squares])
        unit: Floats = values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-30)
        return unit.ravel()

    @property
    def is_pinned(self) -> bool:
        return bool(self.digest and self.width)

    @property
    def is_loaded(self) -> bool:
        return self.digest in encoder.LOADED

    def pinned(self, start: str = "") -> Self:
        """With the digest and the width of the files that ``model`` names now, seen from ``start``.

        Any network but the usual one is fetched and tried for that.
        """
        found = self
        if not self.is_pinned:
            folder, revision = weights.own_folder(self.model, start), self.revision
            if not folder and self.model == USUAL and revision in (None, _COMMIT):
                revision, digest, width = _COMMIT, self.digest or _DIGEST, _WIDTH
            else:
                place = folder or weights.from_hub(self.model, revision)
                revision = revision or (None if folder else place.name)
                digest = self.digest or weights.digest_of(weights.read_folder(place))
                read = partial(weights.read_folder, place)
                width = encoder.load(self.model, digest, read).width(self.size)
            found = self.model_copy(update={"revision": revision, "digest": digest, "width": width})
        return found.reading(partial(found.fetch, start))

    def reading(self, read: weights.Reader) -> Self:
        """The same family, which gets its files from ``read`` when it first needs them."""
        family = self.model_copy()
        family._read = read
        return family

    def files(self) -> weights.Weights:
        """Checked against the digest."""
        family = _pinned(self)
        return encoder.checked(self.model, str(family.digest), (family._read or family.fetch)())

    def load(self) -> encoder.Encoder:
        family = _pinned(self)
        return encoder.load(self.model, str(family.digest), family._read or family.fetch)

    def fetch(self, start: str = "", *, trust: bool = True) -> weights.Weights:
        """Any copy on this machine that has the digest, or else a download.

        Without ``trust``, nothing is downloaded but the usual network.
        """
        is_usual = self.digest == _DIGEST
        name, revision = (USUAL, _COMMIT) if is_usual else (self.model, self.revision)
        for folder in weights.copies(self.model, start, name, revision):
            if weights.digest_of(files := weights.read_folder(folder)) == self.digest:
                return files
        if not is_usual and (own := weights.own_folder(self.model, start)):
            return weights.read_folder(own)  # to be refused for its digest
        if not (trust or is_usual):
            raise UsageError(
                f"the model needs the network {self.model!r}, which is not on this machine. Put "
                "its folder beside the model, or allow its download from the Hugging Face Hub "
                "with --trust, `trust=True` in Python, or model.trust in a job."
            )
        return weights.read_folder(weights.from_hub(name, revision))


def _pinned(family: Network) -> Network:
    """Outside a job, a folder that is saved again gives its new weights."""
    if family.is_pinned:
        return family
    folder = weights.own_folder(family.model, "")
    paths = weights.files_in(folder.absolute()) if folder else []
    return _pinned_once(family, *((path, path.stat().st_mtime_ns) for path in paths))


@cache
def _pinned_once(family: Network, *stamps: object) -> Network:
    return family.pinned()


def _in_colour(colour: Array, mask: Mask | None) -> list[Floats]:
    """Black stays black and the brightest sample becomes white, so hues stay at any bit depth."""
    import cv2

    if mask is not None:
        box = bounding_box(mask)
        colour, mask = colour[:, *box], mask[box]
        colour = np.where(mask, colour, colour[:, mask].mean(axis=1, dtype=float)[:, None, None])
    low, high = min(float(colour.min()), 0), float(colour.max())
    planes = [((plane - low) / (high - low or 1)).astype(np.float32) for plane in colour]
    # A median keeps a hot pixel from setting the scale, unless there is nothing else.
    white = max(cv2.medianBlur(plane, 3).max() for plane in planes) or 1
    return [np.minimum(plane / white, 1) for plane in planes]
