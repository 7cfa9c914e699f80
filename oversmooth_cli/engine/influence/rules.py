"""How each of autograd's operations passes a row-sparse cotangent back to one of its inputs.

A rule returns None where the operation does not have the form that it knows. Then, as for an
operation with no rule, autograd's own derivative runs on full tensors: slower, and as exact.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from oversmooth_cli.engine.influence.cotangent import Cotangent
from oversmooth_cli.engine.influence.link import Link, as_array

Pull = Callable[[Cotangent], Cotangent]
Rule = Callable[[Link], Pull | None]

RULES: dict[str, Rule] = {}


def pull_for(link: Link) -> Pull | None:
    rule = RULES.get(link.operation)
    return rule(link) if rule and link.in_shape and link.out_shape else None


def _rule(operations: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(operations.split(), rule))
        return rule

    return register


def _on_values(link: Link, change: Callable[[np.ndarray, np.ndarray], Any]) -> Pull | None:
    """For an operation within each row. `change` takes the values and their rows' numbers."""
    if link.in_shape[0] != link.out_shape[0]:
        return None
    return lambda given: given.with_values(change(given.values, given.row))


def _unexpanded(array: np.ndarray) -> np.ndarray:
    return np.asarray(array[tuple(slice(None if stride else 1) for stride in array.strides)])


def _times(link: Link, factor: Any) -> Pull | None:
    """For an output that is the input, perhaps broadcast within rows, times `factor`."""
    if len(link.in_shape) != len(link.out_shape) or link.in_shape[0] != link.out_shape[0]:
        return None
    factor = _unexpanded(np.asarray(factor, dtype=link.dtype))
    factor = factor.reshape((1,) * (len(link.out_shape) - factor.ndim) + factor.shape)
    if link.in_shape == link.out_shape and factor.size == 1 and factor.item() == 1:
        return lambda given: given
    factor = np.broadcast_to(factor, (link.out_shape[0], *factor.shape[1:]))
    if link.in_shape == link.out_shape and factor.size == len(factor):
        return lambda given: given.scaled(factor[given.row].ravel())
    sizes = enumerate(zip(link.in_shape, link.out_shape, strict=True))
    broadcast = tuple(axis + 1 for axis, (inner, outer) in sizes if inner != outer)

    def pull(given: Cotangent) -> Cotangent:
        product = given.multiplied(factor[given.row], len(link.in_shape) in broadcast)
        if product.base.shape[2:] == link.in_shape[1:]:
            return product
        return replace(product, base=product.base.sum(axis=broadcast, keepdims=True))

    return pull


@_rule("Add Sub")
def _add(link: Link) -> Pull | None:
    sign = -1 if link.operation == "Sub" else 1
    return _times(link, sign * link.saved("alpha") if link.position else 1)


@_rule("Clone Alias ToCopy Expand")
def _copy(link: Link) -> Pull | None:
    return _times(link, 1)


@_rule("Mul")
def _multiply(link: Link) -> Pull | None:
    return _times(link, as_array(link.saved("self" if link.position else "other")))


@_rule("Relu")
def _relu(link: Link) -> Pull | None:
    """The commonest step reads the saved result, and so needs no memory of its own."""
    result = as_array(link.saved("result"))
    return lambda given: given.multiplied(result[given.row] > 0)


@_rule(
    "LeakyRelu Threshold Elu Celu Gelu Silu Mish Softplus Hardtanh PreluKernel Tanh Sigmoid "
    "Exp Log Sqrt Rsqrt Reciprocal Pow Abs Neg Div Rsub Lerp Addcmul Clamp ClampMin Maximum Where "
    "MaskedFill NativeBatchNorm"
)
def _elementwise(link: Link) -> Pull | None:
    if link.operation == "Div" and link.position == 0 and not link.saved("rounding_mode"):
        return _times(link, 1 / _unexpanded(as_array(link.saved("other"))))
    if link.operation == "NativeBatchNorm" and link.saved("training"):
        return None
    return _times(link, link.of_ones())


@_rule("View UnsafeView ReshapeAlias Squeeze Unsqueeze")
def _reshape(link: Link) -> Pull | None:
    def pull(given: Cotangent) -> Cotangent:
        if given.weight is not None:
            given = given.with_values(given.values)
        return replace(given, base=given.base.reshape(*given.base.shape[:2], *link.in_shape[1:]))

    return pull if link.in_shape[0] == link.out_shape[0] else None


@_rule("Sum Mean Amax Max LinalgVectorNorm")
def _reduce(link: Link) -> Pull | None:
    axes = link.axes(len(link.in_shape))
    if not axes or 0 in axes:
        return None
    shape = [1 if axis in axes else size for axis, size in enumerate(link.in_shape)][1:]
    slope = link.of_ones()
    return _on_values(link, lambda v, rows: v.reshape(*v.shape[:2], *shape) * slope[rows][:, None])


