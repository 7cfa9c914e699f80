"""The matrix for a `forward(x, adj)`, and what the model's use of it says about which it wants."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from oversmooth_cli.engine.foreign import operations as ops
from oversmooth_cli.engine.foreign.operations import Operation
from oversmooth_cli.errors import InputError

MATRICES = {"raw": "A", "dad": "D^-1/2 (A + I) D^-1/2", "da": "D^-1 (A + I)", "mean": "D^-1 A"}
MOST_DENSE_NODES = 30_000

_PRODUCTS = ops.PRODUCTS | ops.PRODUCTS_WITH_SUMMAND | {"einsum"}
_PATTERN = {"gt", "ge", "lt", "le", "eq", "ne", "bool", "nonzero", "where", "indices", "_indices"}
_ADDS_LOOPS = {"add", "fill_diagonal", "setitem"}


class MatrixUse(IntEnum):
    """Of several uses, the later one here says more."""

    NONE = auto()
    MASKS = auto()  # reads only which entries are not zero
    MULTIPLIES = auto()
    RESCALES = auto()  # anything else, such as dividing by its row sums
    COMPLETES = auto()  # adds self-loops, or hands it to PyG, whose layers all take A


@dataclass(frozen=True)
class AdjacencyForm:
    """How `forward(x, adj)` gets its matrix. Row i holds the arcs that arrive at node i."""

    values: str = "raw"
    layout: torch.layout = torch.sparse_csr
    use: MatrixUse = MatrixUse.NONE


def adjacency_matrix(offered: Mapping[str, Any], form: AdjacencyForm) -> Tensor:
    arcs, size = offered["edge_index"].flip(0), offered["num_nodes"]
    if form.layout is torch.strided and size > MOST_DENSE_NODES:
        raise InputError(
            f"The model needs a dense adjacency, which is built for up to {MOST_DENSE_NODES:,} "
            f"nodes; the graph has {size:,}. Measure it on a smaller graph."
        )
    weights = offered.get("edge_weight")
    if weights is None:
        weights = torch.ones(arcs.shape[1], device=arcs.device)
    if form.values in ("dad", "da"):
        proper = arcs[0] != arcs[1]
        loops = torch.arange(size, device=arcs.device).expand(2, size)
        arcs = torch.cat([arcs[:, proper], loops], dim=1)
        weights = torch.cat([weights[proper], weights.new_ones(size)])
    if form.values != "raw":
        degree = weights.new_zeros(size).index_add_(0, arcs[0], weights)
        scale = (degree[arcs[0]] * degree[arcs[1]]).sqrt() if form.values == "dad" else None
        weights = weights / (degree[arcs[0]] if scale is None else scale)
    matrix = torch.sparse_coo_tensor(arcs, weights, (size, size), check_invariants=False)
    if form.layout is torch.strided:
        return matrix.to_dense()
    return matrix.coalesce().to_sparse(layout=form.layout)


class MatrixWatcher(TorchFunctionMode):
    """Sees what is done with the matrix, and with its views and casts."""

    def __init__(self, matrix: Tensor) -> None:
        super().__init__()
        self._forms = {id(matrix): matrix}
        self._uses: set[MatrixUse] = set()

    @property
    def use(self) -> MatrixUse:
        return max(self._uses, default=MatrixUse.NONE)

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation = Operation.of(func, args, kwargs or {})
        result, name = operation.run(), operation.name
        operands = args[:1] if name == "indices" else operation.operands()
        if not any(id(tensor) in self._forms for tensor in operands):
            return result
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if not ops.flat_tensors([result]) and name != "setitem":
            return result
        if caller.startswith("torch_geometric") or name in _ADDS_LOOPS:
            self._uses.add(MatrixUse.COMPLETES)
        elif name in ops.VIEWS or name.startswith("to_sparse"):
            self._forms |= {id(view): view for view in ops.flat_tensors([result])}
        elif name in _PRODUCTS and operation.argument(2, "reduce") != "mean":
            self._uses.add(MatrixUse.MULTIPLIES)
        else:
            self._uses.add(MatrixUse.MASKS if name in _PATTERN else MatrixUse.RESCALES)
        return result
