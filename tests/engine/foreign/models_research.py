"""Models in the styles of papers' code, written after the rules and not for them."""

import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter, softmax, to_dense_adj

from tests.engine.foreign.models_plain import Plain, TakesMatrix, dense, normalised, weight
from tests.engine.foreign.models_pyg import AnyLayer, Encoded, gcn, mlp
from tests.engine.foreign.zoo import CLASSES, EDGE_FEATURES, FEATURES, WIDTH, keep, stack


class GradientGating(Encoded):
    def forward(self, x, edge_index):
        x = self.encoder(x).relu()
        for _ in range(3):
            update = self.convs[0](x, edge_index).relu()
            g = self.convs[1](x, edge_index).relu()
            gaps = (g[edge_index[0]] - g[edge_index[1]]).abs() ** 2.5
            rate = scatter(gaps, edge_index[0], 0, len(x), "mean").tanh()
            x = keep((1 - rate) * x + rate * update)
        return self.head(x)


class Oscillators(Encoded):
    def forward(self, x, edge_index):
        x = velocity = self.encoder(x)
        for conv in self.convs:
            velocity = velocity + 0.5 * (conv(x, edge_index).relu() - velocity - x)
            x = keep(x + 0.5 * velocity)
        return self.head(x)


class LearnedHopWeights(gnn.MessagePassing):
    def __init__(self):
        super().__init__()
        self.mlp, self.shares = mlp(FEATURES, CLASSES), weight(5)

    def forward(self, x, edge_index):
        edge_index, norm = gcn_norm(edge_index, num_nodes=len(x))
        x = self.mlp(x)
        total = x * self.shares[0]
        for hop in range(1, 5):
            x = keep(self.propagate(edge_index, x=x, norm=norm))
            total = total + self.shares[hop] * x
        return total.log_softmax(1)

    def message(self, x_j, norm):
        return norm.view(-1, 1) * x_j


class AdaptiveHops(TakesMatrix):
    def forward(self, x, adj):
        hops = [self.encoder(x)]
        for _ in range(4):
            hops.append(keep(adj @ hops[-1]))
        stacked = torch.stack(hops, dim=1)
        scores = self.lins[0](stacked).sum(-1).sigmoid().unsqueeze(1)
        return self.head(torch.matmul(scores, stacked).squeeze(1))


class InlineGCNII(TakesMatrix):
    def forward(self, x, adj):
        h = first = self.encoder(x).relu()
        for number, lin in enumerate(self.lins, 1):
            support = 0.9 * torch.spmm(adj, h) + 0.1 * first
            h = keep(F.relu(lin(support) / number + (1 - 1 / number) * support))
        return self.head(h)


class TwoNeighbourhoods(TakesMatrix):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(7 * WIDTH, CLASSES)

    def forward(self, x, adj):
        adj = adj.to_dense()
        two_hops = adj @ adj
        first = self.encoder(x).relu()
        second = keep(torch.cat([adj @ first, two_hops @ first], 1))
        third = keep(torch.cat([adj @ second, two_hops @ second], 1))
        return self.head(torch.cat([first, second, third], 1))


class LowAndHighPass(TakesMatrix):
    def forward(self, x, adj):
        x = self.encoder(x)
        for _ in range(3):
            low, high, own = (lin(x) for lin in self.lins)
            channels = [(adj @ low).relu(), (high - adj @ high).relu(), own.relu()]
            shares = torch.cat([c.mean(1, keepdim=True) for c in channels], 1).softmax(1)
            x = keep(sum(shares[:, k, None] * channel for k, channel in enumerate(channels)))
        return self.head(x)


class DenselyConnected(nn.Module):
    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(gcn(FEATURES + number * WIDTH) for number in range(3))
        self.head = nn.Linear(FEATURES + 3 * WIDTH, CLASSES)

    def forward(self, x, edge_index):
        for conv in self.convs:
            x = keep(torch.cat([x, conv(x, edge_index).relu()], dim=-1))
        return self.head(x)


