"""One attempt to go from the newest snapshot to the next."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from texture_core.errors import TextureError, UsageError
from texture_core.features import Feature
from texture_core.inputs.listing import Listing, list_source
from texture_core.inputs.options import READER_VERSION
from texture_core.learning.evaluation.results import Evaluation
from texture_core.pipeline import changes, comparing
from texture_core.pipeline.applying import predict_and_index
from texture_core.pipeline.context import Context, Draft
from texture_core.pipeline.indexing import INDEX_FIELDS, start_projection
from texture_core.pipeline.ingesting import Ingest
from texture_core.pipeline.job import Job
from texture_core.pipeline.labelling import attach_labels, check_label_table
from texture_core.pipeline.method import Method, key_of
from texture_core.pipeline.plan import Plan
from texture_core.pipeline.summary import Stage
from texture_core.pipeline.training import train
from texture_core.store import items, snapshots
from texture_core.store.items import MASKS, PIXELS
from texture_core.store.pieces import write_blob
from texture_core.store.snapshots import Snapshot
from texture_core.version import __version__


def list_images(job: Job, method: Method) -> Listing:
    images = job.images
    header_use = job.labels and job.labels.dicom_tag, images.group_by_patient
    salt = key_of(READER_VERSION, method.reading, header_use, images.mask_value)
    listing = list_source(images.source, images.masks, images.include, images.exclude, salt)
    if listing.source.stack and method.options.channel is not None:
        raise UsageError("images.channel does not apply to a Zarr stack of shape (N, H, W)")
    if listing.files.empty and not listing.unreadable:
        filtered = " that images.include and images.exclude let through"
        raise TextureError(
            f"there are no files in {images.source}"
            f"{filtered if images.include or images.exclude else ''}. Check the path, and that "
            "its disk is mounted. Nothing was changed."
        )
    return listing


class Update:
    def __init__(self, context: Context, base: Snapshot) -> None:
        self.context, self.base = context, base
        self.before = items.read(context.files, base)
        self.ingest = Ingest(context)
        self.draft = Draft(base, self.before)
        self.faults: dict[str, str] = {}

    @property
    def _changes_method(self) -> bool:
        new, old = self.context.method, self.base
        return (new.reading, new.recipe.features) != (old.reading, old.recipe.features)

    def plan(self) -> Plan:
        context = self.context
        job, method, options = context.job, context.method, context.options
        failures_key = key_of(
            __version__,
            method.columns,
            method.options.max_pixels,
            job.cluster.model_dump(mode="json", include={"timeout", "memory"}),
        )
        table, self.faults = changes.reconcile(
            self.before,
            context.listing,
            retry_failed=options.retry_failed or failures_key != self.base.failures_key,
            allow_removal=options.allow_removal,
        )
        self._refuse_mass_removal(table)
        features = method.features if options.until.reaches(Stage.EXTRACT) else ()
        plan = self.ingest.plan(table, features, skip=self.faults)
        if len(plan) and options.until.reaches(Stage.TRAIN):
            check_label_table(context)
        table, index = plan.table, self.base.index
        if self._changes_method:
            table, index = table.drop(columns=INDEX_FIELDS, errors="ignore"), None
            plan = replace(plan, table=table)
        self.draft = self.draft.changing(
            table,
            index=index,
            shared=job.shared,
            source=context.listing.source.root,
            masks=job.images.masks,
            stack=context.listing.source.stack,
            label_file=job.labels.file if job.labels else None,
            reading=method.reading,
            recipe=method.recipe,
            failures_key=failures_key,
            review_below=method.model.review_below,
        )
        return plan

    def run(self) -> None:
        """Raises ``LostRace`` if another writer publishes first."""
        chosen = comparing.candidates(self.context.options.compare, self.context.method)
        plan = self.plan()
        try:
            self._advance(plan, chosen)
        except KeyboardInterrupt:
            self._publish_finished_work()
            raise
        self._publish()

    def _advance(self, plan: Plan, chosen: dict[str, Feature]) -> None:
        context, until = self.context, self.context.options.until
        self.ingest.count_failures(self.faults)
        self._settle(changes.with_faults(self.ingest.carry_out(plan), self.faults))
        if not until.reaches(Stage.TRAIN):
            return
        labelled = attach_labels(context, self.draft.table)
        if chosen:
            ids, files = (
                labelled.table.loc[labelled.table["label"] != "", f] for f in ("id", "file")
            )
            more = self.ingest.plan(
                self.draft.table, list(chosen.values()), skip=self.faults, only=ids
            )
            table = self.ingest.carry_out(more)
            # An image that only a compared family cannot measure comes back with the next run.
            self._settle(changes.forget_failures(table, items.among(table["file"], files)))
            labelled = attach_labels(context, self.draft.table)
        with_projection = until.reaches(Stage.PREDICT) and start_projection(context, self.draft)
        self.draft = train(context, self.draft.changing(labelled.table), labelled.unused_columns)
        if chosen:
            self.draft = comparing.compare(context, self.draft, chosen)
        if with_projection:
            self.draft = predict_and_index(context, with_projection(self.draft))

    def _settle(self, table: pd.DataFrame) -> None:
        """Check and tidy the table after extraction."""
        context = self.context
        self._refuse_mass_removal(table)
        if not (table["status"] == items.OK).any():
            causes = [f"\n  {name}: {why}" for name, why in context.summary.failures.items()]
            raise TextureError(f"no readable image in {context.job.images.source}{''.join(causes)}")
        is_read_anew = context.method.reading != self.base.reading
        if is_read_anew:
            table = self._without_old_readings(table)
        if not context.job.images.keep_pixels:
            table = table.drop(columns=items.place_fields([PIXELS, MASKS]), errors="ignore")

        model = self.draft.snapshot.model
        lost = changes.count_changes(self.before[self.before["label"] != ""], table)
        if model and (is_read_anew or lost.changed or lost.removed):
            # Their held-out results are gone, even if the same images come back.
            model = model.model_copy(update={"evaluation_key": None})
        table = changes.in_id_order(table, context.listing.source.stack)
        self.draft = self.draft.changing(table, model=model)
        self.ingest.forget_merged()

    def _without_old_readings(self, table: pd.DataFrame) -> pd.DataFrame:
        """What could not be read again was made under the old ingest settings."""
        stale = (table["status"] == items.OK) & (table["cause"] != "")
        if stale.any() and not self.context.options.allow_removal:
            name, cause = table.loc[stale, ["id", "cause"]].iloc[0]
            raise TextureError(
                f"the ingest settings changed, and {stale.sum():,} indexed images cannot be read "
                f"again ({name}: {cause}). Nothing was changed. Mend that, or drop their features "
                "with --allow-removal."
            )
        return changes.without_derived(table, stale.to_numpy())

    def _refuse_mass_removal(self, table: pd.DataFrame) -> None:
        if not self.context.options.allow_removal:
            changes.refuse_mass_removal(self.before, table)

    def _publish_finished_work(self) -> None:
        """Half of a change of method would be worse than the old snapshot; its receipts remain."""
        if self.base.items and self._changes_method:
            return
        with suppress(TextureError):
            # Nobody has been told of this run's failures, so the next one meets them again.
            self._settle(changes.forget_failures(self.ingest.merged(self.draft.table)))
            self._publish()
            self.context.journal.note("Stopped. The finished work is published.")

    def _publish(self) -> None:
        context, files, summary = self.context, self.context.files, self.context.summary
        snapshot, table = self.draft.snapshot, self.draft.table
        if self._changes_method or snapshot.columns is None:
            names = json.dumps(context.method.column_names()).encode()
            path = write_blob(files, "tables", names, ".json")
            snapshot = snapshot.model_copy(update={"columns": path})
        if not table.equals(self.before):
            snapshot = items.write(files, snapshot, table)
            counted = changes.count_changes(self.before, table)
            summary.added, summary.changed, summary.removed = vars(counted).values()
        if snapshot != self.base:
            snapshot = snapshots.publish(files, snapshot, context.journal.run.id)
            summary.published = True
            self.ingest.discard_receipts()

        summary.snapshot = snapshot.number
        for count in ("items", "labelled", "unreadable"):
            setattr(summary, count, snapshot.counts[count])
        if snapshot.model and context.options.until.reaches(Stage.TRAIN):
            summary.notes += snapshot.model.notes
            if snapshot.model.evaluation:
                summary.evaluation = Evaluation.model_validate(snapshot.model.evaluation)
