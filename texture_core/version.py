"""The release number, read by the build and recorded in stores."""

__version__ = "0.1.0"
