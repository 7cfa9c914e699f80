"""`osm receptive-field`: influence, the structural table and the whole command."""

import numpy as np

from benchmarks import inputs
from benchmarks.harness import Case, Sampled, osm, python
from benchmarks.sweep import SCRIPT, as_pyg

HOPS = 6
BLOCKS = "sbm:n=20000,degree=8,blocks=5,features=64"


def cases():
    yield influence_case("cora", "small", "GCN", 4, nodes=20)
    yield influence_case("cora", "small", "GCN", 4, nodes=200)
    yield influence_case("cora", "small", "GCN", 2, nodes=500)
    yield influence_case("cora", "small", "GAT", 4, nodes=100)
    yield influence_case("cora", "small", "GraphSAGE", 4, nodes=50)
    yield influence_case("pubmed", "medium", "GCN", 4, nodes=100)
    yield influence_case("minesweeper", "medium", "GraphSAGE", 4, nodes=500)
    yield influence_case(BLOCKS, "medium", "GCN", 3, nodes=200)
    yield _structure("cora", "small", peer_nodes=1000)
    yield _structure("pubmed", "medium", peer_nodes=500, target=30)
    yield _structure("grid:rows=300,cols=300", "medium", peer_nodes=5000)
    yield _structure("ba:n=1000000,m=2", "large", peer_nodes=8, samples=256)
    peer = "200 PyG epochs of a 16-layer GCN"
    yield Case("`osm receptive-field`", "cora", "small", peer, _command, 1, slow_peer=True)


def influence_case(source, size, kind, depth, nodes, device="cpu"):
    """Each side starts from the same PyG model and ends with the influence by hop."""

    def sides():
        import torch
        import torch_geometric.nn
        from torch_geometric.data import Data
        from torch_geometric.utils import total_influence

        from oversmooth_cli.engine.foreign.subject import ForeignSubject
        from oversmooth_cli.engine.influence.traced import TracedRun
        from oversmooth_cli.receptive.localisation import localise

        graph = inputs.dataset(source)
        data = Data(torch.tensor(graph.features), torch.tensor(graph.edge_index)).to(device)
        torch.manual_seed(0)
        shape = (data.num_features, 32, depth, graph.num_classes)
        model = getattr(torch_geometric.nn, kind)(*shape).eval().to(device)
        # These are the nodes that total_influence draws under this seed.
        torch.manual_seed(0)
        centres = np.sort(torch.randperm(graph.num_nodes)[:nodes].numpy())
        subject = ForeignSubject(model, graph)

        def ours():
            sensitivity = TracedRun(subject).sensitivity(centres)
            return localise(graph.adjacency, sensitivity, depth, graph.num_nodes).radius.value[0]

        def peer():
            torch.manual_seed(0)
            return total_influence(model, data, depth, num_samples=nodes)[1]

        return ours, peer

    # PyG cuts the graph at the last hop, which changes the degrees there, so it is not exact.
    def agree(ours, peer):
        return abs(ours - peer) < 0.1 * peer

    title = f"{source}, {depth}-layer {kind}, {nodes} nodes"
    return Case("Influence by hop", title, size, "PyG total_influence", sides, 10, agree)


def _structure(source, size, peer_nodes, samples=None, target=2):
    """Ours gives every column. The peer only searches, from a sample, and its time is scaled up."""

    def sides():
        import networkx as nx

        from oversmooth_cli.receptive.structure import measure_structure

        graph = inputs.dataset(source)
        network, count = nx.Graph(graph.adjacency.edges.T.tolist()), samples or graph.num_nodes
        sources = np.random.default_rng(0).choice(network, peer_nodes, replace=False).tolist()

        def search():
            return [len(nx.single_source_shortest_path_length(network, v, HOPS)) for v in sources]

        def ours():
            return measure_structure(graph, HOPS, samples=count).columns["size"].value[HOPS]

        return ours, Sampled(search, peer_nodes / count)

    def agree(ours, peer):
        return abs(ours - np.mean(peer)) <= 4 * np.std(peer) / np.sqrt(len(peer)) + 1e-9

    title = f"{source}, {samples or 'all'} nodes"
    job = f"Structure at {HOPS} hops"
    return Case(job, title, size, "NetworkX BFS", sides, target, agree, slow_peer=True)


def _command():
    import torch

    path = inputs.scratch() / "cora.pt"
    torch.save(as_pyg("cora"), path)
    return osm("receptive-field", "--graph", "cora"), python("-P", SCRIPT, path, 16, 1, 200)
