"""Models for datasets of many graphs, and for heterogeneous graphs."""

import torch
import torch_geometric.nn as gnn
from torch import nn

from tests.engine.foreign.models_pyg import Encoded, gcn, mlp
from tests.engine.foreign.zoo import CLASSES, WIDTH, keep, papers_and_authors, stack


class Pooled(Encoded):
    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        x = keep(self.convs[0](x, edge_index).relu())
        x = keep(self.convs[1](x, edge_index).relu())
        x = keep(self.convs[2](x, edge_index))
        return self.head(gnn.global_mean_pool(x, batch))

    def truth(self, data):
        return self(data.x, data.edge_index, data.batch)


class ReadoutAtEveryLayer(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.GINConv(mlp()), head=2 * WIDTH)

    def forward(self, batch):
        x, score = self.encoder(batch.x), 0
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = keep(norm(conv(x, batch.edge_index)).relu())
            pooled = [gnn.global_add_pool(x, batch.batch), gnn.global_max_pool(x, batch.batch)]
            score = score + self.head(torch.cat(pooled, 1))
        return score

    truth = forward


class VirtualNodeBefore(Pooled):
    def __init__(self):
        super().__init__()
        self.virtual, self.updates = nn.Embedding(1, WIDTH), stack(mlp)

    def forward(self, x, edge_index, batch):
        virtual = self.virtual(torch.zeros(int(batch[-1]) + 1, dtype=torch.long))
        x = self.encoder(x)
        for conv, norm, update in zip(self.convs, self.norms, self.updates, strict=True):
            given = x + virtual[batch]
            x = keep(norm(conv(given, edge_index)).relu() + given)
            virtual = update(gnn.global_add_pool(given, batch) + virtual)
        return self.head(gnn.global_mean_pool(x, batch))


class VirtualNodeAfter(VirtualNodeBefore):
    def forward(self, x, edge_index, batch):
        virtual = self.virtual.weight.expand(int(batch[-1]) + 1, -1)
        x = self.encoder(x)
        for conv, update in zip(self.convs, self.updates, strict=True):
            x = conv(x, edge_index).relu()
            virtual = virtual + update(gnn.global_mean_pool(x, batch))
            x = keep(x + virtual[batch])
        return self.head(gnn.global_mean_pool(x, batch))


class GPS(Pooled):
    def __init__(self):
        Encoded.__init__(self, lambda: gnn.GPSConv(WIDTH, gcn(), heads=2))

    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(conv(x, edge_index, batch))
        return self.head(gnn.global_add_pool(x, batch))


class AttentionReadout(Pooled):
    def __init__(self):
        Encoded.__init__(self, head=2 * WIDTH)
        self.readout = gnn.Set2Set(WIDTH, processing_steps=2)

    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(conv(x, edge_index).tanh())
        return self.head(self.readout(x, batch))


GRAPH_MODELS = {
    "pooling": Pooled,
    "readout at every layer": ReadoutAtEveryLayer,
    "virtual node before the layer": VirtualNodeBefore,
    "virtual node after the layer": VirtualNodeAfter,
    "GPS": GPS,
    "Set2Set": AttentionReadout,
}

METADATA = papers_and_authors().metadata()


def keep_all(states):
    return {node_type: keep(state, node_type) for node_type, state in states.items()}


class ByRelation(nn.Module):
    def __init__(self, make=None):
        super().__init__()
        self.convs = stack(make or self.layer)
        self.head = nn.Linear(WIDTH, CLASSES)

    @staticmethod
    def layer():
        cites, writes, by = METADATA[1]
        return gnn.HeteroConv(
            {
                cites: gcn(-1),
                writes: gnn.SAGEConv((-1, -1), WIDTH),
                by: gnn.GATConv((-1, -1), WIDTH, add_self_loops=False),
            }
        )

    def forward(self, x_dict, edge_index_dict):
        for conv in self.convs:
            x_dict = keep_all({key: x.relu() for key, x in conv(x_dict, edge_index_dict).items()})
        return self.head(x_dict["paper"])

    def truth(self, data):
        return self(data.x_dict, data.edge_index_dict)


class ForOneType(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = gnn.SAGEConv((-1, -1), WIDTH), gnn.SAGEConv((-1, -1), CLASSES)
        self.act = nn.ReLU()

    def forward(self, x, edge_index):
        return self.conv2(self.act(self.conv1(x, edge_index)), edge_index)


def converted():
    model = gnn.to_hetero(ForOneType(), METADATA)

    def truth(data):
        hooks = [
            act.register_forward_hook(lambda _, args, state, key=key: keep(state, key))
            for key, act in model.act.items()
        ]
        keep_all(model(data.x_dict, data.edge_index_dict))
        for hook in hooks:
            hook.remove()

    model.truth = truth
    return model


TYPED_MODELS = {
    "HeteroConv": ByRelation,
    "to_hetero": converted,
    "HGT": lambda: ByRelation(lambda: gnn.HGTConv(-1, WIDTH, METADATA, heads=2)),
    "HAN": lambda: ByRelation(lambda: gnn.HANConv(-1, WIDTH, METADATA, heads=2)),
}
