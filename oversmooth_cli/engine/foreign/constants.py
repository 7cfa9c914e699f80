"""The indices, edge weights and adjacency matrices of a pass. Each layer tends to make its own."""

from collections.abc import Hashable

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign.flow import Constant

SAMPLED_ENTRIES = 128
MOST_KEPT = 16


class Constants:
    """Tells tensors apart by a sample of their entries, and keeps the first few for later use."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Constant] = {}

    def of(self, tensor: Tensor) -> Constant:
        key = fingerprint(tensor)
        if key not in self._known:
            kept = tensor.detach() if len(self._known) < MOST_KEPT else None
            self._known[key] = Constant(key, kept)
        return self._known[key]


def fingerprint(tensor: Tensor) -> Hashable:
    if tensor.layout is torch.sparse_coo:
        return fingerprint(tensor._indices()[1]), fingerprint(tensor._values())
    if tensor.layout is not torch.strided:
        return tensor.layout, fingerprint(tensor.values())
    if tensor.dim() > 1 and tensor.is_floating_point():
        # A dense adjacency is mostly zeros, which a sample would not tell apart.
        return tensor.shape, fingerprint(tensor.sum(-1).flatten())
    entries = tensor.reshape(-1)
    return len(entries), tuple(entries[:: len(entries) // SAMPLED_ENTRIES + 1].tolist())


def as_vector(tensor: Tensor) -> Tensor | None:
    """The one line of a tensor that is only a broadcast of it."""
    if tensor.layout is not torch.strided or tensor.numel() == 0:
        return None
    lines = [
        slice(None) if size > 1 and stride else 0
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    ]
    return tensor[tuple(lines)].reshape(-1) if lines.count(slice(None)) <= 1 else None


def index_line(index: Tensor, dim: int) -> Tensor:
    """The entries along `dim` of an index that is repeated for every channel."""
    if index.dim() <= 1 or index.numel() == 0:
        return index.reshape(-1)
    return index[tuple(slice(None) if axis == dim else 0 for axis in range(index.dim()))]
