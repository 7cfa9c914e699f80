"""GCNII at the depth that `osm receptive-field` recommends, against the best of a full sweep.

    python -m studies.recommended_depth RESULTS.jsonl

Stop at any time: the same command goes on from there. Times are CPU seconds, without imports.
"""

import argparse
import json
import os
import time
from pathlib import Path

import numpy as np

from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.training import train
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.graphs.splits import choose_splits
from oversmooth_cli.progress import silence_progress
from oversmooth_cli.workflows.receptive_field import receptive_field

DEPTHS = (1, 2, 4, 8, 16, 32, 64)
NPZ = Path(os.environ.get("OSM_DATA_DIR", ""), "npz")
DATASETS = {
    "Cora": ("cora", "random"),
    "Cora, public split": ("cora", "public"),
    "CiteSeer": ("citeseer", "random"),
    "PubMed": ("pubmed", "random"),
    "minesweeper": ("minesweeper", "random"),
    "Texas": (str(NPZ / "texas.npz"), "random"),
    "chameleon": (str(NPZ / "chameleon_filtered.npz"), "random"),
    "MUTAG": ("mutag", "random"),
    "PROTEINS": ("proteins", "random"),
    "ENZYMES": ("enzymes", "random"),
}


def trial(source: str, split: str, seed: int) -> dict:
    graph = load_graph(source)
    started = time.process_time()
    recommended = receptive_field(graph, split=split, seed=seed).summary["recommended_depth"]
    probing = time.process_time() - started
    # With no radius, or a radius of 0, the shallowest GCNII stands in.
    recommended, runs = recommended or 1, {}
    for depth in {*DEPTHS, recommended}:
        settings = TrainSettings(model="gcnii", depth=depth, dropout=0.5 * (graph.task == "node"))
        started = time.process_time()
        scores = train(graph, choose_splits(graph, split, seed)[0], settings, seed).scores
        held_out = [scores[f"{part}_{graph.score}"] for part in ("validation", "test")]
        runs[depth] = [*held_out, time.process_time() - started]
    return {"recommended": recommended, "probing": probing, "runs": runs}


def table_row(name: str, trials: list[dict]) -> str:
    """The sweep's depth is the best by validation score over the seeds."""
    sweep = np.mean([[each["runs"][str(depth)] for depth in DEPTHS] for each in trials], axis=0)
    best = int(sweep[:, 0].argmax())
    _, score, seconds = np.mean([each["runs"][str(each["recommended"])] for each in trials], axis=0)
    seconds += np.mean([each["probing"] for each in trials])
    depths = ", ".join(str(each["recommended"]) for each in trials)
    cells = [name, depths, f"{score:.3f}", str(DEPTHS[best]), f"{sweep[best, 1]:.3f}"]
    return f"| {' | '.join(cells)} | {seconds / sweep[:, 2].sum():.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    path = options.results
    path.touch()
    # The first calls compile, which is no part of either side's time.
    receptive_field("sbm")
    warm = load_graph("sbm")
    train(
        warm, choose_splits(warm, None, 0)[0], TrainSettings(model="gcnii", dropout=0.5, epochs=2)
    )

    def stored(name: str) -> list[dict]:
        rows = map(json.loads, path.read_text().splitlines())
        return [row for row in rows if row["dataset"] == name]

    for seed in range(options.seeds):
        for name, (source, split) in DATASETS.items():
            if len(stored(name)) == seed:
                line = json.dumps({"dataset": name} | trial(source, split, seed))
                with path.open("a") as stream:
                    print(line, file=stream)
    print("| Dataset | Recommended, by seed | Its score | Sweep's best | Its score | Time |")
    print("|---|---|--:|--:|--:|--:|")
    for name in filter(stored, DATASETS):
        print(table_row(name, stored(name)))


if __name__ == "__main__":
    with silence_progress():
        main()
