"""Everything that is read from a user's files: images, masks and labels.

- ``sources`` lists the files of a folder, a bucket or a Zarr stack, and pairs each with its mask.
- ``images`` decodes one file into planes, objects, tiles or volumes.
- ``labels`` reads label tables, annotations and folder names, and matches them to the images.

``item`` defines what gets one row of features, and ``options`` holds the settings of all three.
``side_files`` and ``wells`` know how clutter and the wells of a plate are named.
"""
