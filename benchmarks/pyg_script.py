"""The script that a PyG user would write in place of `osm train`.

    python pyg_script.py DATA.pt DEPTHS SEEDS EPOCHS

It trains a GCN with osm's defaults, keeps the best epoch, and prints each run's test accuracy with
the effective rank and normalised Dirichlet energy of its hidden layers.
"""

import copy
import json
import sys

import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, global_mean_pool
from torch_geometric.utils import degree

WIDTH = 32


class GCN(torch.nn.Module):
    def __init__(self, features, classes, depth, cached):
        super().__init__()
        widths = [features] + [WIDTH] * (depth - 1)
        self.convs = torch.nn.ModuleList(
            GCNConv(n, WIDTH, cached=cached, bias=False) for n in widths
        )
        self.head = torch.nn.Linear(WIDTH, classes)

    def forward(self, data, states=None):
        x = data.x
        for conv in self.convs:
            x = conv(x, data.edge_index).relu()
            if states is not None:
                states.append(x)
        return self.head(x if data.batch is None else global_mean_pool(x, data.batch))


def measure(x, edge_index):
    shares = F.normalize(torch.linalg.svdvals(x), p=1, dim=0)
    source, target = edge_index
    scaled = x / (1 + degree(source, len(x))).sqrt()[:, None]
    energy = (scaled[source] - scaled[target]).square().sum() / 2 / x.square().sum()
    return float(torch.special.entr(shares).sum().exp()), float(energy)


def fit(saved, depth, seed, epochs):
    torch.manual_seed(seed)
    data, parts = saved["data"], saved["split"]
    is_one_graph = not isinstance(data, list)
    if is_one_graph:
        batches = {part: [(data, rows)] for part, rows in parts.items()}.get
    else:

        def batches(part):
            loader = DataLoader([data[i] for i in parts[part]], 32, shuffle=part == "train")
            return ((batch, slice(None)) for batch in loader)

    @torch.no_grad()
    def accuracy(part):
        hits = [model(batch)[rows].argmax(1) == batch.y[rows] for batch, rows in batches(part)]
        return float(torch.cat(hits).float().mean())

    features = (data if is_one_graph else data[0]).num_features
    model = GCN(features, saved["classes"], depth, cached=is_one_graph)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    best, kept = -1, None
    for _ in range(epochs):
        for batch, rows in batches("train"):
            optimiser.zero_grad()
            F.cross_entropy(model(batch)[rows], batch.y[rows]).backward()
            optimiser.step()
        if (score := accuracy("validation")) > best:
            best, kept = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(kept)
    batch, states = next(iter(batches("test")))[0], []
    with torch.no_grad():
        model(batch, states)
    layers = [measure(state, batch.edge_index) for state in states]
    return {"depth": depth, "test_accuracy": accuracy("test"), "layers": layers}


def sweep(saved, depths, seeds, epochs):
    return [fit(saved, depth, seed, epochs) for depth in depths for seed in range(seeds)]


if __name__ == "__main__":
    path, depths, seeds, epochs = sys.argv[1:]
    saved = torch.load(path, weights_only=False)  # written a moment ago by the benchmark
    print(json.dumps(sweep(saved, map(int, depths.split(",")), int(seeds), int(epochs))))
