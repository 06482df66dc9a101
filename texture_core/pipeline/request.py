"""Work out what a job asks of the newest snapshot, before anything is listed or read."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from texture_core.errors import TextureError, UsageError
from texture_core.features import Feature
from texture_core.inputs.labels.edits import Edits, read_edits
from texture_core.inputs.labels.items import SourceInfo
from texture_core.inputs.labels.label_file import LabelFile
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.options import READER_VERSION
from texture_core.inputs.sources.channel_choice import by_name, find_channels
from texture_core.inputs.sources.opening import open_source
from texture_core.inputs.sources.source import Source
from texture_core.job import networks
from texture_core.job.method import Method, resolve_method
from texture_core.job.schema import Job
from texture_core.pipeline.stages.reconcile import lost_mounts
from texture_core.pipeline.summary import RunOptions, Stage
from texture_core.pipeline.worker.measuring import Extraction
from texture_core.pipeline.worker.patients import patient_key
from texture_core.pipeline.worker.preflight import Preflight
from texture_core.pipeline.worker.reconciling import Rules
from texture_core.store import snapshots
from texture_core.store.backend import Files
from texture_core.store.manifest import Snapshot
from texture_core.store.pieces import TABLES, key_of, write_blob
from texture_core.store.places import feature_column
from texture_core.store.tables.contents import Contents
from texture_core.version import __version__


@dataclass(frozen=True)
class Request:
    """The inputs of the stages. Nothing changes it."""

    latest: Snapshot
    base: Snapshot
    """The newest snapshot, in this release's format."""
    draft: Snapshot
    """The base, with the job's settings applied."""
    method: Method
    source: Source
    label_file: LabelFile | None
    rules: Rules
    extraction: Extraction
    job_key: str
    edits: Edits | None
    """The labelling page's file, as it was when the attempt began."""

    @property
    def changes_method(self) -> bool:
        return _method_of(self.base) != _method_of(self.draft)

    def preflight(self, remote: bool) -> Preflight:
        features = {feature.key: feature.table for feature in self.method.recipe.features}
        landmarks = self.source.landmarks() if remote else {}
        return Preflight(
            self.extraction.files, self.extraction.run, self.source, landmarks, features
        )


def resolve(files: Files, job: Job, options: RunOptions, latest: Snapshot, run: str) -> Request:
    method = resolve_method(job, latest, upgrade=options.upgrade)
    method, found_channels = with_channels(job, method, latest)
    source, images, labels = source_of(job, method), job.images, job.labels
    label_file = None
    if labels and labels.file and options.until.reaches(Stage.TRAIN):
        label_file = open_labels(labels.file, labels, SourceInfo.of(source, method.options))

    base = snapshots.current_format(files, latest)
    limits = job.cluster.model_dump(mode="json", include={"timeout", "memory", "workers"})
    draft = base.but(
        shared=job.shared,
        source=source.root,
        masks=images.masks,
        pattern=method.options.pattern,
        tags=list(method.options.tags),
        found_channels=found_channels,
        stack=source.is_stack,
        label_file=labels.file if labels else None,
        reading=method.ingest,
        recipe=method.recipe,
        failures_key=key_of(__version__, method.columns, method.options.max_pixels, limits),
    )
    if _method_of(draft) != _method_of(base) or base.columns is None:
        names = write_blob(files, TABLES, json.dumps(method.column_names()).encode(), ".json")
        draft = draft.but(
            columns=names, index=None if _method_of(draft) != _method_of(base) else base.index
        )
    if draft.stack != base.stack:  # their files' names have nothing in common
        draft = draft.but(partitions=[], labels=None)

    # Decoded, a slide's tiles would take ten or twenty times the room of the slide.
    keeps_tiles = not images.tile or "keep_pixels" in images.model_fields_set
    keep_pixels, key = images.keep_pixels and keeps_tiles and not source.is_stack, patient_key()
    rules = Rules(
        stack=source.is_stack,
        cuts=bool(method.options.parts),
        retry_failed=options.retry_failed or draft.failures_key != base.failures_key,
        allow_removal=options.allow_removal,
        keep_pixels=keep_pixels,
        max_pixels=method.options.max_pixels,
        patient_key=key,
        lost_mounts={} if options.allow_removal else lost_mounts(source, base),
    )
    extraction = Extraction(
        files=files,
        run=run,
        source=source,
        contents=Contents.of(files, base),
        patient_key=key,
        by_patient=images.group_by_patient,
        by_study=images.group_by_study,
        terms=key_of(key.name, rules.max_pixels, keep_pixels),
        keep_pixels=keep_pixels,
        features=feature_tables(method.features if options.until.reaches(Stage.EXTRACT) else ()),
        parts=method.options.parts,
        networks={str(one.digest): one.files for one in networks.networks_of(method.features)}
        | networks.readers(files, base),
    )
    edits = _edits(job, options, base) if options.until.reaches(Stage.TRAIN) else None
    return Request(
        latest, base, draft, method, source, label_file, rules, extraction, _key_of_job(job), edits
    )


