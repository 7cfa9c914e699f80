"""The sentences that end a sweep's report."""

from oversmooth_cli.report import Row
from oversmooth_cli.sweep.statistics import defined, grouped

SCORE_NAMES = {"accuracy": "accuracy", "roc_auc": "ROC AUC"}
# A fall in score that is smaller than this, or than the deviations, is not put down to depth.
LEAST_FALL = 0.03
STRONG_CORRELATION = 0.5


def name_of(row: Row) -> str:
    return str(row["model"] + ("" if row["rewire"] == "none" else f" with {row['rewire']}"))


def conclude(
    cells: list[Row], best: list[Row], overall: Row, tracking: list[Row], score: str
) -> str:
    test, deviation = overall[f"test_{score}"], overall[f"test_{score}_std"]
    result = f"test {SCORE_NAMES[score]} " + ("undefined" if test is None else f"{test:.3f}")
    result += "" if deviation is None else f" ± {deviation:.3f}"
    winner = f"{name_of(overall)} at depth {overall['depth']}"
    if len(cells) == 1:
        return f"Over {cells[0]['runs']} runs, {winner} has {result}."
    if overall["agreement"] == 1:
        sentences = [f"Validation picks {winner}, with {result}."]
    else:
        share = f"{overall['agreement']:.0%} of the folds"
        sentences = [f"Validation picks {winner} in {share}; the folds' picks have {result}."]
    sentences += _effect_of_depth(cells, best, score)
    leader = tracking[0]
    if abs(leader["correlation"] or 0) >= STRONG_CORRELATION:
        sentences.append(
            f"{leader['metric']} tracks {SCORE_NAMES[score]} best "
            f"(rank correlation {leader['correlation']:.2f} over {leader['runs']} runs)."
        )
    return " ".join(sentences)


def _effect_of_depth(cells: list[Row], best: list[Row], score: str) -> list[str]:
    """From each model's chosen depth to its deepest: the largest fall, and who has none."""
    test = f"test_{score}"
    groups = grouped(defined(cells, test), ["model", "rewire"])
    falls, steady = [], []
    for pick in best:
        by_depth = {cell["depth"]: cell for cell in groups.get((pick["model"], pick["rewire"]), [])}
        if len(by_depth) < 2 or pick["depth"] not in by_depth:
            continue
        top, deepest = by_depth[pick["depth"]], by_depth[max(by_depth)]
        noise = sum(cell[f"{test}_std"] or 0 for cell in (top, deepest))
        if top[test] - deepest[test] > max(LEAST_FALL, noise):
            falls.append((top, deepest))
        else:
            steady.append(deepest)
    sentences = []
    if falls:
        top, deepest = max(falls, key=lambda pair: pair[0][test] - pair[1][test])
        cause = f" ({', '.join(deepest['findings'])})" if deepest["findings"] else ""
        sentences.append(
            f"Depth hurts {name_of(top)}{' most' if len(falls) > 1 else ''}: from {top[test]:.3f} "
            f"at depth {top['depth']} to {deepest[test]:.3f} at depth {deepest['depth']}{cause}."
        )
    if steady:
        names, reach = ", ".join(map(name_of, steady)), min(cell["depth"] for cell in steady)
        sentences.append(f"Up to depth {reach} there is no clear loss for {names}.")
    return sentences
