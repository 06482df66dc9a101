"""Starting, joining and guarding Dask."""
