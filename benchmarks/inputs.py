"""Seeded inputs that several areas share."""

import atexit
import os
import shutil
import tempfile
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from benchmarks.harness import UnavailableError
from oversmooth_cli.errors import InputError
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.graph import Graph, Split


@cache
def scratch() -> Path:
    """A folder for files that cases write, removed at the end."""
    folder = Path(tempfile.mkdtemp(prefix="osm-benchmarks-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@cache
def dataset(source: str) -> Graph:
    """Any `--graph` text. `chameleon` and `texas` are read from `$OSM_DATA_DIR/npz`."""
    from oversmooth_cli.graphs.load import load_graph

    files = {"chameleon": "chameleon_filtered.npz", "texas": "texas.npz"}
    if source in files:
        source = str(Path(os.environ.get("OSM_DATA_DIR", ""), "npz", files[source]))
    try:
        return load_graph(source)
    except InputError as error:
        raise UnavailableError(f"cannot load {Path(source).name}") from error


@lru_cache(maxsize=2)
def random_graph(nodes: int, edges: int, skew: float = 0.0) -> Graph:
    """About `edges` edges. Node i's expected degree goes as i^-skew, so 0.5 and up gives hubs."""
    rng = np.random.default_rng(0)
    ends = (nodes * rng.random((2, edges)) ** (1 / (1 - skew))).astype(np.int64)
    adjacency = Adjacency.from_arcs(rng.permutation(nodes)[ends], nodes)
    return Graph(nodes, adjacency.arcs, name=f"random graph of {nodes:,} nodes")


def arxiv_sized() -> Graph:
    """The size of ogbn-arxiv, 169k nodes and 1.2M edges, with heavy-tailed degrees."""
    return random_graph(169_343, 1_200_000, skew=0.5)


def with_task(graph: Graph, width: int = 128, classes: int = 8) -> Graph:
    """Add random labels, dense features that hint at them, and a 60/20/20 split."""
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=graph.num_nodes)
    features = rng.standard_normal((graph.num_nodes, width), dtype=np.float32)
    features += 0.2 * rng.standard_normal((classes, width), dtype=np.float32)[labels]
    cuts = [int(share * graph.num_nodes) for share in (0.6, 0.8)]
    split = Split(*map(np.sort, np.split(rng.permutation(graph.num_nodes), cuts)))
    return replace(graph, features=features, labels=labels, splits=(split,))
