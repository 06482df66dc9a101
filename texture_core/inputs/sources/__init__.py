"""Where images come from: a folder, an S3 prefix or a Zarr stack."""
