"""The one way from whatever a user names to a Graph."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from oversmooth_cli.graphs.arcs import simple_graph
from oversmooth_cli.graphs.generators import GENERATORS
from oversmooth_cli.graphs.graph import Graph, Split
from oversmooth_cli.registry import parse_spec, typed_options


def load_graph(
    source: Any,
    *,
    features: Any = None,
    labels: Any = None,
    data_dir: str | Path | None = None,
    seed: int = 0,
) -> Graph:
    if isinstance(source, Graph):
        return source
    root = Path(data_dir or os.environ["OSM_DATA_DIR"])
    key = source.lower().removeprefix("tu:")
    for name in ("Cora", "CiteSeer", "PubMed"):
        if key == name.lower():
            from oversmooth_cli.graphs.datasets.planetoid import read_planetoid

            return replace(read_planetoid(root / name / "raw", name), name=key)
    if key in ("mutag", "enzymes", "proteins"):
        from oversmooth_cli.graphs.datasets.tu import read_tu

        return replace(read_tu(root / key.upper() / "raw", key.upper(), key == "enzymes"), name=key)
    files = {
        "minesweeper": "minesweeper/raw/minesweeper.npz",
        "texas": "npz/texas.npz",
        "chameleon": "npz/chameleon_filtered.npz",
    }
    if key in files:
        z = np.load(root / files[key])
        masks = zip(z["train_masks"], z["val_masks"], z["test_masks"], strict=True)
        return replace(
            simple_graph(len(z["node_labels"]), z["edges"].T),
            name=key,
            features=z["node_features"],
            labels=z["node_labels"],
            score="roc_auc" if key == "minesweeper" else "accuracy",
            splits=tuple(Split(*map(np.flatnonzero, m)) for m in masks),
        )
    name, options = parse_spec(source)
    generate = GENERATORS.get(name)
    return replace(generate(seed, **typed_options(name, options, generate)), name=source)
