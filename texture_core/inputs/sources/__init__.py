"""Where images come from: a folder, an S3 prefix or a Zarr stack.

``source`` defines the interface. ``opening`` makes a job's source, and ``given`` does the same for
a name that a user gives outside a job. There are two kinds of source.

``stack`` is a Zarr array of shape (N, H, W), with ``stack_array`` for its chunks and ``stack_run``
for reading them. ``folder`` is everything else, and is built from these layers:

- A ``tree`` gives sorted names, on a ``disk`` or in a ``bucket``. ``trees`` chooses which.
- A ``walk`` lists a range of names. Its variants group the files of an image's channels
  (``joining``, by a ``name_pattern``) or the slices of a DICOM ``series``.
- ``companions`` sets masks and thumbnails aside, by the conventions in ``naming``.
- ``pairing`` finds each image's mask, with ``volume_pairing`` and ``segmentations`` for volumes.

Three words recur. A *stamp* is a text that changes whenever a file does. A *signature* is the hash
of the stamps that a store keeps. An *attempt* is a random text for one try at a run: caches are
keyed by it, so that a later try never sees stale names.
"""
