"""The trained models on which `studies/diagnosis.py` checks the diagnosis."""

import json
from collections.abc import Iterator
from dataclasses import MISSING, asdict, dataclass, fields
from itertools import groupby, product
from pathlib import Path

import numpy as np

from oversmooth_cli.diagnosis.evidence import Evidence, Reading
from oversmooth_cli.engine.examine import examine
from oversmooth_cli.engine.settings import TrainSettings
from oversmooth_cli.engine.training import train
from oversmooth_cli.files import atomic_write
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.graphs.load import load_graph
from oversmooth_cli.metrics.scores import chance_error, chance_score

# Each dataset's side was fixed before any model was trained. Each side has a citation graph, a
# heterophilous graph, a two-class task and a graph-level task. `-public` has few labels.
CALIBRATION = ("cora", "cora-public", "texas", "minesweeper", "mutag", "enzymes")
HELD_OUT = ("citeseer", "citeseer-public", "pubmed", "chameleon", "proteins")

ARCHITECTURES = {
    "gcn": {"model": "gcn"},
    "gcn-tanh": {"model": "gcn", "act": "tanh", "bias": False},
    "gcn-layernorm": {"model": "gcn", "norm": "layernorm"},
    "gcn-plain": {"model": "gcn", "bias": False, "weight_decay": 0},
    "gat": {"model": "gat"},
    "gat-plain": {"model": "gat", "bias": False, "weight_decay": 0},
    "sage": {"model": "sage"},
    "gin": {"model": "gin"},
    "sgc": {"model": "sgc"},
    "gcnii": {"model": "gcnii"},
    "gcn-residual": {"model": "gcn", "residual": True, "norm": "layernorm"},
    "jknet": {"model": "jknet"},
}
DEPTHS = (2, 4, 8, 16, 32, 64)
# The larger datasets get fewer architectures and depths, to keep the study to minutes.
LARGE = ("minesweeper", "enzymes", "pubmed", "proteins")
LARGE_ARCHITECTURES = ("gcn", "gcn-tanh", "gcn-plain", "gat", "sage", "gcn-residual")
LARGE_DEPTHS = (2, 4, 16, 32)
TRAINING = {"bias": True, "weight_decay": 5e-4, "epochs": 100, "patience": 30, "batch_size": 64}
METRICS = "norm,dirichlet,dirichlet_norm,mu,mu_norm,erank,stable_rank,mad,probe_score"

FAILED, SOUND = 0.5, 0.9


@dataclass
class Model:
    dataset: str
    architecture: str
    depth: int
    test_score: float
    test_chance: float
    test_error: float
    # The last hidden layer's.
    metrics: dict[str, float | None]
    evidence: Evidence
    # The share of its architecture's best margin over chance that it keeps, on the test set.
    kept: float = float("nan")
    # Whether the test set can tell failed from sound: that best margin is large enough for the gap
    # between the two to exceed a standard error.
    decidable: bool = False

    @property
    def status(self) -> str:
        if self.kept < FAILED:
            return "failed"
        return "sound" if self.kept > SOUND else "between"


def plan(dataset: str) -> Iterator[tuple[str, int]]:
    if dataset in LARGE or dataset.endswith("-public"):
        return product(LARGE_ARCHITECTURES, LARGE_DEPTHS)
    return product(ARCHITECTURES, DEPTHS)


def split_of(graph: Graph) -> Split:
    """Random 60/20/20. This shuffle placed minesweeper's mines, so that keeps its own split."""
    if graph.name == "minesweeper":
        return graph.splits[0]
    items = np.random.default_rng(0).permutation(len(graph.labels))
    fifth = round(len(items) / 5)
    test, validation, training = map(np.sort, np.split(items, [fifth, 2 * fifth]))
    return Split(training, validation, test)


def build(folder: Path, datasets: tuple[str, ...]) -> None:
    """Train what `folder` does not hold yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        graph = load_graph(dataset.removesuffix("-public"))
        split = graph.splits[0] if dataset.endswith("-public") else split_of(graph)
        for architecture, depth in plan(dataset):
            path = folder / f"{dataset}_{architecture}_{depth}.json"
            if path.exists():
                continue
            settings = TrainSettings(
                depth=depth, width=32, **TRAINING | ARCHITECTURES[architecture]
            )
            run = train(graph, split, settings)
            seen = examine(run.subject, metrics=METRICS, split=split, brief=True, thorough=True)
            labels = graph.labels[split.test]
            model = Model(
                dataset,
                architecture,
                depth,
                run.scores[f"test_{graph.score}"],
                chance_score(graph.score, labels),
                chance_error(graph.score, labels),
                {name: seen.summary[name] for name in METRICS.split(",")},
                seen.evidence[0],
            )
            with atomic_write(path) as stream:
                stream.write(json.dumps(asdict(model)).encode())


def load(folder: Path, datasets: tuple[str, ...]) -> list[Model]:
    models = []
    for path in sorted(path for name in datasets for path in folder.glob(f"{name}_*.json")):
        stored = json.loads(path.read_text())
        readings = [Reading(**reading) for reading in stored["evidence"].pop("readings")]
        stored["evidence"] = Evidence(readings, **stored["evidence"])
        models.append(
            Model(*(stored[field.name] for field in fields(Model) if field.default is MISSING))
        )
    models.sort(key=lambda model: (model.dataset, model.architecture, model.depth))
    for _, group in groupby(models, lambda model: (model.dataset, model.architecture)):
        family = list(group)
        # A model whose output is not finite has no score, and no margin.
        margins = np.nan_to_num([model.test_score - model.test_chance for model in family])
        for model, margin in zip(family, margins, strict=True):
            model.kept = margin / margins.max() if margins.max() > 0 else float("nan")
            model.decidable = (SOUND - FAILED) * margins.max() > model.test_error
    return models
