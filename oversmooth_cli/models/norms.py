"""Normalisations between steps."""

import torch
from torch import Tensor, nn

from oversmooth_cli.models.activations import Activation
from oversmooth_cli.models.ops import NORM_EPSILON, Ops, State
from oversmooth_cli.models.topology import Topology


class LayerNorm(nn.Module):
    """Each node's row, as `torch.nn.LayerNorm` (Ba et al. 2016)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: State, ops: Ops, topology: Topology, act: Activation) -> State:
        return ops.affine(self.standardise(x, ops), gain=self.gain, bias=self.bias, act=act)

    def standardise(self, x: State, ops: Ops) -> State:
        return ops.standardise_rows(x)


class BatchNorm(LayerNorm):
    """Each column, as `torch.nn.BatchNorm1d` (Ioffe & Szegedy 2015)."""

    MOMENTUM = 0.1
    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_variance", torch.ones(width))

    def standardise(self, x: State, ops: Ops) -> State:
        if not self.training:
            gain = torch.rsqrt(self.running_variance + NORM_EPSILON)
            return ops.affine(x, gain=gain, bias=-self.running_mean * gain)
        standard, mean, variance = ops.standardise_columns(x)
        rows = x.shape[0]
        self.running_mean.lerp_(mean, self.MOMENTUM)
        self.running_variance.lerp_(variance * (rows / max(rows - 1, 1)), self.MOMENTUM)
        return standard


class PairNorm(nn.Module):
    """Each graph is centred and scaled to a mean squared row norm of 1 (Zhao & Akoglu 2020)."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, x: State, ops: Ops, topology: Topology, act: Activation) -> State:
        return ops.affine(ops.standardise_graphs(x, topology.graph.graph_starts), act=act)


NORMS = {"layernorm": LayerNorm, "batchnorm": BatchNorm, "pairnorm": PairNorm}
