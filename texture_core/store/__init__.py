"""The only writer of the Zarr store, whose format docs/store.md describes.

A store's state is its newest *snapshot* (`snapshots`, `manifest`). A snapshot names *pieces*, which
are written once and never change (`pieces`). Pixels and features lie in pieces called *segments*
(`segments`), and Parquet `tables` give each image's *place* in them (`places`). All bytes pass
through `backend`, which is a disk or S3.
"""