@_rule("Softmax LogSoftmax")
def _softmax(link: Link) -> Pull | None:
    (axis,), result = link.axes(len(link.in_shape)), as_array(link.saved("result"))

    def change(values: np.ndarray, rows: np.ndarray) -> Any:
        own = result[rows][:, None]
        if link.operation == "LogSoftmax":
            return values - np.exp(own) * values.sum(axis + 1, keepdims=True)
        return own * (values - (own * values).sum(axis + 1, keepdims=True))

    return _on_values(link, change) if axis else None


@_rule("NativeLayerNorm")
def _layer_norm(link: Link) -> Pull | None:
    if link.position or len(link.in_shape) != 2 or len(link.saved("normalized_shape")) != 1:
        return None
    given, mean, scale = (as_array(link.saved(name)) for name in ("input", "result1", "result2"))
    gain = 1 if link.saved("weight") is None else as_array(link.saved("weight"))

    def change(values: np.ndarray, rows: np.ndarray) -> Any:
        standard = ((given[rows] - mean[rows]) * scale[rows])[:, None]
        values = values * gain
        along = values @ standard.swapaxes(1, 2) / values.shape[2]
        return (values - values.mean(2, keepdims=True) - standard * along) * scale[rows][:, None]

    return _on_values(link, change)


@_rule("Cat Stack")
def _join(link: Link) -> Pull | None:
    (axis,) = link.axes(len(link.out_shape))
    if link.operation == "Stack":
        return _on_values(link, lambda v, _: v.take(link.position, axis + 1)) if axis else None
    start = link.start_along(axis)
    stop = start + link.in_shape[axis]
    if axis:
        return _on_values(link, lambda v, _: v.take(range(start, stop), axis + 1))

    def pull(given: Cotangent) -> Cotangent:
        entries = np.flatnonzero((start <= given.row) & (given.row < stop))
        return given.picked(entries, given.row[entries] - start)

    return pull


@_rule("Slice Split UnsafeSplit")
def _slice(link: Link) -> Pull | None:
    (axis,) = link.axes(len(link.in_shape))
    if link.operation == "Slice":
        part = slice(*(link.saved_integer(name) for name in ("start", "end", "step")))
    else:
        size = link.saved("split_size")
        part = slice(link.output * size, (link.output + 1) * size)
    places = np.arange(link.in_shape[axis])[part]
    if axis == 0:
        return lambda given: replace(given, row=places[given.row])

    def change(values: np.ndarray, _: np.ndarray) -> np.ndarray:
        padded = np.zeros((*values.shape[:2], *link.in_shape[1:]), values.dtype)
        padded[(slice(None),) * (axis + 1) + (part,)] = values
        return padded

    return _on_values(link, change)


@_rule("IndexSelect Index Gather")
def _gather(link: Link) -> Pull | None:
    index = link.row_index(len(link.in_shape))
    if index is None or link.in_shape[1:] != link.out_shape[1:]:
        return None
    index = index % link.in_shape[0]
    return lambda given: replace(given, row=index[given.row]).merged()


@_rule("ScatterAdd IndexAdd ScatterReduce")
def _scatter(link: Link) -> Pull | None:
    is_sum = link.operation != "ScatterReduce"
    if link.position == 0:
        return _times(link, 1 if is_sum else link.of_ones())
    index = link.row_index(len(link.out_shape))
    if index is None or (len(index), *link.out_shape[1:]) != link.in_shape:
        return None
    weights = np.full(len(index), link.saved("alpha", 1), link.dtype)
    shape = (link.out_shape[0], len(index))
    matrix = sparse.csc_array((weights, index, np.arange(len(index) + 1)), shape=shape).tocsr()
    if is_sum:
        return lambda given: given.spread(matrix)
    slope = link.of_ones()

    def pull(given: Cotangent) -> Cotangent:
        spread = given.spread(matrix)
        return spread.multiplied(slope[spread.row])

    return pull


@_rule("Mm Addmm SparseAddmm")
def _matmul(link: Link) -> Pull | None:
    if (link.operation, link.position) in (("Mm", 0), ("Addmm", 1)):
        weight = np.ascontiguousarray(as_array(link.saved("mat2")).T) * link.saved("alpha", 1)
        return lambda given: given.times(weight)
    if link.operation != "Mm" and link.position < 2:
        return None if link.position else _times(link, link.saved("beta"))
    left = link.saved("self" if link.operation == "Mm" else "mat1").detach().cpu()
    entries: tuple[Any, ...]
    if left.layout != torch.sparse_csr:
        left = left.to_sparse_coo().coalesce()
        entries = (as_array(left.values()), tuple(left.indices().numpy()))
    else:
        entries = (as_array(left.values()), left.col_indices().numpy(), left.crow_indices().numpy())
    matrix = sparse.csr_array(entries, shape=left.shape) * link.saved("alpha", 1)
    return lambda given: given.spread(matrix).merged()
