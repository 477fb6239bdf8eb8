"""The one sequence of `diagnose` and `run`: read, plan, map, summarise and gate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import polars as pl

from gapbatch.bars.copies import can_show_copies
from gapbatch.batch import gate
from gapbatch.batch.clocks import require_same_clock
from gapbatch.batch.encoding import Encoded
from gapbatch.batch.first_trades import first_trades
from gapbatch.batch.independence import require_independence
from gapbatch.batch.inputs import Inputs
from gapbatch.batch.loading import DayRange, Loader, source_matches, with_shipped_halts
from gapbatch.batch.mapping import map_days
from gapbatch.batch.misdated import misdated_bars, misdated_note
from gapbatch.batch.misreadings import require_sensible_reading
from gapbatch.batch.planning import make_plans
from gapbatch.batch.reconciling import with_daily
from gapbatch.batch.record import make_record
from gapbatch.batch.scans import Scans
from gapbatch.batch.summary import summarise, with_loss
from gapbatch.batch.window import check_window_early
from gapbatch.core.pieces import Pieces
from gapbatch.evidence.gather import evidence_table
from gapbatch.evidence.statements import Statements, make_statements
from gapbatch.incidents.daily import short_days
from gapbatch.incidents.merging import Found, find_incidents
from gapbatch.pipeline.plan import Plan
from gapbatch.pipeline.tally import Tally

_SAVING_TIMES, _PRICES = "available_at", "prices"


class Batch(ABC):
    """`run` is the sequence. A subclass says only how much to read, and where things are kept."""

    # Whether the pipeline writes the ledger as first seen.
    with_gaps: ClassVar[bool]
    daily_bars_may_be_late: ClassVar[bool] = False

    def __init__(self, inputs: Inputs, scans: Scans) -> None:
        self.inputs, self.scans = inputs, scans
        # What the summary counts.
        self.tally = Tally()
        # What earlier batches left: the roster, and the `source_matches` with what files lack.
        self.roster: pl.DataFrame | None = None
        self.first_trades: pl.DataFrame | None = None
        self.matches: dict[str, str | None] = {}

    def run(self) -> dict[str, Any]:
        """Returns the record, with its summary."""
        inputs, scans = self.inputs, self.scans
        check_window_early(inputs)
        evidence = self._knowable_evidence()
        self.read_bars()
        self.first_trades = first_trades(scans, self.first_trades)
        plans, self.roster = make_plans(inputs, scans.bars, self.roster, self.first_trades)
        evidence = with_shipped_halts(evidence, plans)
        due = [self._prepared(plan, evidence) for plan in plans]
        scans.require_one_size()
        require_independence(scans)
        require_same_clock(due)
        loaders = [loader for loader, _ in due]
        unmatched = self._unmatched_sources(loaders)
        gate.require_matched(inputs.settings, unmatched)
        self._remember_what_files_lack()
        gate.require_saving_times(inputs.settings, self.matches.get(_SAVING_TIMES))
        gate_notes = gate.check_prices(inputs.settings, self.matches.get(_PRICES))
        gate.require_watched(inputs.settings, pl.concat(p.series["instrument"] for p in plans))
        diagnosed = Tally()
        for loader, ranges in due:
            for days, outcome in map_days(loader, ranges, self.with_gaps):
                diagnosed.add(outcome.tally)
                self.keep(loader.plan, days, outcome)
                # A day in shards is large, and would be held while the next is worked out.
                del outcome
            self.catch_up(loader)
        short = short_days(self.daily()) if inputs.settings.daily_bars else None
        for plan in plans:
            self.keep_incidents(plan, find_incidents(plan, self.suspects(plan), short))
        scans.require_one_size(diagnosed.anomalies["conflicting_duplicate"])
        require_sensible_reading(scans.bars, diagnosed)
        misdated = pl.concat(map(misdated_bars, loaders))
        incidents = self.finish(plans, evidence, misdated)
        traded = self.first_trades["key"]
        summary = summarise(
            inputs, scans, plans, self.tally, incidents, evidence, unmatched, traded
        )
        summary = with_loss(summary, self.losses())
        if short is not None:
            summary = with_daily(summary, self.daily(), short, scans, self.daily_bars_may_be_late)
        summary["notes"] += [*misdated_note(misdated), *gate_notes]
        summary["failed"] = gate.failures(inputs.settings, self.gated(summary), incidents)
        return make_record(inputs, scans.bars, plans, summary)

    def _knowable_evidence(self) -> Pieces:
        extracts = self.read_evidence()
        table = extracts.get("evidence")
        kinds = table.distinct("layer", "status", "independent") if table else None
        gate.require_possible(self.inputs.settings, kinds)
        return evidence_table(extracts, self.inputs.context)

    def _prepared(self, plan: Plan, evidence: Pieces) -> tuple[Loader, Sequence[DayRange]]:
        next_bars = partial(self.next_bars, plan)
        statements = make_statements(evidence, plan.series, plan.spec.calendar, next_bars)
        loader = self.loader(plan, evidence, statements)
        is_empty = plan.window.first_day > plan.window.last_day
        return loader, [] if is_empty else self.due_days(plan, statements, evidence)

    def _unmatched_sources(self, loaders: Sequence[Loader]) -> dict[str, str]:
        """A source that once had an instrument under diagnosis stays matched."""
        self._remember(source_matches(loaders))
        sources = self.matches.keys() - {_SAVING_TIMES, _PRICES}
        return {s: example for s, example in self.matches.items() if example and s in sources}

    def _remember_what_files_lack(self) -> None:
        """Once some bars have had them, a refetch or a night without them stops nothing."""
        for convention, file in self.scans.bars.conventions.items():
            self._remember({_SAVING_TIMES: None if convention.says_when_saved else file})
            roles = {role for role, _ in convention.columns}
            self._remember({_PRICES: None if can_show_copies(roles) else file})

    def _remember(self, examples: Mapping[str, str | None]) -> None:
        for name, example in examples.items():
            self.matches[name] = self.matches.get(name, example) and example

    def loader(self, plan: Plan, evidence: Pieces, statements: Statements) -> Loader:
        return Loader(self.inputs, self.scans, plan, evidence, statements, plan.series)

    def gated(self, summary: Mapping[str, Any]) -> dict[str, float]:
        """The count of each thing that `fail_on` can name."""
        lost = summary["loss"]["estimated"] + summary["loss"]["unusable"]
        counts = {**summary["slots"], **summary["anomalies"], "incident": summary["incident_count"]}
        return counts | gate.lost_counts(lost, summary["expected"] - summary["missing"])

    @abstractmethod
    def read_evidence(self) -> Mapping[str, Pieces]:
        """The extracts of all the evidence files, by flag."""

    @abstractmethod
    def read_bars(self) -> None:
        """Scan enough bars, reference bars and trades to plan by."""

    @abstractmethod
    def next_bars(self, plan: Plan, rows: pl.DataFrame) -> pl.Series:
        """The start of the bar that ends each open-ended evidence row, or NEVER."""

    @abstractmethod
    def due_days(self, plan: Plan, statements: Statements, evidence: Pieces) -> Sequence[DayRange]:
        """The days to diagnose. On return, all that they need has been scanned."""

    @abstractmethod
    def keep(self, plan: Plan, days: DayRange, outcome: Encoded) -> None:
        """Keep and count a partition's tables."""

    @abstractmethod
    def catch_up(self, loader: Loader) -> None:
        """Called once a plan's due days are done, for whatever its other days then need."""

    @abstractmethod
    def suspects(self, plan: Plan) -> pl.LazyFrame:
        """The suspects table of all the plan's days, due or not."""

    @abstractmethod
    def daily(self) -> pl.LazyFrame:
        """The daily table of all the days so far, due or not."""

    @abstractmethod
    def keep_incidents(self, plan: Plan, found: Found) -> None:
        """Called once all the due days are done."""

    @abstractmethod
    def losses(self) -> pl.LazyFrame:
        """The rows of the losses table that the summary counts."""

    @abstractmethod
    def finish(
        self, plans: Sequence[Plan], evidence: Pieces, misdated: pl.DataFrame
    ) -> pl.DataFrame:
        """Keep what belongs to no partition. Returns the incidents to report, ranked."""
