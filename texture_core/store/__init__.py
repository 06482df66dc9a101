"""The only writer of the Zarr store. docs/store.md describes the format."""
