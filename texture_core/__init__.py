"""Classify and index collections of images by texture and shape.

``run`` brings a job's store up to date, and ``open_store`` reads its results. ``load_model``
classifies new images, and ``TextureFeatures`` gives their features to scikit-learn.

The examples in these docstrings share a folder. In it, ``job.toml`` classifies the pictures in
``images/rough`` and ``images/smooth``, and ``model.npz`` is its exported model. ``tiles.toml``
classifies their tiles, and ``new.png`` is one more rough picture.

>>> from texture_core import open_store, run
>>> summary = run("job.toml")
>>> open_store("job.toml").predictions().loc["rough/0.png", "prediction"]
'rough'
"""

import lazy_loader

# The names are in __init__.pyi and load on first use, so that commands start fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