class ProjectedSkipEverySecondLayer(Encoded):
    def forward(self, x, edge_index):
        x = old = self.encoder(x)
        for number in range(4):
            x = self.norms[0](self.convs[number % 3](x, edge_index)).relu()
            if number % 2:
                x = old = x + old
            keep(x)
        return self.head(x)


class ActivationAtTheTopOfTheLoop(Encoded):
    def forward(self, x, edge_index):
        x = self.convs[0](self.encoder(x), edge_index)
        for conv in self.convs[1:]:
            x = conv(keep(x.relu()), edge_index)
        return self.head(keep(x.relu()))


class FlatListOfLayers(nn.Module):
    def __init__(self):
        super().__init__()
        layers = [
            gcn(FEATURES),
            nn.PReLU(),
            gcn(),
            nn.LayerNorm(WIDTH),
            nn.PReLU(),
            gcn(),
            nn.PReLU(),
        ]
        self.layers = nn.ModuleList([*layers, nn.Dropout(), nn.Linear(WIDTH, CLASSES)])

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = layer(x, edge_index) if isinstance(layer, gnn.MessagePassing) else layer(x)
            if isinstance(layer, nn.PReLU):
                keep(x)
        return x


class TransformerBlocks(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.TransformerConv(WIDTH, WIDTH, beta=True))
        self.feed_forward, self.second = stack(mlp), stack(lambda: nn.LayerNorm(WIDTH))

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for number, conv in enumerate(self.convs):
            x = x + conv(self.norms[number](x), edge_index)
            x = keep(x + self.feed_forward[number](self.second[number](x)))
        return self.head(self.norms[0](x))


class LinearBranchBeside(Encoded):
    def __init__(self):
        super().__init__()
        self.lins = stack(lambda: nn.Linear(WIDTH, WIDTH))

    def forward(self, x, edge_index):
        x, total = self.encoder(x), 0
        for conv, lin, norm in zip(self.convs, self.lins, self.norms, strict=True):
            x = keep(norm(conv(x, edge_index) + lin(x)).relu())
            total = total + x
        return self.head(total)


class BothDirections(Encoded):
    def __init__(self):
        super().__init__()
        self.backwards = stack(lambda: gnn.SAGEConv(WIDTH, WIDTH))

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for along, against in zip(self.convs, self.backwards, strict=True):
            x = keep((0.7 * along(x, edge_index) + 0.3 * against(x, edge_index.flip(0))).relu())
        return self.head(x)


class AlternatingDirections(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.SAGEConv(WIDTH, WIDTH))

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            x, edge_index = keep(conv(x, edge_index).relu()), edge_index.flip(0)
        return self.head(x)


class LearnedEdgeWeights(Encoded):
    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            weights = F.cosine_similarity(x[edge_index[0]], x[edge_index[1]]).abs()
            x = keep(conv(x, edge_index, weights).relu())
        return self.head(x)


class WithEdgeStates(Plain):
    def __init__(self):
        super().__init__(2 * WIDTH)
        self.edge_encoder, self.edge_mlps = (
            nn.Linear(EDGE_FEATURES, WIDTH),
            stack(lambda: mlp(3 * WIDTH)),
        )

    def forward(self, graph):
        (row, col), x, e = (
            graph.edge_index,
            self.encoder(graph.x),
            self.edge_encoder(graph.edge_attr),
        )
        for edge_mlp, lin in zip(self.edge_mlps, self.lins, strict=True):
            e = e + edge_mlp(torch.cat([x[row], x[col], e], 1))
            x = keep(x + lin(torch.cat([x, scatter(e, col, 0, len(x))], 1)).relu())
        return self.head(x)

    truth = forward


class GatedEdges(WithEdgeStates):
    def forward(self, graph):
        (row, col), x, e = (
            graph.edge_index,
            self.encoder(graph.x),
            self.edge_encoder(graph.edge_attr),
        )
        for edge_mlp in self.edge_mlps:
            e = edge_mlp(torch.cat([x[row], x[col], e], 1))
            gate = e.sigmoid()
            mean = scatter(gate * x[row], col, 0, len(x)) / (scatter(gate, col, 0, len(x)) + 1e-6)
            x = keep(x + F.layer_norm(x + mean, [WIDTH]).relu())
        return self.head(x)

    truth = forward


