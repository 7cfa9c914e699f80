"""Node models built from PyG's layers, each written in another way."""

import torch
import torch.nn.functional as F
import torch_geometric.nn as gnn
from torch import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from tests.engine.foreign.zoo import CLASSES, EDGE_FEATURES, FEATURES, WIDTH, keep, stack


def gcn(inputs=WIDTH, outputs=WIDTH, **options):
    return gnn.GCNConv(inputs, outputs, **options)


def mlp(inputs=WIDTH, outputs=WIDTH):
    return nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, outputs))


def hop(x, edge_index):
    """P x, by a route that shares nothing with PyG's message passing."""
    arcs, weights = gcn_norm(edge_index, num_nodes=len(x))
    return torch.zeros(len(x), len(x)).index_put((arcs[1], arcs[0]), weights) @ x


class Encoded(nn.Module):
    def __init__(self, make_conv=gcn, head=WIDTH):
        super().__init__()
        self.encoder = nn.Linear(FEATURES, WIDTH)
        self.convs = stack(make_conv)
        self.norms = stack(lambda: nn.BatchNorm1d(WIDTH))
        self.head = mlp(head, CLASSES)


class ModuleListLoop(nn.Module):
    operator, ends_in_logits = "dad", True

    def __init__(self, **options):
        super().__init__()
        sizes = [FEATURES, WIDTH, WIDTH, CLASSES]
        self.convs = nn.ModuleList(gcn(sizes[i], sizes[i + 1], **options) for i in range(3))

    def forward(self, x, edge_index):
        for conv in self.convs[:-1]:
            x = keep(F.relu(conv(x, edge_index)))
            x = F.dropout(x, 0.5, self.training)
        return keep(self.convs[-1](x, edge_index)).log_softmax(-1)


class NamedLayers(nn.Module):
    operator, ends_in_logits = "dad", True

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = gcn(FEATURES), gcn(WIDTH, CLASSES)

    def forward(self, data):
        x, edge_index = data.x, data.edge_index
        x = keep(torch.tanh(self.conv1(x, edge_index)))
        return keep(self.conv2(x, edge_index))

    truth = forward


class NormActivationHead(Encoded):
    operator = "dad"

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = keep(F.relu(norm(conv(x, edge_index)), inplace=True))
        return self.head(x)


class OneConvolutionReused(Encoded):
    operator = "dad"

    def forward(self, x, edge_index):
        x = self.encoder(x).relu()
        for _ in range(4):
            x = keep(F.elu(self.convs[0](x, edge_index)))
        return self.head(x)


class PostActivationResidual(Encoded):
    operator = "dad"

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(x + conv(x, edge_index).relu())
        return self.head(self.norms[0](x))


class ActivationAfterResidual(Encoded):
    operator = "dad"

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            h = conv(x, edge_index)
            h += x
            x = keep(norm(h).relu_())
        return self.head(x)


class PreActivationResidual(Encoded):
    operator = "dad"

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = keep(x + conv(norm(x).relu(), edge_index))
        return self.head(self.norms[0](x).relu())


class DeeperGCN(nn.Module):
    operator = "da"

    def __init__(self):
        super().__init__()
        self.encoder, self.head = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.layers = stack(
            lambda: gnn.DeepGCNLayer(
                gnn.GENConv(WIDTH, WIDTH, learn_t=True, norm="layer"),
                nn.LayerNorm(WIDTH),
                nn.ReLU(),
            )
        )

    def forward(self, x, edge_index):
        first = self.layers[0]
        x = keep(first.conv(self.encoder(x), edge_index))
        for layer in self.layers[1:]:
            x = keep(layer(x, edge_index))
        return self.head(first.act(first.norm(x)))


class JumpingKnowledge(Encoded):
    operator = "dad"

    def __init__(self, mode="cat"):
        super().__init__(head=3 * WIDTH if mode == "cat" else WIDTH)
        self.jump = sum if mode == "sum" else gnn.JumpingKnowledge(mode, WIDTH, 3)

    def forward(self, x, edge_index):
        x, states = self.encoder(x), []
        for conv in self.convs:
            x = keep(conv(x, edge_index).relu())
            states.append(x)
        return self.head(self.jump(states))


