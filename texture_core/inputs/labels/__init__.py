"""Give each item its label, group and split.

``opening.open_labels`` reads the file that a job names and returns a ``LabelFile``, which is a
``table``, one of the ``arrays``, or ``annotations`` drawn in ``geojson``. Without a file,
``folders`` takes the labels from folder names. Each ends in ``result.Labels``, for which
``targets`` decides whether a column holds classes, ``numbers`` or findings.

A table goes through these steps:

- ``reading`` parses the file. ``header`` finds its columns, and ``grids`` handles plate layouts.
- ``selector`` lets the workers pick out the ``items`` that the rows may be about.
- ``paths`` joins rows to those items by name, with ``matching``, and ``keys`` joins by metadata.
- Both give ``links``, through which ``table`` hands each item its cells.

``edits`` is the separate file in which the labelling page keeps its changes.
"""
