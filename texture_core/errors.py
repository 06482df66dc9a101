"""Failures that users can act on. Anything else that is raised is a bug, and keeps its traceback."""


class TextureError(Exception):
    """An expected failure. The message gives the cause and, where there is one, the remedy."""


class UsageError(TextureError, ValueError):
    """A wrong job file, argument or label table: running again cannot help."""


class ImageError(TextureError, ValueError):
    """One image cannot be read or measured. A job lists it and goes on."""


class DamagedStoreError(TextureError):
    """Something that a snapshot names is missing or fails its digest."""
