"""Layer metrics beside the same formulas in plain torch, and the whole of `osm synthetic`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.harness import MIB, Case, osm, python
from oversmooth_cli.graphs.graph import Graph

WIDTH = 128


def plain_torch(x: Any, edge_index: Any) -> dict[str, float]:
    """The default metrics as papers' code writes them, in the state's own precision."""
    import torch

    source, target = edge_index
    scaled = x / (1 + torch.bincount(source, minlength=len(x))).sqrt()[:, None]
    norm = x.square().sum().sqrt()
    dirichlet = (scaled[source] - scaled[target]).square().sum() / 2
    sigma = torch.linalg.svdvals(x)
    values = {
        "norm": norm,
        "dirichlet": dirichlet,
        "dirichlet_norm": dirichlet / norm**2,
        "mu": (x - x.mean(0)).square().sum().sqrt(),
        "mu_norm": (scaled - scaled.mean(0)).square().sum().sqrt() / norm,
        "erank": torch.special.entr(sigma / sigma.sum()).sum().exp(),
    }
    return {name: float(value) for name, value in values.items()}


def agree(ours: dict[str, float], theirs: dict[str, float]) -> None:
    np.testing.assert_allclose([ours[name] for name in theirs], [*theirs.values()], rtol=1e-3)


def one_state(load: Callable[[], Graph], width: int | None, with_peer: bool = True) -> Any:
    """A width of None is the graph's own features. Both sides start from the edge list."""
    import torch

    from oversmooth_cli.metrics import spectrum
    from oversmooth_cli.metrics.evaluate import layer_metrics

    graph = load()
    x = torch.from_numpy(graph.features if width is None else random_state(graph, width))
    arcs = torch.from_numpy(graph.adjacency.arcs)

    def ours() -> Any:
        spectrum._remembered.clear()
        return layer_metrics(x, arcs)

    return ours, partial(plain_torch, x, arcs) if with_peer else None


def many_graphs(source: str) -> Any:
    import torch

    from oversmooth_cli.metrics.evaluate import layer_metrics

    graph = inputs.dataset(source)
    x, arcs = torch.from_numpy(random_state(graph, 32)), torch.from_numpy(graph.adjacency.arcs)
    offsets = graph.adjacency.indptr
    parts = [
        (x[start:stop], arcs[:, offsets[start] : offsets[stop]] - start)
        for start, stop in pairwise(graph.graph_starts.tolist())
    ]

    def theirs() -> dict[str, float]:
        each = [plain_torch(*part) for part in parts]
        return {name: float(np.mean([row[name] for row in each])) for name in each[0]}

    return lambda: layer_metrics(x, arcs, batch=graph.graph_index), theirs


def random_state(graph: Graph, width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((graph.num_nodes, width), dtype=np.float32)


def cases() -> Iterator[Case]:
    case = partial(Case, "Default metrics", peer="plain torch", agree=agree)
    cora, grid = (partial(inputs.dataset, name) for name in ("cora", "grid:rows=200,cols=250"))
    yield case("Cora, width 32", "small", sides=lambda: one_state(cora, 32))
    yield case("Cora's 1,433 features", "small", sides=lambda: one_state(cora, None))
    yield case("PROTEINS, 1,113 graphs", "medium", sides=lambda: many_graphs("proteins"))
    yield case("grid of 50k nodes, width 64", "medium", sides=lambda: one_state(grid, 64))
    yield case(
        "169k nodes, 1.2M edges, width 128",
        "large",
        sides=lambda: one_state(inputs.arxiv_sized, WIDTH),
        target=15,
        slow_peer=True,
        memory_target_mib=3 * 169_343 * WIDTH * 4 / MIB,
    )
    million = partial(inputs.random_graph, 1_000_000, 10_000_000)
    yield case(
        "1M nodes, 10M edges, width 128",
        "large",
        sides=lambda: one_state(million, WIDTH, with_peer=False),
        agree=None,
        heavy=True,
        memory_target_mib=8 * 1024,
    )
    yield Case(
        "osm synthetic",
        "the defaults",
        "small",
        "import torch",
        lambda: (osm("synthetic"), python("-c", "import torch")),
        target=1 / 1.5,
    )
