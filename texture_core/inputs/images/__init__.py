"""From an image file to planes of gray values.

``reading.open_image`` is the way in, and gives a ``plane.Plane`` for each item:

- A reader in ``formats`` describes the file as ``frames.Series`` without decoding it. ``in_memory``
  does the same for an array, and ``joined`` for one file a channel.
- ``contents`` numbers the planes or volumes, at one of the ``levels`` of a pyramid.
- ``cutting`` decodes a plane, picks its ``channels``, turns ``colour`` into gray, and cuts out
  ``objects`` or ``tiles``. ``volumes`` does that in three dimensions, on the ``stacks`` of frames.
- ``mask_file`` finds the plane's mask, by its ``placement`` if it is a DICOM segmentation, and
  ``mask_values`` decides which of its pixels are inside.
- ``normalise`` makes the pixels finite and square, and reduces them to ``max_side``.

``guards`` has the checks and the errors that all of these share.
"""
