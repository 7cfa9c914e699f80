"""The sentences that end a sweep's report."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from oversmooth_cli.report import Row
from oversmooth_cli.sweep.statistics import defined, grouped

SCORE_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC"}
# A change in score counts if it is larger than both of these.
LEAST_CHANGE = 0.02
STANDARD_ERRORS = 2
STRONG_CORRELATION = 0.5

Verdict = Literal["helps", "hurts", "same", "unsure"]


def name_of(row: Row) -> str:
    return str(row["model"] + ("" if row["rewire"] == "none" else f" with {row['rewire']}"))


@dataclass(frozen=True)
class Narrator:
    """From the rows of the tables `depths`, `best` and `tracking`."""

    cells: list[Row]
    best: list[Row]
    tracking: list[Row]
    score: str
    # The folds, or else the seeds, that each deviation is over.
    samples: int
    # Of all the folds together.
    test_items: int

    @property
    def test(self) -> str:
        return f"test_{self.score}"

    def conclude(self, overall: Row) -> str:
        mean, deviation = overall[self.test], overall[f"{self.test}_std"]
        result = f"test {SCORE_NAMES[self.score]} {'undefined' if mean is None else f'{mean:.3f}'}"
        result += "" if deviation is None else f" ± {deviation:.3f}"
        winner = f"{name_of(overall)} at depth {overall['depth']}"
        if len(self.cells) == 1:
            return f"Over {self.cells[0]['runs']} runs, {winner} has {result}."
        if overall["agreement"] == 1:
            opening = f"Validation picks {winner}, with {result}."
        else:
            share = f"{overall['agreement']:.0%} of the folds"
            opening = f"Validation picks {winner} in {share}; the folds' picks have {result}."
        return " ".join([opening, *self._on_depth(), *self._on_rewiring(), *self._on_evidence()])

    def _verdict(self, before: Row, after: Row) -> Verdict:
        change = after[self.test] - before[self.test]
        spread = math.hypot(*(row[f"{self.test}_std"] or 0 for row in (before, after)))
        mean = (after[self.test] + before[self.test]) / 2
        # Seeds that agree on a small test set still say little about other items.
        error = math.sqrt(max(spread**2 / self.samples, mean * (1 - mean) / self.test_items))
        if abs(change) <= LEAST_CHANGE:
            return "same"
        if abs(change) <= STANDARD_ERRORS * error:
            return "unsure"
        return "helps" if change > 0 else "hurts"

    def _on_depth(self) -> Iterator[str]:
        """Each model's deepest against its chosen depth or, with no fall, against its first."""
        groups = grouped(defined(self.cells, self.test), ["model", "rewire"])
        pairs: dict[Verdict, list[tuple[Row, Row]]] = {}
        for pick in self.best:
            cells = groups.get((pick["model"], pick["rewire"]), [])
            chosen = next((cell for cell in cells if cell["depth"] == pick["depth"]), None)
            if len(cells) > 1 and chosen:
                pair = (chosen, cells[-1])
                if self._verdict(*pair) in ("same", "helps"):
                    pair = (cells[0], cells[-1])
                pairs.setdefault(self._verdict(*pair), []).append(pair)
        for verdict in ("hurts", "helps"):
            if found := pairs.get(verdict):
                first, last = max(found, key=lambda p: abs(p[0][self.test] - p[1][self.test]))
                cause = ", ".join(last["findings"]) if verdict == "hurts" else ""
                yield (
                    f"Depth {verdict} {name_of(first)}{' most' if len(found) > 1 else ''}: from "
                    f"{first[self.test]:.3f} at depth {first['depth']} to {last[self.test]:.3f} "
                    f"at depth {last['depth']}{f' ({cause})' if cause else ''}."
                )
        if steady := [last for _, last in pairs.get("same", [])]:
            reach = min(cell["depth"] for cell in steady)
            yield f"Up to depth {reach} there is no loss for {', '.join(map(name_of, steady))}."
        if unsure := [last for _, last in pairs.get("unsure", [])]:
            yield f"What depth does to {', '.join(map(name_of, unsure))} is within chance."

    def _on_rewiring(self) -> Iterator[str]:
        """Each method against none, both at their own chosen depths, for the best plain model."""
        best = defined(self.best, self.test)
        plain = [row for row in best if row["rewire"] == "none"]
        if not plain:
            return
        base = max(plain, key=lambda row: row[f"validation_{self.score}"])
        words = {"same": "changes little", "unsure": "is within chance"}
        effects = [
            f"{row['rewire']} {words.get(verdict := self._verdict(base, row), verdict)} "
            f"({row[self.test]:.3f})"
            for row in best
            if row["model"] == base["model"] and row is not base
        ]
        if effects:
            against = f"Against {base['model']} with no rewiring ({base[self.test]:.3f})"
            yield f"{against}, {', '.join(effects)}."

    def _on_evidence(self) -> Iterator[str]:
        leader = self.tracking[0]
        by_chance = STANDARD_ERRORS / math.sqrt(max(leader["runs"] - 1, 1))
        if abs(leader["correlation"] or 0) >= max(STRONG_CORRELATION, by_chance):
            yield (
                f"{leader['metric']} tracks {SCORE_NAMES[self.score]} best "
                f"(rank correlation {leader['correlation']:.2f} over {leader['runs']} runs)."
            )
        if self.samples == 1:
            yield "Each figure is from one run; add `--seeds 5` before trusting a small difference."