def _edits(job: Job, options: RunOptions, base: Snapshot) -> Edits | None:
    edits = read_edits(job.edits_file, job.sole_target)
    is_lost = edits is None and base.labels and base.labels.edits and base.models
    has_others = job.model.origin or (job.labels and job.labels.has_origin)
    if is_lost and not (has_others or options.accept_model):
        raise UsageError(
            "the store's model was trained on the labelling page's labels, and "
            f"{job.edits_file or 'their file'} is missing. Put it back, or go on without a model "
            "with --accept-model."
        )
    return edits


def with_copies(files: Files, extraction: Extraction, draft: Snapshot) -> Extraction:
    """Have the workers read pretrained networks from the copies that the draft keeps."""
    return replace(extraction, networks=networks.readers(files, draft))


def source_of(job: Job, method: Method) -> Source:
    images, dicom_tag = job.images, job.labels.dicom_tag if job.labels else None
    header_use = dicom_tag, method.options.tags, images.group_by_patient, images.group_by_study
    return open_source(
        images.source,
        masks=images.masks,
        include=images.include,
        exclude=images.exclude,
        options=method.options,
        dicom_tag=dicom_tag,
        salt=key_of(READER_VERSION, method.ingest, header_use) + (method.options.pattern or ""),
    )


def with_channels(job: Job, method: Method, latest: Snapshot) -> tuple[Method, list[str]]:
    """Settle which channels the files of a name pattern are joined from.

    Unless the job names them, they are found in the source once, and the store then keeps them.
    """
    options, notes = method.options, list(method.notes)
    pattern, wanted = options.name_pattern, options.channel
    listed = wanted if isinstance(wanted, tuple) else (wanted,)
    if not (pattern and pattern.joins) or all(isinstance(one, str) for one in listed):
        return method, []
    channels, is_new = latest.found_channels, False
    if not channels or latest.pattern != options.pattern:
        unchosen = replace(method, options=options.model_copy(update={"channel": None}))
        common, rare = find_channels(source_of(job, unchosen), pattern)
        if not channels or not set(channels) <= {*common, *rare}:
            channels, is_new = common, True
    chosen = tuple(channels) if wanted is None else by_name(listed, channels)  # type: ignore[arg-type]
    if is_new:
        notes.append(f"Each image joins the files of the channels {', '.join(chosen)}.")
    if is_new and rare and wanted is None:
        notes.append(
            f"Most images have no channel {', '.join(rare[:10])}, so such files are passed "
            "over. To measure them, list all the channels in images.channel."
        )
    options = options.model_copy(update={"channel": chosen[0] if type(wanted) is int else chosen})
    return replace(method, options=options, notes=tuple(notes)), channels


def refuse_empty(job: Job, listed: Snapshot) -> None:
    if not listed.partitions:
        filtered = " that images.include and images.exclude let through"
        raise TextureError(
            f"there are no files in {job.images.source}"
            f"{filtered if job.images.include or job.images.exclude else ''}. Check the path, and "
            "that its disk is mounted. Nothing was changed."
        )


def feature_tables(features: Iterable[Feature]) -> dict[str, dict[str, Any]]:
    return {feature_column(feature.key): feature.to_table() for feature in features}


def _key_of_job(job: Job) -> str:
    """Digest the settings whose change makes a new model expected.

    Only the last part of a path counts, since a job that was moved or copied is the same job.
    """
    deciding = {"images", "labels", "evaluation"}
    tables = job.model_dump(mode="json", include=deciding, exclude_defaults=True)
    for table, key in (("images", "source"), ("images", "masks"), ("labels", "file")):
        if key in tables.get(table, {}):
            tables[table][key] = os.path.basename(tables[table][key])
    return key_of(tables)


def _method_of(snapshot: Snapshot) -> object:
    return snapshot.reading, snapshot.recipe.features
