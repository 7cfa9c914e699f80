"""A whole network, run by the tuned kernels, as one node of torch's autograd."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oversmooth_cli.memory import collector_paused
from oversmooth_cli.models.network import Network
from oversmooth_cli.models.operators import Sparse
from oversmooth_cli.models.tuned.memory import Matrix, Pool
from oversmooth_cli.models.tuned.ops import TunedOps
from oversmooth_cli.models.tuned.rows import threads_for_kernels
from oversmooth_cli.models.tuned.tape import Tape
from oversmooth_cli.models.tuned.weights import FlatWeights

# Features with fewer non-zeros than this share, and at least this wide, are kept sparse.
SPARSE_SHARE = 0.2
SPARSE_WIDTH = 128


class TunedNetwork:
    """Gradients arrive in `groups`, in which each group of parameters has become one tensor."""

    def __init__(
        self, network: Network, groups: list[list[Tensor]], random: np.random.Generator
    ) -> None:
        self.network, self.random, self.pool = network, random, Pool()
        self.flats = [FlatWeights(group) for group in groups]
        self.groups = [[flat.values] for flat in self.flats]
        self.weights = {key: w for flat in self.flats for key, w in flat.weights.items()}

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

    def run(self, part: Callable[..., Matrix], *arguments: Any) -> Tensor:
        """`part` is a method of the network that takes `ops`."""
        tape = Tape(self.pool, self.weights, recording=torch.is_grad_enabled())
        compute = partial(part, *arguments, ops=TunedOps(tape, self.random))
        logits: Tensor = _Pass.apply(compute, tape, self.flats, *(f.values for f in self.flats))
        return logits

    @contextmanager
    def working(self) -> Iterator[None]:
        with collector_paused(), threads_for_kernels():
            yield

    def release(self) -> Network:
        """The network, with parameters of its own again."""
        for parameter in self.network.parameters():
            parameter.data = parameter.detach().clone(memory_format=torch.contiguous_format)
        return self.network


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, compute: Callable[[], Matrix], tape: Tape, flats: list[FlatWeights], *_: Tensor
    ) -> Tensor:
        logits = compute()
        ctx.flats, ctx.tape, ctx.logits = flats, tape, logits
        weakref.finalize(ctx, tape.discard)
        return torch.from_numpy(logits.values.copy())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        gradients = [flat.gradient.zero_() for flat in ctx.flats]
        ctx.tape.backward(ctx.logits, gradient.numpy())
        return None, None, None, *gradients
