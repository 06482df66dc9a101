"""The driver's side of ingest and extract."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from texture_core.features import Feature
from texture_core.pipeline import changes
from texture_core.pipeline.context import Context
from texture_core.pipeline.estimate import refuse_if_too_large
from texture_core.pipeline.extraction import Extraction
from texture_core.pipeline.patients import patient_key
from texture_core.pipeline.plan import Plan, make_plan
from texture_core.store import items, receipts, runs

_SHOWN_FAILURES = 10


@dataclass
class Ingest:
    """Gathers receipts, so that what has finished can be published even after an interrupt."""

    context: Context
    spent_receipts: list[str] = field(default_factory=list)
    """To delete once a snapshot has taken them over."""
    _finished: dict[int, bytes] = field(default_factory=dict)
    """Still compressed, and by position, so that a first run's rows need no sorting."""

    def plan(
        self,
        table: pd.DataFrame,
        features: Sequence[Feature],
        *,
        skip: Collection[str],
        only: pd.Series | None = None,
    ) -> Plan:
        """What is left to do, once any work of runs that never published has been adopted.

        The files in ``skip`` are known to be unreadable now. ``only`` narrows it to some ids.
        """
        context = self.context
        job, listing = context.job, context.listing
        extraction = Extraction(
            context.files,
            context.journal.run.id,
            listing.source,
            context.method.options,
            job.labels.dicom_tag if job.labels else None,
            patient_key() if job.images.group_by_patient else None,
            job.images.keep_pixels and not listing.source.stack,
            {items.feature_column(f.family.key): f.to_table() for f in features},
            int(
                (
                    table["cause"].str.startswith(
                        (
                            "crashed its process",
                            "took longer than",
                            "needed more than",
                            "was killed",
                        )
                    )
                    & (table["signature"] == 0)
                ).sum()
            ),
        )

        def plan_for(table: pd.DataFrame) -> Plan:
            wanted = None if only is None else items.among(table["id"], only)
            return make_plan(extraction, table, listing, skip, wanted)

        plan = plan_for(table)
        if len(plan) and (found := receipts.adoptable(context.files)):
            self.spent_receipts += found
            news = changes.frame_of(list(found.values()))
            plan = plan_for(changes.adopt(table, news, listing, extraction.options.max_pixels))
        return plan

    def carry_out(self, plan: Plan) -> pd.DataFrame:
        if not len(plan):
            return plan.table
        context, features = self.context, plan.extraction.features
        refuse_if_too_large(plan, context.listing, context.guard(), context.method.width)
        workers = context.workers(expected_tasks=len(plan))
        if features:
            context.compile_kernels(list(features.values()))

        name, done, poisons = "extract" if features else "ingest", 0, []
        with context.journal.stage(name, len(plan)) as advance:
            for position, outcome in workers.map(name, plan.tasks(lambda: workers.threads)):
                done += outcome.units
                poisons += outcome.poisons
                plan.extraction.refuse_many_poisons(poisons, done)
                self._finished[position] = outcome.table
                self.spent_receipts.append(outcome.receipt)
                context.summary.extracted += outcome.extracted
                advance(outcome.units)
        return self.merged(plan.table)

    def merged(self, table: pd.DataFrame) -> pd.DataFrame:
        """Merging twice does no harm, so an interrupt can come at any moment."""
        if not self._finished:
            return table
        news = changes.frame_of([items.decode(self._finished[k]) for k in sorted(self._finished)])
        failed = news[news["status"] == items.FAILED]
        self.count_failures(dict(zip(failed["id"], failed["cause"], strict=True)))
        return changes.merge(table, news)

    def forget_merged(self) -> None:
        self._finished = {}

    def count_failures(self, causes: Mapping[str, str]) -> None:
        summary = self.context.summary
        summary.failed += len(causes)
        summary.failures = dict(sorted({**summary.failures, **causes}.items())[:_SHOWN_FAILURES])

    def discard_receipts(self) -> None:
        """Except those of a run that is still going, which will need them to plan again."""
        files, own = self.context.files, self.context.journal.run.id
        others = {receipts.author(path) for path in self.spent_receipts} - {own}
        live = {run for run in others if runs.is_running(files, run)}
        for path in self.spent_receipts:
            if receipts.author(path) not in live:
                files.delete(path)
