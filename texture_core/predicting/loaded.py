"""`load_model`, and the predictions of what it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple
from warnings import warn

import numpy as np
import psutil
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from texture_core import locations
from texture_core.errors import ImageError, UsageError
from texture_core.features.family import spacing_for
from texture_core.inputs.images.reading import Plane
from texture_core.inputs.item import Part
from texture_core.inputs.options import ReadOptions
from texture_core.job.model_file import read_model_file
from texture_core.job.portable import PortableModel
from texture_core.learning.arrays import Floats
from texture_core.learning.model import Predictions, needs_review
from texture_core.predicting.given import Failure, Given, failure, find, is_path, paired
from texture_core.settings import unknown

if TYPE_CHECKING:
    import pandas as pd

    from texture_core.predicting.evidence import Evidence

Tell = Callable[[str], object]
OnError = Callable[[str, str], object]

_BATCH = 64
_MOST_THREADS = 16
"""More gain nothing, since the Python between the kernels holds the GIL."""
_BYTES_A_VOLUME = 1_500_000_000
_UNMASKED = (
    "The model was trained with masks and gets none here, so it sees more of each image than it "
    "learnt from. Give them with --masks, or `masks=` in Python."
)
_NO_OBJECTS = (
    "The model classifies the objects of a mask. Give the masks with --masks, or take each whole "
    "image as one object with --no-objects (`masks=` and `objects=False` in Python)."
)


def load_model(model: str | os.PathLike[str], *, trust: bool = False) -> LoadedModel:
    """Load a trained model, to classify files and arrays with it.

    Parameters
    ----------
    model
        An exported model file, a job file or a store.
    trust
        Let a model file import the ``module:Class`` families that it names, which runs their code,
        and download a pretrained network other than the usual one.

    Examples
    --------
    >>> load_model("model.npz").predict("new.png")["prediction"].to_dict()
    {'new.png': 'rough'}
    """
    location = os.fspath(model)
    is_store = os.path.isdir(location) or locations.is_s3(location)
    if location.lower().endswith((".toml", ".zarr")) or (is_store and location[-4:] != ".npz"):
        from texture_core.job.loading import store_location

        return LoadedModel(replace(PortableModel.of_store(store_location(location)), trust=trust))
    return LoadedModel(read_model_file(location, trust=trust))


class Row(NamedTuple):
    """What was predicted for one item."""

    naming: dict[str, Any]
    """The id, the metadata, and any object's or tile's place."""
    results: dict[str, Any]
    probabilities: dict[str, Floats]
    """By target."""


class LoadedModel:
    """A model from ``load_model``. It reads images as its job did, and needs no cluster."""

    def __init__(self, portable: PortableModel) -> None:
        self.portable = portable
        self.families = [feature.family for feature in portable.features()]
        self.targets = list(portable.models)
        """Their names. The name of an only target is blank."""
        self._models = {target: portable.fitted(target) for target in self.targets}
        self._usual_options = ReadOptions.checked(**portable.description.images)
        self._width = self._models[self.targets[0]].reduction.maps[-1].columns.stop

    def __repr__(self) -> str:
        return f"<texture-core model from {self.portable.location}>"

    def predict(
        self,
        images: Any,
        masks: Any = None,
        *,
        on_error: OnError | None = None,
        workers: int = 1,
        **settings: Any,
    ) -> pd.DataFrame:
        """Classify images, and return a table by id with the columns of ``texture-core predict``.

        Parameters
        ----------
        images
            A file, a folder, an array, or a list of them. An array is gray (H, W), colour
            (H, W, 3), or the model's channels as (C, H, W), and its id is its place in the list.
            For a model of volumes it has (Z, H, W) in place of (H, W).
        masks
            A folder of masks, one mask for all images, or a list with a file or array for each.
        on_error
            A function that takes the id of a bad image and the cause. Without it, a bad image
            raises ``ImageError``.
        workers
            How many files to work on at once, in threads.
        **settings
            Any of the job's ``[images]`` settings for reading, such as ``channel`` or ``tile``.
            ``spacing`` gives the millimetres between an array's pixels along each axis.

        Examples
        --------
        >>> noise = np.random.default_rng(0).normal(size=(32, 32))
        >>> load_model("model.npz").predict([noise, "images/smooth/0.png"])["prediction"].tolist()
        ['rough', 'smooth']
        """
        return _frame(self.columns(_sound(self.rows(images, masks, settings, workers), on_error)))

    def predict_proba(
        self,
        images: Any,
        masks: Any = None,
        *,
        target: str | None = None,
        on_error: OnError | None = None,
        workers: int = 1,
        **settings: Any,
    ) -> pd.DataFrame:
        """Each image's probability for each class of ``target``, or of the first target.

        The other parameters are those of ``predict``.

        >>> load_model("model.npz").predict_proba("new.png").idxmax(axis="columns").to_dict()
        {'new.png': 'rough'}
        """
        import pandas as pd

        target = self.chosen(target)
        if not (classes := self._models[target].classes.tolist()):
            raise UsageError("a continuous target has no classes; `predict` gives its interval")
        rows = _sound(self.rows(images, masks, settings, workers), on_error)
        values = np.reshape([row.probabilities[target] for row in rows], (-1, len(classes)))
        return pd.DataFrame(
            values, pd.Index([row.naming["id"] for row in rows], name="id"), classes
        )

    def explain(
        self,
        image: Any,
        mask: Any = None,
        *,
        label: str | None = None,
        target: str | None = None,
        workers: int = 1,
        **settings: Any,
    ) -> Evidence:
        """Find where in one image the model sees the evidence for a class.

        Parameters
        ----------
        image, mask, **settings
            As for ``predict``. If the model came from a store, the image may be an id in it.
        label
            The class to explain. By default it is the predicted one.
        target
            Which of several targets to explain. By default it is the first.
        workers
            The number of threads.

        Returns
        -------
        Its ``heat`` is positive where the image speaks for the class. ``peak`` is the x and y of
        the strongest place, and ``speaks`` says whether that is ``"for"`` or ``"against"``.

        Examples
        --------
        >>> evidence = load_model("model.npz").explain("new.png")
        >>> evidence.label, evidence.heat.shape
        ('rough', (32, 32))
        """
        name, plane = self.read_one(image, mask, settings)
        return self.evidence(name, plane, label, target, workers)

    def evidence(
        self, name: str, plane: Plane, label: str | None, target: str | None, workers: int | None
    ) -> Evidence:
        """As ``explain``, for a plane that has been read."""
        from texture_core.predicting.evidence import find_evidence

        target, features = self.chosen(target), self._measure(plane)
        model, found = self._models[target], self._predict(target, features[None], _area(plane))
        workers = workers or _cores()
        return find_evidence(name, plane, features, found, self.families, model, label, workers)

    def chosen(self, target: str | None) -> str:
        """The target of this name, or else the first. The only one goes by any name."""
        if target is None or self.targets == [""]:
            return self.targets[0]
        if target not in self.targets:
            raise UsageError(unknown("target", target, self.targets))
        return target

    def read_one(
        self, image: Any, mask: Any, settings: dict[str, Any], tell: Tell = warn
    ) -> tuple[str, Plane]:
        """Read one item, given as an id in the model's store, as a file or as an array."""
        if self.portable.store and isinstance(image, str):
            from texture_core.archive.archive import Archive

            if (archive := Archive(self.portable.location)).has(image):
                return image, archive.plane(image, mask)
        given = self._given([image], [mask], settings, tell)
        planes = chain.from_iterable(g.planes() if isinstance(g, Given) else [g] for g in given)
        found = list(islice(planes, 2))
        if len(found) != 1:
            hint = f"several images; name one, such as {found[0][0]}" if found else "no image"
            raise UsageError(f"that is {hint}")
        if isinstance(found[0], Failure):
            raise ImageError(": ".join(found[0]))
        return found[0]

    def rows(
        self,
        images: Any,
        masks: Any,
        settings: dict[str, Any],
        workers: int | None,
        tell: Tell = warn,
    ) -> Iterator[Row | Failure]:
        """Predict the images in order. Each of the ``workers``, or of the cores, takes a file."""
        options = self._options(settings)
        given, rows_of = self._given(images, masks, settings, tell), partial(self._rows_of, options)
        workers = workers or (_cores() if len(given) > 1 else 1)
        if options.volumes:
            workers = min(workers, psutil.virtual_memory().available // _BYTES_A_VOLUME)
        if min(workers, len(given)) < 2:
            yield from chain.from_iterable(map(rows_of, given))
            return
        with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
            yield from chain.from_iterable(threads.map(rows_of, given))

    def columns(self, rows: list[Row]) -> dict[str, list[Any]]:
        """Turn rows into columns. Without any rows, the columns still have their names."""
        naming = dict.fromkeys(chain(["id"], *(row.naming for row in rows)))
        results = rows[0].results if rows else self._predicted(np.empty((0, self._width)), [])[0]
        return {name: [row.naming.get(name) for row in rows] for name in naming} | {
            name: [row.results[name] for row in rows] for name in results
        }

    def _options(self, settings: dict[str, Any]) -> ReadOptions:
        usual = self.portable.description.images
        if not (settings := {key: own for key, own in settings.items() if key != "spacing"}):
            return self._usual_options
        options = ReadOptions.checked(**usual | settings)
        self.portable.refuse_other_axes(options.volumes, "`volumes`")
        return options

    def _given(
        self, images: Any, masks: Any, settings: dict[str, Any], tell: Tell
    ) -> list[Given | Failure]:
        options, spacing = self._options(settings), settings.get("spacing")
        pairs = [
            (image, self._own_masks(image) if mask is None else mask)
            for image, mask in paired(images, masks, options)
        ]
        if any(mask is None and not np.ma.is_masked(image) for image, mask in pairs):
            if options.objects:
                raise UsageError(_NO_OBJECTS)
            if self.portable.description.masked:
                tell(_UNMASKED)
        if all(is_path(image) for image, _ in pairs):
            return list(find(pairs, options))
        return list(find(pairs, options, spacing_for(self.families, spacing, options.volumes)))

    def _own_masks(self, image: Any) -> str | None:
        """A store knows the masks of the images in its own source."""
        if (snapshot := self.portable.snapshot) is None or not is_path(image):
            return None
        path = image if locations.is_s3(os.fspath(image)) else os.path.abspath(image)
        return snapshot.masks if PurePath(path).is_relative_to(snapshot.source) else None

    def _rows_of(self, options: ReadOptions, given: Given | Failure) -> list[Row | Failure]:
        if isinstance(given, Failure):
            return [given]
        rows: list[Row | Failure] = []
        measured = self._measured(given, options, rows.append)
        while batch := list(islice(measured, _BATCH)):
            namings, features, areas = zip(*batch, strict=True)
            columns, probabilities = self._predicted(np.stack(features), areas)
            for k, naming in enumerate(namings):
                results = {name: values[k] for name, values in columns.items()}
                rows.append(Row(naming, results, {t: p[k] for t, p in probabilities.items()}))
        return rows

    def _measured(
        self, given: Given, options: ReadOptions, fail: Callable[[Failure], None]
    ) -> Iterator[tuple[dict[str, Any], Floats, int]]:
        pattern = options.name_pattern
        of_name = pattern.metadata(given.prefix + given.name) if pattern else {}
        for found in given.planes():
            if isinstance(found, Failure):
                fail(found)
                continue
            name, plane = found
            metadata = {key: text or None for key, text in {**of_name, **plane.metadata}.items()}
            naming = {"id": name, **metadata, **_place(plane.part, options)}
            try:
                yield naming, self._measure(plane), _area(plane)
            except (ImageError, MemoryError) as error:
                fail(failure(name, error))

    def _measure(self, plane: Plane) -> Floats:
        if plane.is_volume and plane.pixels.shape[-3] == 1 and self.portable.needs_slices:
            raise ImageError("it is a single plane, and the model was trained on volumes")
        row = plane.measure(self.families)
        if len(row) != self._width:
            raise UsageError("the model was trained on another number of channels")
        return row

    def _predicted(
        self, features: Floats, areas: ArrayLike
    ) -> tuple[dict[str, list[Any]], dict[str, Floats]]:
        """With several targets, each one's columns start with its name."""
        columns, probabilities, below = {}, {}, self.portable.description.review_below
        for target in self.targets:
            found = self._predict(target, features, areas)
            own = found.columns()
            own["pose"] = np.array([pose or None for pose in found.pose.tolist()], object)
            marks = {name: own.pop(name) for name in ("unfamiliar", "unfamiliarity", "pose")}
            own["model"] = np.full(len(features), self.portable.models[target].key)
            own["review"] = needs_review(found.confidence, found.unfamiliar, below)
            for name, values in (own | marks).items():
                columns[f"{target}_{name}" if target else name] = values.tolist()
            probabilities[target] = found.probabilities
        return columns, probabilities

    def _predict(self, target: str, features: Floats, areas: ArrayLike) -> Predictions:
        found = self._models[target].predict(features)
        return found.minding_sizes(areas, self.portable.models[target].largest)


def _cores() -> int:
    """Dask's count respects CPU affinity and a container's limits."""
    from dask.system import CPU_COUNT

    return min(int(CPU_COUNT), _MOST_THREADS)


def _frame(columns: dict[str, list[Any]]) -> pd.DataFrame:
    """Left to infer the types and to copy, pandas would take as long as the model does."""
    import pandas as pd

    text = pd.StringDtype(na_value=np.nan)
    arrays: dict[str, Any] = {
        name: np.array(own) if own and isinstance(own[0], int | float) else pd.array(own, text)
        for name, own in columns.items()
    }
    return pd.DataFrame(arrays, pd.Index(arrays.pop("id"), name="id", copy=False), copy=False)


def _area(plane: Plane) -> int:
    """A tile is as large as it was asked to be, so its size tells nothing."""
    is_tile = plane.part.right and not plane.part.object
    return 0 if is_tile else plane.source_shape[0] * plane.source_shape[1]


def _place(part: Part, options: ReadOptions) -> dict[str, float]:
    if options.tile:
        return {"x": int(part.x), "y": int(part.y)}
    fields = ["object", "x", "y", *"z" * options.volumes] if options.objects else []
    return {field: getattr(part, field) for field in fields}


def _sound(results: Iterable[Row | Failure], on_error: OnError | None) -> list[Row]:
    rows = []
    for result in results:
        if isinstance(result, Row):
            rows.append(result)
        elif on_error:
            on_error(*result)
        else:
            raise ImageError(": ".join(result))
    return rows
