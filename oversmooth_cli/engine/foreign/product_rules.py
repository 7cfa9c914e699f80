"""The rules for matrix products. One that sums over the nodes, for each node, passes messages."""

import string

import torch
from torch import Tensor

from oversmooth_cli.engine.foreign import operations as ops
from oversmooth_cli.engine.foreign.flow import Kind, Rows
from oversmooth_cli.engine.foreign.rules import Event, general

_BATCH_LETTERS = string.ascii_uppercase


def product(event: Event) -> None:
    operation, factors = event.operation, event.operands
    factors = factors[1:3] if operation.name in ops.PRODUCTS_WITH_SUMMAND else factors[:2]
    if len(factors) < 2:
        return general(event)
    left, right = reversed(factors) if operation.is_reflected else factors
    inner = "kj" if operation.name == "linear" else "jk"
    terms = [_lettered("ij", left.dim(), "j"), _lettered(inner, right.dim(), "j")]
    kept = "i" * (left.dim() > 1) + "k" * (right.dim() > 1)
    _contract(event, [left, right], terms, _lettered(kept, event.result.dim(), kept))
    reduction = operation.argument(2, "reduce")
    if isinstance(reduction, str):
        event.value.reduction = reduction
    return None


def einsum(event: Event) -> None:
    equation = event.operation.args[0]
    if not isinstance(equation, str) or "->" not in equation:
        return general(event)
    inputs, _, output = equation.replace(" ", "").partition("->")
    tensors = [*event.operands, event.result]
    *terms, output = [
        term.replace("...", _BATCH_LETTERS[: tensor.dim() - len(term) + 3][::-1])
        for term, tensor in zip([*inputs.split(","), output], tensors, strict=True)
    ]
    return _contract(event, event.operands, terms, output)


def attention(event: Event) -> None:
    """It passes messages if its sequence is the nodes, and not, say, each node's neighbours."""
    sent, result = event.operation.argument(2, "value"), event.result
    source = event.signal(sent)
    event.carry(sent)
    if source is None or not source.node_axes or result.dim() != sent.dim():
        return
    axis = source.node_axes[0]
    sequence = 0 if event.operation.name.startswith("multi_head") else sent.dim() - 2
    if axis == sequence and result.shape[axis] in event.nodes:
        event.value.reduction = "softmax"
        event.mix(source.depth, axis)
    elif result.shape[axis] == sent.shape[axis]:
        event.on_nodes(axis)


def sparse_extension(event: Event) -> None:
    """torch_sparse's kernels, which take the matrix in pieces and the states last."""
    sent = event.operands[-1]
    event.carry(sent)
    if event.has_node_rows(event.result):
        event.value.reduction = event.operation.name.removeprefix("spmm_")
        event.mix(event.value.depth, 0)


def _lettered(last: str, dims: int, if_vector: str) -> str:
    return if_vector if dims < len(last) else _BATCH_LETTERS[: dims - len(last)][::-1] + last


def _contract(event: Event, factors: list[Tensor], terms: list[str], output: str) -> None:
    value = event.value
    letters = [_node_letters(event, factors, position, terms) for position in range(len(factors))]
    if not event.result.is_floating_point() or event.result.layout is not torch.strided:
        return event.carry(*event.operands)
    for sent, sent_letters in zip(factors, letters, strict=True):
        for sender in sent_letters.difference(output) if len(sent_letters) == 1 else ():
            for matrix, term, own in zip(factors, terms, letters, strict=True):
                axis = _receiver_axis(event, matrix, term, own, sender, output)
                if matrix is not sent and axis is not None:
                    event.carry(*(tensor for tensor in event.operands if tensor is not matrix))
                    if event.value_of(matrix) is None and term.index(sender) == len(term) - 1:
                        value.constant = event.constants.of(matrix)
                    source = event.value_of(sent)
                    return event.mix(source.depth if source else 0, axis)
    event.carry(*event.operands)
    is_learned = sum(event.signal(factor) is not None for factor in factors) < 2
    value.kind = Kind.LINEAR if is_learned else Kind.MERGE
    axes = sorted({output.index(letter) for own in letters for letter in own if letter in output})
    if any(source.rows is Rows.EDGES for source in value.signals):
        event.on_edges()
    elif axes:
        event.on_nodes(*axes)
    return None


def _node_letters(event: Event, factors: list[Tensor], position: int, terms: list[str]) -> set[str]:
    """A learned or fixed table with a row for each node counts where features would stand."""
    factor, term = factors[position], terms[position]
    source = event.signal(factor)
    if source is not None and factor.layout is torch.strided:
        return {term[axis] for axis in source.node_axes}
    if factor.dim() != 2 or not event.has_node_rows(factor) or len(factors) != 2:
        return set()
    other = factors[1 - position]
    if position == 0:
        is_weighted = event.value_of(other) is not None and event.signal(other) is None
        return {term[0]} if is_weighted and (source or not _is_graph(event, factor)) else set()
    return {term[0]} if event.value_of(other) is None and _is_graph(event, other) else set()


def _is_graph(event: Event, matrix: Tensor) -> bool:
    is_square = matrix.dim() == 2 and all(size in event.nodes for size in matrix.shape)
    return is_square and event.value_of(matrix) is None


def _receiver_axis(
    event: Event, matrix: Tensor, term: str, own: set[str], sender: str, output: str
) -> int | None:
    """Where the matrix's other node axis ends up. Xᵀ in XᵀX has none, whatever its width."""
    if sender not in term or own == {sender}:
        return None
    receivers = [
        letter
        for letter, size in zip(term, matrix.shape, strict=True)
        if letter in output and size in event.nodes
    ]
    best = next((letter for letter in receivers if letter in own), receivers[-1:] and receivers[-1])
    return output.index(best) if best else None