class MovesCoordinates(Plain):
    def __init__(self):
        super().__init__(2 * WIDTH)
        self.edge_mlps, self.push = stack(lambda: mlp(2 * WIDTH + 1)), nn.Linear(WIDTH, 1)

    def forward(self, x, pos, edge_index):
        (row, col), x = edge_index, self.encoder(x)
        for edge_mlp, lin in zip(self.edge_mlps, self.lins, strict=True):
            gap = pos[row] - pos[col]
            messages = edge_mlp(torch.cat([x[row], x[col], gap.norm(dim=1, keepdim=True)], 1))
            pos = pos + scatter(gap * self.push(messages), row, 0, len(x), "mean")
            x = keep(x + lin(torch.cat([x, scatter(messages, row, 0, len(x))], 1)))
        return self.head(x)

    def truth(self, data):
        return self(data.x, data.pos, data.edge_index)


class RecurrentUpdate(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.head = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.conv = gnn.NNConv(WIDTH, WIDTH, mlp(EDGE_FEATURES, WIDTH * WIDTH), aggr="mean")
        self.gru = nn.GRU(WIDTH, WIDTH)

    def forward(self, data):
        out = self.encoder(data.x).relu()
        hidden = out.unsqueeze(0)
        for _ in range(3):
            messages = self.conv(out, data.edge_index, data.edge_attr).relu()
            out, hidden = self.gru(messages.unsqueeze(0), hidden)
            out = keep(out.squeeze(0))
        return self.head(out)

    truth = forward


class WritesIntoItsData(Encoded):
    def forward(self, batch):
        batch.x = self.encoder(batch.x.mul_(2))
        for conv in self.convs:
            batch.x = keep(conv(batch.x, batch.edge_index).relu())
        return self.head(batch.x), batch.y

    def truth(self, data):
        return self(data.clone())


class Checkpointed(Encoded):
    def block(self, number, x, edge_index):
        return x + self.convs[number].forward(x, edge_index).relu()

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for number in range(3):
            x = keep(checkpoint(self.block, number, x, edge_index, use_reentrant=False))
        return {"embedding": x, "logits": self.head(x)}


class OwnBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, arcs, values, x):
        matrix = torch.sparse_coo_tensor(arcs, values, (len(x), len(x)), check_invariants=True)
        return torch.matmul(matrix, x)


