"""The one EXIF value that changes pixels."""

import struct

_ORIENTATION = 0x0112
_SHORT = 3


def orientation(exif: bytes) -> int:
    """1, as for viewers, when the block is unreadable or does not say.

    Pillow's parser costs as much as decoding a small picture, and warns about makers' quirks.
    """
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(f"{order}I", exif, 4)
        (entries,) = struct.unpack_from(f"{order}H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * entries, 12):
            tag, kind = struct.unpack_from(f"{order}HH", exif, entry)
            if tag == _ORIENTATION:
                code = "H" if kind == _SHORT else "I"
                return int(struct.unpack_from(order + code, exif, entry + 8)[0])
    except struct.error:
        pass
    return 1
