"""The one EXIF value that changes pixels."""

from texture_core.errors import ImageError
from texture_core.inputs.images.guards import decoding, quietly


def orientation(block: bytes) -> int:
    """The orientation in an EXIF block. As in viewers, it is 1 if missing or unreadable."""
    if not block:
        return 1
    from PIL import ExifTags, Image

    try:
        with quietly(), decoding("EXIF"):  # Pillow warns about makers' quirks
            tags = Image.Exif()
            tags.load(block)
            return int(tags.get(ExifTags.Base.Orientation, 1))
    except ImageError:
        return 1