class SparseAttentionHeads(Plain):
    def forward(self, x, edge_index):
        x = self.encoder(x)
        for _ in range(2):
            heads = []
            for lin in self.lins[:2]:
                h = lin(x)[:, : WIDTH // 2]
                scores = (-F.leaky_relu((h[edge_index[0], :] * h[edge_index[1], :]).sum(1))).exp()
                total = OwnBackward.apply(edge_index, scores, torch.ones(len(x), 1))
                heads.append(F.elu(OwnBackward.apply(edge_index, scores, h).div(total)))
            x = keep(torch.cat(heads, 1))
        return self.head(x)


class SoftmaxOverSenders(Plain):
    def forward(self, x, edge_index):
        (row, col), x = edge_index, self.encoder(x)
        for lin in self.lins:
            h = lin(x)
            shares = softmax((h[row] * h[col]).sum(1, keepdim=True), row, num_nodes=len(x))
            x = keep(scatter(shares * h[row], col, 0, len(x)).relu())
        return self.head(x)


class NeighbourTable(Plain):
    def forward(self, x, edge_index):
        table = to_dense_adj(edge_index)[0].topk(2, dim=1).indices
        x = self.encoder(x)
        for lin in self.lins:
            x = keep(lin(x + x[table].mean(1)).relu())
        return self.head(x)


class LoopOverNodes(Plain):
    def forward(self, x, edge_index):
        x = self.encoder(x)
        for lin in self.lins[:2]:
            means = [x[edge_index[0, edge_index[1] == v]].mean(0) for v in range(len(x))]
            x = keep(lin(torch.stack(means)).relu())
        return self.head(x)


class BroadcastAndSum(Plain):
    def forward(self, x, edge_index):
        adj, x = to_dense_adj(edge_index)[0], self.encoder(x)
        for lin in self.lins:
            x = keep((adj[:, :, None] * lin(x)[None]).amax(1).tanh())
        return self.head(x)


class ChannelsFirst(Plain):
    def __init__(self):
        super().__init__()
        self.lins = stack(lambda: nn.Conv1d(WIDTH, WIDTH, 1))

    def forward(self, x, edge_index):
        adj, x = to_dense_adj(edge_index), self.encoder(x).t()[None]
        for lin in self.lins:
            x = torch.bmm(lin(x), adj).relu()
            keep(x[0].t())
        return self.head(x[0].t())


class MaskedTransformer(Plain):
    def __init__(self):
        super().__init__()
        self.blocks = stack(lambda: nn.TransformerEncoderLayer(WIDTH, 2, 16, batch_first=True))

    def forward(self, x, edge_index):
        hidden = (to_dense_adj(edge_index)[0] + torch.eye(len(x))) == 0
        x = self.encoder(x)[None]
        for block in self.blocks:
            x = block(x, hidden)
            keep(x[0])
        return self.head(x[0])


class DenseLayers(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.DenseSAGEConv(WIDTH, WIDTH))

    def forward(self, x, adj, mask=None):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = conv(x, adj, mask).relu()
            x = norm(x.view(-1, WIDTH)).view(x.shape)
            keep(x[0])
        return self.head(x)

    def truth(self, data):
        return self(data.x, dense(data))


class HoldsItsGraph(Plain):
    def __init__(self, data):
        super().__init__()
        self.register_buffer("adj", normalised(dense(data)).to_sparse())

    def forward(self, x):
        x = self.encoder(x)
        for lin in self.lins:
            x = keep(torch.sparse.mm(self.adj, lin(x)).relu())
        return self.head(x)

    def truth(self, data):
        return self(data.x)


class UsersAndItems(HoldsItsGraph):
    def __init__(self, data):
        super().__init__(data)
        self.users, self.items = nn.Embedding(3, WIDTH), nn.Embedding(data.num_nodes - 3, WIDTH)

    def forward(self):
        states = [torch.cat([self.users.weight, self.items.weight])]
        for _ in range(3):
            states.append(keep(torch.sparse.mm(self.adj, states[-1])))
        return torch.stack(states, 1).mean(1).split([3, len(self.adj) - 3])

    def truth(self, data):
        return self()


class EmbeddingTable(Encoded):
    def __init__(self, data):
        super().__init__(gnn.LGConv)
        self.table = nn.Embedding(data.num_nodes, WIDTH)

    def forward(self, edge_index):
        x = self.table.weight
        out = x / 4
        for conv in self.convs:
            x = keep(conv(x, edge_index))
            out = out + x / 4
        return out

    def truth(self, data):
        return self(data.edge_index)


class OneStep(Encoded):
    def forward(self, x, edge_index):
        return self.head(keep(self.convs[0](self.encoder(x), edge_index).relu()))


class OneStepInline(TakesMatrix):
    def forward(self, x, adj):
        return self.head(keep(self.encoder(adj @ x).relu()))


class Wrapped(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *args, **kwargs):
        return self.inner(*args, **kwargs).log_softmax(-1)


class SkipInTheLastLayerOnly(Encoded):
    def __init__(self):
        super().__init__()
        self.first = gcn(FEATURES)

    def forward(self, x, edge_index):
        h = keep(self.first(x, edge_index).relu())
        return self.head(keep(self.convs[0](h, edge_index).relu() + h))


class TwoTowers(Encoded):
    def __init__(self):
        super().__init__(head=2 * WIDTH)
        self.others = stack(lambda: gnn.GATConv(WIDTH, WIDTH))

    def forward(self, x, edge_index):
        a = b = self.encoder(x)
        for conv in self.convs:
            a = keep(conv(a, edge_index).relu())
        for conv in self.others:
            b = conv(b, edge_index).relu()
        return self.head(torch.cat([a, b], 1))


class ScoredPooling(Encoded):
    def __init__(self):
        super().__init__()
        self.pool = gnn.SAGPooling(WIDTH, 0.5)

    def forward(self, x, edge_index):
        x = keep(self.convs[0](self.encoder(x), edge_index).relu())
        x = keep(self.convs[1](x, edge_index).relu())
        x, edge_index, *_ = self.pool(x, edge_index)
        return self.head(self.convs[2](x, edge_index).mean(0, keepdim=True))


def any_layer(make):
    return lambda data: AnyLayer(make)


DEGREES = torch.tensor([1, 2, 5, 3])
_WRITTEN = [
    *(GradientGating, Oscillators, LearnedHopWeights, AdaptiveHops, InlineGCNII),
    *(TwoNeighbourhoods, LowAndHighPass, DenselyConnected, ProjectedSkipEverySecondLayer),
    *(ActivationAtTheTopOfTheLoop, FlatListOfLayers, TransformerBlocks, LinearBranchBeside),
    *(BothDirections, AlternatingDirections, LearnedEdgeWeights, WithEdgeStates, GatedEdges),
    *(MovesCoordinates, RecurrentUpdate, WritesIntoItsData, Checkpointed, SparseAttentionHeads),
    *(SoftmaxOverSenders, NeighbourTable, LoopOverNodes, BroadcastAndSum, ChannelsFirst),
    *(MaskedTransformer, DenseLayers, OneStep, OneStepInline, SkipInTheLastLayerOnly),
    *(TwoTowers, ScoredPooling),
]
# Each is built from the graph.
RESEARCH_MODELS = {
    **{kind.__name__: lambda data, kind=kind: kind() for kind in _WRITTEN},
    **{kind.__name__: kind for kind in (HoldsItsGraph, UsersAndItems, EmbeddingTable)},
    "wrapped one step": lambda data: Wrapped(OneStep()),
    "PNA": any_layer(
        lambda: gnn.PNAConv(WIDTH, WIDTH, ["mean", "std"], ["amplification"], DEGREES, towers=2)
    ),
    "LSTM aggregation": any_layer(
        lambda: gnn.SAGEConv(WIDTH, WIDTH, "lstm", flow="target_to_source")
    ),
    "median": any_layer(lambda: gnn.SAGEConv(WIDTH, WIDTH, "median")),
    "set transformer": any_layer(
        lambda: gnn.SAGEConv(
            WIDTH, WIDTH, gnn.SetTransformerAggregation(WIDTH), flow="target_to_source"
        )
    ),
    "EdgeConv": any_layer(lambda: gnn.EdgeConv(mlp(2 * WIDTH))),
    "ResGated": any_layer(lambda: gnn.ResGatedGraphConv(WIDTH, WIDTH)),
    "AGNN": any_layer(gnn.AGNNConv),
    "ARMA": any_layer(lambda: gnn.ARMAConv(WIDTH, WIDTH, num_stacks=2)),
    "EGConv": any_layer(lambda: gnn.EGConv(WIDTH, WIDTH, ["symnorm", "max"], num_heads=2)),
    "FiLM": any_layer(lambda: gnn.FiLMConv(WIDTH, WIDTH)),
    "FeaSt": any_layer(lambda: gnn.FeaStConv(WIDTH, WIDTH, heads=2)),
    "MFConv": any_layer(lambda: gnn.MFConv(WIDTH, WIDTH, max_degree=4)),
    "LEConv": any_layer(lambda: gnn.LEConv(WIDTH, WIDTH)),
    "ClusterGCN": any_layer(lambda: gnn.ClusterGCNConv(WIDTH, WIDTH, 0.5)),
    "SuperGAT": any_layer(lambda: gnn.SuperGATConv(WIDTH, WIDTH)),
    "DirGNN": any_layer(lambda: gnn.DirGNNConv(gcn())),
    "AntiSymmetric": any_layer(lambda: gnn.AntiSymmetricConv(WIDTH)),
    "ChebConv": any_layer(lambda: gnn.ChebConv(WIDTH, WIDTH, K=2)),
    "GeneralConv": any_layer(lambda: gnn.GeneralConv(WIDTH, WIDTH, attention=True, heads=2)),
}
