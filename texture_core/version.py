"""The release number, read by the build and recorded in stores."""

__version__ = "0.2.0.dev0"
