"""Where tasks run: in this process, or on a Dask cluster that is started or joined here.

On a cluster, every task runs in a *sandbox*, which is a child process of the Dask worker
(`isolation.py` and `child.py`). The *driver* is the process that plans a run and submits its tasks.
"""
