"""The operations that models are written in, defined in torch.

These run on any device and in any precision. Training on a CPU
swaps in `tuned.ops.TunedOps`, which is tested against them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from oversmooth_cli.models.activations import IDENTITY, Activation
from oversmooth_cli.models.operators import Senders, Sparse

# A matrix with a row for each node: a Tensor here, and what stands in for one in `TunedOps`.
State = Any

ATTENTION_SLOPE = 0.2
NORM_EPSILON = 1e-5
# Operations that hold a row for each arc work through the graph in blocks of this many values.
VALUES_AT_ONCE = 2**25


class Ops:
    """Products end alike: `act(scale · product + add_scale · add + bias)`."""

    def linear(
        self,
        x: State,
        weight: Tensor,
        *,
        scale: float = 1.0,
        add: State = None,
        add_scale: float = 1.0,
        bias: Tensor | None = None,
        act: Activation = IDENTITY,
    ) -> State:
        return _finish(x @ weight, scale, add, add_scale, bias, act)

    def propagate(
        self,
        matrix: Sparse,
        x: State,
        *,
        scale: float = 1.0,
        add: State = None,
        add_scale: float = 1.0,
        bias: Tensor | None = None,
        act: Activation = IDENTITY,
    ) -> State:
        return _finish(torch.mm(matrix.tensor_like(x), x), scale, add, add_scale, bias, act)

    def affine(
        self,
        x: State,
        *,
        gain: Tensor | None = None,
        add: State = None,
        bias: Tensor | None = None,
        act: Activation = IDENTITY,
    ) -> State:
        """`act(x · gain + add + bias)`, with one gain and bias a column."""
        return _finish(x if gain is None else x * gain, 1.0, add, 1.0, bias, act)

    def multiply(self, x: State, y: State) -> State:
        return x * y

    def blend(self, x: State, y: State, share: State) -> State:
        """`(1 − share) ⊙ x + share ⊙ y`."""
        return torch.lerp(x, y, share)

    def dropout(self, x: State, rate: float) -> State:
        return F.dropout(x, rate)

    def standardise_rows(self, x: State) -> State:
        return F.layer_norm(x, x.shape[1:], eps=NORM_EPSILON)

    def standardise_columns(self, x: State) -> tuple[State, Tensor, Tensor]:
        """Also returns the columns' means and variances."""
        variance, mean = torch.var_mean(x, dim=0, correction=0)
        return (x - mean) * torch.rsqrt(variance + NORM_EPSILON), mean.detach(), variance.detach()

    def standardise_graphs(self, x: State, graph_starts: np.ndarray) -> State:
        """In each graph, centre the columns and make the mean squared row norm 1."""
        sizes = torch.from_numpy(np.diff(graph_starts)).to(x.device)
        graph_of = torch.repeat_interleave(sizes)

        def graph_mean(rows: Tensor) -> Tensor:
            return (_sum_into(rows, graph_of, len(sizes)) / sizes[:, None])[graph_of]

        centred = x - graph_mean(x)
        return centred * torch.rsqrt(graph_mean(centred.square().sum(1, True)) + NORM_EPSILON)

    def attend(
        self,
        senders: Senders,
        messages: State,
        source_keys: State,
        target_keys: State,
        scoring: Tensor | None,
        heads: int,
    ) -> State:
        """Average each node's messages by a softmax of scores, each head over its own columns.

        With t = source_keys_j + target_keys_i, the score of j for i is LeakyReLU(Σ t) or, given
        `scoring`, Σ scoring · LeakyReLU(t).
        """

        def attend_block(block: slice, source: Tensor, target: Tensor) -> Tensor:
            size = block.stop - block.start
            keys = source_keys[source] + target_keys[block][target]
            if scoring is None:
                scores = F.leaky_relu(keys.unflatten(1, (heads, -1)).sum(2), ATTENTION_SLOPE)
            else:
                keys = F.leaky_relu(keys, ATTENTION_SLOPE) * scoring
                scores = keys.unflatten(1, (heads, -1)).sum(2)
            weights = torch.exp(scores - largest_by_group(scores.detach(), target, size)[target])
            weighted = messages[source].unflatten(1, (heads, -1)) * weights[..., None]
            totals = _sum_into(weights, target, size)[..., None]
            return (_sum_into(weighted, target, size) / totals).flatten(1)

        return _by_blocks(attend_block, senders, messages)

    def contrast(self, senders: Senders, x: State, power: float) -> State:
        """The mean over each node's senders of |x_i − x_j| to the `power`."""

        def contrast_block(block: slice, source: Tensor, target: Tensor) -> Tensor:
            gaps = (x[block][target] - x[source]).abs() ** power
            share = torch.from_numpy(senders.share[block]).to(x)
            return _sum_into(gaps, target, len(share)) * share[:, None]

        return _by_blocks(contrast_block, senders, x)

    def apply(self, function: Callable[..., Tensor], *states: State) -> State:
        """Any torch function of states alone, for what is not listed above."""
        return function(*states)


def largest_by_group(rows: Tensor, group: Tensor, groups: int) -> Tensor:
    index = group[:, None].expand_as(rows)
    empty = rows.new_zeros(groups, rows.shape[1])
    return empty.scatter_reduce(0, index, rows, "amax", include_self=False)


def _sum_into(rows: Tensor, group: Tensor, groups: int) -> Tensor:
    return rows.new_zeros(groups, *rows.shape[1:]).index_add(0, group, rows)


def _finish(
    product: Tensor,
    scale: float,
    add: Tensor | None,
    add_scale: float,
    bias: Tensor | None,
    act: Activation,
) -> Tensor:
    if scale != 1:
        product = product * scale
    if add is not None:
        product = torch.add(product, add, alpha=add_scale)
    result: Tensor = act(product if bias is None else product + bias)
    return result


def _by_blocks(
    compute: Callable[[slice, Tensor, Tensor], Tensor], senders: Senders, x: Tensor
) -> Tensor:
    def run(block: slice) -> Tensor:
        return compute(block, *senders.arcs_into(block, x.device))

    blocks = list(senders.blocks(max(1, VALUES_AT_ONCE // x.shape[1])))
    if len(blocks) > 1 and torch.is_grad_enabled():
        from torch.utils.checkpoint import checkpoint

        # Recomputing each block on the way back keeps memory linear in the nodes.
        return torch.cat(list(map(partial(checkpoint, run, use_reentrant=False), blocks)))
    return torch.cat([run(block) for block in blocks])
