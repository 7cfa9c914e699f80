"""A whole network, run by the tuned kernels, as one node of torch's autograd."""

import weakref
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.models.network import Network
from oversmooth_cli.models.operators import Sparse
from oversmooth_cli.models.topology import Topology
from oversmooth_cli.models.tuned.memory import Matrix, Pool
from oversmooth_cli.models.tuned.ops import TunedOps
from oversmooth_cli.models.tuned.tape import Tape
from oversmooth_cli.models.tuned.weights import FlatWeights

# Features with fewer non-zeros than this share, and at least this wide, are kept sparse.
SPARSE_SHARE = 0.2
SPARSE_WIDTH = 128


class TunedNetwork:
    """Gradients arrive in `flats`, one tensor for each group of the network's parameters."""

    def __init__(
        self, network: Network, groups: list[list[Tensor]], random: np.random.Generator
    ) -> None:
        self.network, self.random, self.pool = network, random, Pool()
        self.groups = [FlatWeights(group) for group in groups]
        self.flats = [group.flat for group in self.groups]
        self.weights = {key: w for group in self.groups for key, w in group.weights.items()}

    def prepare(self, features: np.ndarray) -> Matrix | Sparse:
        network = self.network
        starts_with_weights = network.encoder is not None or network.first_step_has_weights
        if starts_with_weights and features.shape[1] >= SPARSE_WIDTH:
            is_set = features != 0
            if np.count_nonzero(is_set) < SPARSE_SHARE * features.size:
                rows, columns = np.divmod(np.flatnonzero(is_set), features.shape[1])
                values = features[rows, columns].astype(np.float32)
                return Sparse(rows, columns, values, (len(features), features.shape[1]))
        return self.pool.copy_of(features)

    def __call__(self, x: Matrix | Sparse, topology: Topology) -> Tensor:
        tape = Tape(self.pool, self.weights, recording=torch.is_grad_enabled())
        logits: Tensor = _Pass.apply(self, tape, x, topology, *self.flats)
        return logits

    def release(self) -> Network:
        """The network, with parameters of its own again."""
        for parameter in self.network.parameters():
            parameter.data = parameter.detach().clone(memory_format=torch.contiguous_format)
        return self.network


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, tuned: TunedNetwork, tape: Tape, x: Any, topology: Topology, *flats: Tensor
    ) -> Tensor:
        logits = tuned.network.forward(x, topology, ops=TunedOps(tape, tuned.random))
        ctx.tuned, ctx.tape, ctx.logits = tuned, tape, logits
        weakref.finalize(ctx, tape.discard)
        return torch.from_numpy(logits.values.copy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        gradients = [group.gradient.zero_() for group in ctx.tuned.groups]
        ctx.tape.backward(ctx.logits, gradient.numpy())
        return None, None, None, None, *gradients
