"""Carry out the planned runs, report on them, and save the model that was asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oversmooth_cli.engine.checkpoint import GraphOrigin
from oversmooth_cli.errors import InputError
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.graph import Graph
from oversmooth_cli.report import Report, Row
from oversmooth_cli.sweep.execution import Execution, Results
from oversmooth_cli.sweep.run import Run
from oversmooth_cli.sweep.statistics import select
from oversmooth_cli.sweep.summary import depth_figure, run_row, single_report, sweep_report


@dataclass(frozen=True)
class Saving:
    path: Path
    origin: GraphOrigin
    loaded: Graph


@dataclass(frozen=True)
class Study:
    execution: Execution
    rewired: Mapping[str, Graph]
    score: str
    metrics: list[str]
    figures: bool
    saving: Saving | None = None

    def single(self, run: Run) -> Report:
        results = self._carry_out_and_save(replace(run, figures=self.figures))
        [outcome] = results.outcomes
        report = single_report(run_row(run, outcome, self.score, self.metrics), outcome)
        report.notes[:0] = results.notes
        return report

    def sweep(self, runs: Sequence[Run]) -> Report:
        results = self._carry_out(runs)
        pairs = zip(runs, results.outcomes, strict=True)
        rows = [run_row(run, outcome, self.score, self.metrics) for run, outcome in pairs]
        test_size = len(self.rewired[runs[0].rewire].splits[0].test)
        report = sweep_report(runs, results.outcomes, rows, self.score, self.metrics, test_size)
        report.notes[:0] = results.notes
        if self.figures:
            cells = report.tables["depths"].rows
            report.figures = [depth_figure(cells, rows, self.score, self.metrics)]
        if self.saving:
            best = runs[rows.index(self._best_row(rows))]
            self._carry_out_and_save(best)
            report.notes.append(f"{self.saving.path} holds the best run by validation: {best}.")
        return report

    def _best_row(self, rows: Sequence[Row]) -> Row:
        """From one fold alone: the other folds validate on its test items."""
        chosen = select(rows, self.score)
        if not chosen:
            raise InputError("No run has a validation score, so none can be saved. Drop --out.")
        fold = min(row["fold"] for row in chosen)
        candidates = [row for row in chosen if row["fold"] == fold]
        return max(candidates, key=lambda row: row[f"validation_{self.score}"])

    def _carry_out(self, runs: Sequence[Run]) -> Results:
        graphs = {graph.fingerprint: graph for graph in self.rewired.values()}
        results = self.execution.carry_out(runs, graphs)
        if all(outcome.status == "failed" for outcome in results.outcomes):
            lead = f"All {len(runs)} runs failed." if len(runs) > 1 else "The run failed."
            raise InputError(f"{lead} {results.outcomes[0].error}")
        return results

    def _carry_out_and_save(self, run: Run) -> Results:
        if self.saving is None:
            return self._carry_out([run])
        origin = replace(self.saving.origin, rewire=run.rewire)
        results = self._carry_out([replace(run, checkpoint_of=(origin, self.saving.loaded))])
        checkpoint = results.outcomes[0].checkpoint
        assert checkpoint is not None
        with atomic_write(self.saving.path) as stream:
            stream.write(checkpoint)
        return results