class Attention(nn.Module):
    operator, ends_in_logits = "da", True

    def __init__(self, layer=gnn.GATConv):
        super().__init__()
        self.first = layer(FEATURES, WIDTH // 2, heads=2)
        self.second = layer(WIDTH, WIDTH // 2, heads=2)
        self.last = layer(WIDTH, CLASSES, heads=2, concat=False)

    def forward(self, x, edge_index):
        x = keep(F.elu(self.first(x, edge_index)))
        x = keep(F.elu(self.second(x, edge_index)))
        return keep(self.last(x, edge_index))


class AnyLayer(Encoded):
    def __init__(self, make_conv, operator=None):
        super().__init__(make_conv)
        self.operator = operator

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(F.gelu(conv(x, edge_index)))
        return self.head(x)


class GINWithoutOuterActivation(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.GINConv(mlp(), train_eps=True))

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(conv(x, edge_index))
        return self.head(x)


class EdgeFeatures(Encoded):
    def __init__(self):
        super().__init__(lambda: gnn.GINEConv(mlp(), edge_dim=EDGE_FEATURES))

    def forward(self, x, edge_index, edge_attr):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = keep(norm(conv(x, edge_index, edge_attr)).relu())
        return self.head(x)

    def truth(self, data):
        return self(data.x, data.edge_index, data.edge_attr)


class Relational(Encoded):
    operator = "da"

    def __init__(self):
        super().__init__(lambda: gnn.RGCNConv(WIDTH, WIDTH, 3, num_bases=2))

    def forward(self, x, edge_index, edge_type):
        x = self.encoder(x)
        for conv in self.convs:
            x = keep(conv(x, edge_index, edge_type).relu())
        return self.head(x)

    def truth(self, data):
        return self(data.x, data.edge_index, data.edge_type)


class GCNII(Encoded):
    operator = "dad"

    def __init__(self):
        super().__init__(lambda: gnn.GCN2Conv(WIDTH, 0.1, 0.5, 2, shared_weights=False))

    def forward(self, x, edge_index):
        x = first = self.encoder(x).relu()
        for conv in self.convs:
            x = keep(conv(F.dropout(x, 0.6, self.training), first, edge_index).relu())
        return self.head(x)


class APPNP(nn.Module):
    operator, ends_in_logits = "dad", True

    def __init__(self):
        super().__init__()
        self.mlp, self.propagation = mlp(FEATURES, CLASSES), gnn.APPNP(K=5, alpha=0.2)

    def forward(self, x, edge_index):
        return self.propagation(self.mlp(x), edge_index).log_softmax(1)

    def truth(self, data):
        x = first = self.mlp(data.x)
        for _ in range(5):
            x = keep(0.8 * hop(x, data.edge_index) + 0.2 * first)


class SGC(nn.Module):
    operator = "dad"

    def __init__(self):
        super().__init__()
        self.conv = gnn.SGConv(FEATURES, CLASSES, K=3, cached=True)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)

    def truth(self, data):
        self(data.x, data.edge_index)
        x = data.x
        for _ in range(3):
            x = keep(hop(x, data.edge_index))


class GGNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = gnn.GatedGraphConv(WIDTH, 4), nn.Linear(WIDTH, CLASSES)

    def forward(self, x, edge_index):
        return self.head(self.conv(x, edge_index))

    def truth(self, data):
        with self.conv.rnn.register_forward_hook(lambda _, args, state: keep(state)):
            self(data.x, data.edge_index)


def ready_made(kind, operator, **options):
    """PyG's whole models, whose true states are what each applies dropout to, and the last."""
    model = kind(FEATURES, WIDTH, 3, CLASSES, dropout=0.5, **options)

    def truth(data):
        with model.dropout.register_forward_hook(lambda _, args, state: keep(state)):
            output = model(data.x, data.edge_index)
        if "jk" not in options:
            keep(output)

    model.truth, model.operator, model.ends_in_logits = truth, operator, "jk" not in options
    return model


def sequential():
    model = gnn.Sequential(
        "x, edge_index",
        [
            (gcn(FEATURES), "x, edge_index -> x"),
            nn.ReLU(inplace=True),
            (keep, "x -> x"),
            (gcn(), "x, edge_index -> x"),
            nn.BatchNorm1d(WIDTH),
            nn.ReLU(inplace=True),
            (keep, "x -> x"),
            nn.Linear(WIDTH, CLASSES),
        ],
    )
    model.operator = "dad"
    return model


class PairNormed(Encoded):
    operator = "dad"

    def __init__(self, make_norm=gnn.PairNorm):
        super().__init__()
        self.norms = stack(make_norm)

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = keep(norm(conv(x, edge_index).relu()))
        return self.head(x)


class LinkPredictor(nn.Module):
    operator = "da"

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = gnn.SAGEConv(FEATURES, WIDTH), gnn.SAGEConv(WIDTH, CLASSES)

    def forward(self, x, edge_index, edge_label_index):
        z = keep(self.conv2(keep(self.conv1(x, edge_index).relu()), edge_index))
        return (z[edge_label_index[0]] * z[edge_label_index[1]]).sum(-1)

    def truth(self, data):
        return self(data.x, data.edge_index, data.edge_index)


class EncodeAndDecode(nn.Module):
    operator = "dad"

    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = gcn(FEATURES), gcn()

    def encode(self, x, edge_index):
        return keep(self.conv2(keep(self.conv1(x, edge_index).relu()), edge_index))

    def truth(self, data):
        return self.encode(data.x, data.edge_index)


class SparseAdjacency(ModuleListLoop):
    def forward(self, x, adj_t):
        return super().forward(x, adj_t)


NODE_MODELS = {
    "ModuleList loop": ModuleListLoop,
    "cached": lambda: ModuleListLoop(cached=True),
    "named layers": NamedLayers,
    "norm, activation, head": NormActivationHead,
    "one convolution reused": OneConvolutionReused,
    "post-activation residual": PostActivationResidual,
    "activation after residual": ActivationAfterResidual,
    "pre-activation residual": PreActivationResidual,
    "DeeperGCN": DeeperGCN,
    **{f"JK {mode}": lambda m=mode: JumpingKnowledge(m) for mode in ("cat", "max", "lstm", "sum")},
    "GAT": Attention,
    "GATv2": lambda: Attention(gnn.GATv2Conv),
    "graph transformer": lambda: Attention(gnn.TransformerConv),
    "max aggregation": lambda: AnyLayer(lambda: gnn.SAGEConv(WIDTH, WIDTH, "max"), "da"),
    "several aggregations": lambda: AnyLayer(lambda: gnn.SAGEConv(WIDTH, WIDTH, ["sum", "std"])),
    "GIN without outer activation": GINWithoutOuterActivation,
    "GINE": EdgeFeatures,
    "RGCN": Relational,
    "GCNII": GCNII,
    "APPNP": APPNP,
    "SGConv": SGC,
    "GGNN": GGNN,
    "PyG GCN": lambda: ready_made(gnn.GCN, "dad", norm="batch_norm"),
    "PyG GAT": lambda: ready_made(gnn.GAT, "da", heads=2),
    "PyG GIN": lambda: ready_made(gnn.GIN, None, jk="cat", norm="layer_norm"),
    "PyG GraphSAGE": lambda: ready_made(gnn.GraphSAGE, "da", act="tanh"),
    "PyG Sequential": sequential,
    "PairNorm": PairNormed,
    "GraphNorm": lambda: PairNormed(lambda: gnn.GraphNorm(WIDTH)),
    "link decoder": LinkPredictor,
    "encode and no forward": EncodeAndDecode,
    "sparse adj_t": SparseAdjacency,
}
