"""A built-in network rebuilt from PyG's layers, with the same weights.

It is the tests' oracle and the training benchmark's peer.
"""

import torch
import torch_geometric.nn as pyg
from torch import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter

from oversmooth_cli.registry import parse_spec

NORMALISED = {"gcn", "jknet", "gcnii", "g2", "appnp", "sgc"}


class PygTwin(nn.Module):
    """`links` pairs each of our parameters with the view of the twin's tensors that holds it."""

    def __init__(self, network):
        super().__init__()
        self.design, self.act, self.encoder_act = (
            network.architecture,
            network.act,
            network.encoder_act,
        )
        self.biased = network.biased
        self.name = parse_spec(self.design.model)[0]
        self.links, self.sample = [], [network.steps[0]]
        self.encoder = network.encoder and self._linear(network.encoder)
        self.convs = nn.ModuleList(
            getattr(self, f"_{self.name}")(step, layer)
            for layer, step in enumerate(network.steps, 1)
        )
        self.norms = nn.ModuleList(self._norm(norm) for norm in network.norms)
        self.head = self._linear(network.head)
        self.to(network.head.weight.dtype)
        with torch.no_grad():
            for ours, theirs, view in self.links:
                view(theirs).copy_(ours)

    def gradients(self):
        """Pairs of our gradient and the twin's."""
        return [(ours.grad, view(theirs.grad)) for ours, theirs, view in self.links]

    def edges(self, edge_index, num_nodes, layout="list"):
        """What `forward` takes, with all that can be worked out once already done."""
        weight, dtype = None, self.head.weight.dtype
        if self.name in NORMALISED:
            return self.laid_out(
                *gcn_norm(edge_index, None, num_nodes, dtype=dtype), num_nodes, layout
            )
        return self.laid_out(edge_index, weight, num_nodes, layout)

    def laid_out(self, edge_index, weight, num_nodes, layout):
        if layout == "list":
            return (edge_index,) if weight is None else (edge_index, weight)
        values = (
            torch.ones(edge_index.shape[1], device=edge_index.device) if weight is None else weight
        )
        matrix = torch.sparse_coo_tensor(edge_index.flip(0), values, (num_nodes, num_nodes))
        return (matrix.coalesce().to_sparse_csr(),)

    def forward(self, x, edges, edge_index=None, batch=None):
        design, step = self.design, self.sample[0]
        if self.encoder:
            x = self.encoder_act(self.encoder(self._drop(x)))
        initial, kept = x, []
        if self.name == "appnp" and not self.norms:
            appnp = pyg.APPNP(design.depth, step.alpha, normalize=False)
            return self._classify(appnp(x, *edges), batch)
        for layer, conv in enumerate(self.convs):
            state = self._step(conv, self._drop(x), initial, edges, edge_index)
            state = state if design.norm_last else self._normalise(layer, state, batch)
            state = self.act(state) if step.activated else state
            state = state + x if design.residual else state
            x = self._normalise(layer, state, batch) if design.norm_last else state
            kept += [x] if step.jump else []
        if step.jump:
            x = pyg.JumpingKnowledge("cat" if step.jump == "concat" else "max")(kept)
        return self._classify(x, batch)

    def _step(self, conv, x, initial, edges, edge_index):
        if self.name == "mlp":
            return conv(x)
        if self.name == "gcnii":
            return conv(x, initial, *edges)
        if self.name == "g2":
            update, gate = (self.act(part(x, *edges)) for part in conv)
            source, target = edge_index
            gaps = (gate[target] - gate[source]).abs() ** self.sample[0].power
            rate = torch.tanh(scatter(gaps, target, dim_size=len(x), reduce="mean"))
            return (1 - rate) * x + rate * update
        return conv(x, *edges)

    def _classify(self, x, batch):
        if batch is not None:
            x = scatter(x, batch, reduce=self.design.readout)
        return self.head(self._drop(x))

    def _drop(self, x):
        rate = self.design.dropout
        return nn.functional.dropout(x, rate, self.training) if rate else x

    def _normalise(self, layer, x, batch):
        if self.design.norm == "pairnorm":
            return self.norms[layer](x, batch)
        return self.norms[layer](x) if self.norms else x

    def _link(self, ours, theirs, view=torch.t):
        if ours is not None:
            self.links.append((ours, theirs, view))

    def _link_dense(self, dense, linear):
        self._link(dense.weight, linear.weight)
        self._link(dense.bias, linear.bias)
        return linear

    def _linear(self, dense):
        return self._link_dense(dense, nn.Linear(*dense.weight.shape, bias=dense.bias is not None))

    def _norm(self, norm):
        if self.design.norm == "pairnorm":
            return pyg.PairNorm()
        twin = (nn.LayerNorm if self.design.norm == "layernorm" else nn.BatchNorm1d)(len(norm.gain))
        self._link(norm.gain, twin.weight)
        self._link(norm.bias, twin.bias)
        return twin

    def _gcn(self, step, layer):
        conv = pyg.GCNConv(*step.weight.shape, normalize=False, bias=self.biased)
        self._link(step.weight, conv.lin.weight)
        self._link(step.bias, conv.bias)
        return conv

    _jknet = _gcn

    def _g2(self, step, layer):
        return nn.ModuleList([self._gcn(step.update, layer), self._gcn(step.gate, layer)])

    def _attention(self, kind, step):
        in_width, width = step.weight.shape
        conv = kind(in_width, width // step.heads, step.heads, bias=self.biased)
        self._link(step.bias, conv.bias)
        return conv

    def _gat(self, step, layer):
        conv = self._attention(pyg.GATConv, step)
        self._link(step.weight, conv.lin.weight)
        self._link(step.source_attention, conv.att_src, torch.flatten)
        self._link(step.target_attention, conv.att_dst, torch.flatten)
        return conv

    def _gatv2(self, step, layer):
        conv = self._attention(pyg.GATv2Conv, step)
        self._link(step.weight, conv.lin_l.weight)
        self._link(step.source_bias, conv.lin_l.bias)
        self._link(step.target_weight, conv.lin_r.weight)
        self._link(step.target_bias, conv.lin_r.bias)
        self._link(step.attention, conv.att, torch.flatten)
        return conv

    def _sage(self, step, layer):
        conv = pyg.SAGEConv(*step.root.weight.shape, bias=self.biased)
        self._link(step.neighbours.weight, conv.lin_l.weight)
        self._link(step.root.bias, conv.lin_l.bias)
        self._link(step.root.weight, conv.lin_r.weight)
        return conv

    def _gin(self, step, layer):
        inner, outer = self._linear(step.inner), self._linear(step.outer)
        return pyg.GINConv(_Perceptron(inner, self.act, outer), eps=step.eps)

    def _ggnn(self, step, layer):
        conv = pyg.GatedGraphConv(self.design.width, 1, bias=self.biased)
        self._link(step.message.weight, conv.weight, lambda weight: weight[0])
        for number, gate in enumerate(("reset", "keep", "new")):
            for ours, theirs in (("heard", "ih"), ("own", "hh")):
                dense = getattr(step, f"{gate}_{ours}")
                for kind in ("weight", "bias"):
                    whole = getattr(conv.rnn, f"{kind}_{theirs}")
                    self._link(getattr(dense, kind), whole, lambda t, n=number: t.chunk(3)[n].t())
        return conv

    def _gcnii(self, step, layer):
        theta = float(parse_spec(self.design.model)[1].get("lambda", 0.5))
        shared = step.initial_weight is None
        conv = pyg.GCN2Conv(self.design.width, step.alpha, theta, layer, shared, normalize=False)
        self._link(step.weight, conv.weight1, lambda weight: weight)
        self._link(step.initial_weight, conv.weight2, lambda weight: weight)
        return conv

    def _appnp(self, step, layer):
        return nn.Identity()

    def _sgc(self, step, layer):
        return pyg.SimpleConv()

    def _mlp(self, step, layer):
        return self._linear(step.dense)


class _Perceptron(nn.Module):
    def __init__(self, inner, act, outer):
        super().__init__()
        self.inner, self.act, self.outer = inner, act, outer

    def forward(self, x):
        return self.outer(self.act(self.inner(x)))
