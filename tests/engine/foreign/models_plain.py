"""Node models in plain torch, with no PyG."""

import torch
import torch.nn.functional as F
from torch import nn

from tests.engine.foreign.zoo import CLASSES, FEATURES, WIDTH, keep, stack


def dense(data):
    return torch.zeros(data.num_nodes, data.num_nodes).index_put(
        tuple(data.edge_index.flip(0)), torch.tensor(1.0)
    )


def normalised(adj):
    adj = adj + torch.eye(len(adj))
    scale = adj.sum(1).rsqrt()
    return scale[:, None] * adj * scale


def weight(*shape):
    return nn.Parameter(torch.randn(shape) / 2)


class Plain(nn.Module):
    def __init__(self, inputs=WIDTH):
        super().__init__()
        self.encoder, self.head = nn.Linear(FEATURES, WIDTH), nn.Linear(WIDTH, CLASSES)
        self.lins = stack(lambda: nn.Linear(inputs, WIDTH))


class TakesMatrix(Plain):
    operator = "dad"

    def truth(self, data):
        return self(data.x, normalised(dense(data)))


class Convolution(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight, self.bias = weight(inputs, outputs), weight(outputs)

    def forward(self, input, adj):
        return torch.spmm(adj, torch.mm(input, self.weight)) + self.bias


class LayerModules(TakesMatrix):
    ends_in_logits = True

    def __init__(self):
        super().__init__()
        self.gc1, self.gc2 = Convolution(FEATURES, WIDTH), Convolution(WIDTH, CLASSES)

    def forward(self, x, adj):
        x = keep(F.relu(self.gc1(x, adj)))
        return F.log_softmax(keep(self.gc2(x, adj)), dim=1)


class InlineProducts(TakesMatrix):
    ends_in_logits = True

    def __init__(self):
        super().__init__()
        self.w1, self.w2, self.w3 = (
            weight(FEATURES, WIDTH),
            weight(WIDTH, WIDTH),
            weight(WIDTH, CLASSES),
        )

    def forward(self, x, adj):
        x = keep(torch.relu(adj @ (x @ self.w1)))
        x = keep(torch.relu(adj @ (x @ self.w2)))
        return keep(adj @ (x @ self.w3))


class WeightAfterAggregation(TakesMatrix):
    def forward(self, x, adj):
        x = self.encoder(x)
        for lin in self.lins:
            x = keep(lin(torch.matmul(adj, x)).tanh())
        return self.head(x)


class NoActivation(TakesMatrix):
    def forward(self, x, adj):
        x = self.encoder(x)
        for lin in self.lins:
            x = lin(x)
            x = keep(torch.mm(adj, x))
        return self.head(x)


class Einsum(TakesMatrix):
    def forward(self, features, a_hat):
        h = self.encoder(features)
        for lin in self.lins:
            h = keep(torch.einsum("ij,jd->id", a_hat, lin(h)).relu() + h)
        return self.head(h)


class NormalisesItself(Plain):
    operator = "da"

    def forward(self, x, adj):
        x = self.encoder(x)
        for lin in self.lins:
            x = keep(F.relu(lin(adj @ x / adj.sum(1, keepdim=True).clamp(min=1))))
        return self.head(x)

    def truth(self, data):
        return self(data.x, dense(data))


class DenseAttention(NormalisesItself):
    def __init__(self):
        super().__init__()
        self.left, self.right = weight(WIDTH, 1), weight(WIDTH, 1)

    def forward(self, x, adj):
        x = self.encoder(x)
        for lin in self.lins:
            h = lin(x)
            scores = F.leaky_relu(h @ self.left + (h @ self.right).T)
            attention = torch.where(adj > 0, scores, -9e15 * torch.ones_like(scores)).softmax(1)
            x = keep(F.elu(attention @ h))
        return self.head(x)


class IndexAdd(Plain):
    operator = "dad"

    def forward(self, x, edge_index):
        loops = torch.arange(len(x)).expand(2, -1)
        source, target = torch.cat([edge_index, loops], dim=1)
        scale = torch.bincount(target).float().rsqrt().unsqueeze(1)
        x = self.encoder(x)
        for lin in self.lins:
            h = lin(x) * scale
            out = torch.zeros_like(h)
            out.index_add_(0, target, h[source])
            x = keep(torch.relu(out * scale))
        return self.head(x)


class ScatterMeanAndRoot(Plain):
    operator = "da"

    def __init__(self):
        super().__init__(2 * WIDTH)

    def forward(self, h, edges):
        h = self.encoder(h)
        for lin in self.lins:
            index = edges[1, :, None].expand(-1, WIDTH)
            mean = torch.zeros_like(h).scatter_reduce(
                0, index, h[edges[0]], "mean", include_self=False
            )
            h = keep(F.normalize(lin(torch.cat([h, mean], dim=1)).relu()))
        return self.head(h)


class WrittenOutSoftmax(Plain):
    operator = "da"

    def __init__(self):
        super().__init__()
        self.score = nn.Linear(2 * WIDTH, 1)

    def forward(self, x, edge_index):
        source, target = edge_index
        x = self.encoder(x)
        for lin in self.lins:
            h = lin(x)
            weights = self.score(torch.cat([h[source], h[target]], 1)).exp()
            total = torch.zeros(len(x), 1).index_add(0, target, weights)
            x = keep(
                torch.zeros_like(h).index_add(0, target, weights / total[target] * h[source]).relu()
            )
        return self.head(x)


class WrittenOutGIN(Plain):
    def __init__(self):
        super().__init__()
        self.outer = stack(lambda: nn.Linear(WIDTH, WIDTH))

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for inner, outer in zip(self.lins, self.outer, strict=True):
            summed = x.index_put((edge_index[1],), x[edge_index[0]], accumulate=True)
            x = keep(outer(inner(summed).relu()))
        return self.head(x)


class BuildsItsOwnMatrix(Plain):
    def forward(self, x, edge_index):
        values = torch.ones(edge_index.shape[1])
        adj = torch.sparse_coo_tensor(
            edge_index.flip(0), values, (len(x), len(x)), check_invariants=True
        )
        x = self.encoder(x)
        for lin in self.lins:
            x = keep(torch.sigmoid(torch.sparse.mm(adj, lin(x))))
        return self.head(x)


PLAIN_MODELS = {
    "layer modules": LayerModules,
    "inline products": InlineProducts,
    "weight after aggregation": WeightAfterAggregation,
    "no activation": NoActivation,
    "einsum": Einsum,
    "normalises itself": NormalisesItself,
    "dense attention": DenseAttention,
    "index_add_": IndexAdd,
    "scatter_reduce": ScatterMeanAndRoot,
    "written-out softmax": WrittenOutSoftmax,
    "written-out GIN": WrittenOutGIN,
    "builds its own matrix": BuildsItsOwnMatrix,
}
