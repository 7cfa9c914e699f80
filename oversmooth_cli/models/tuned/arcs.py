"""Attention and contrast: sums over arcs that store nothing for each arc.

`senders` is (starts, stops, indices), as in `operators.Senders`. The backward passes scatter, so
they run on one thread, and add to gradients that start at zero.
"""

import math
from typing import Any

from numpy import float32, ndarray

from oversmooth_cli.models.ops import ATTENTION_SLOPE
from oversmooth_cli.models.tuned.lanes import LANES, fill, load, store, total, where_positive
from oversmooth_cli.models.tuned.pointwise import power_of
from oversmooth_cli.models.tuned.products import add_to
from oversmooth_cli.models.tuned.rows import inlined, row_kernel

Ranges = tuple[ndarray, ndarray, ndarray]
# Source keys, target keys, the scoring vector (empty for GAT), and a 0/1 row for each head.
Scorer = tuple[ndarray, ndarray, ndarray, ndarray]


@inlined
def _score(scorer: Scorer, source: int, target: int, head: int, first: int, last: int) -> Any:
    source_keys, target_keys, scoring, masks = scorer
    sums = fill(0)
    for column in range(first, last, LANES):
        keys = load(source_keys, source, column) + load(target_keys, target, column)
        if scoring.shape[0]:
            keys = where_positive(keys, keys, keys * ATTENTION_SLOPE) * load(scoring, 0, column)
        sums += keys * load(masks, head, column)
    score = total(sums)
    return score if scoring.shape[0] else max(score, score * float32(ATTENTION_SLOPE))


@row_kernel
def attend(
    start: int,
    stop: int,
    out: ndarray,
    senders: Ranges,
    messages: ndarray,
    scorer: Scorer,
    head_width: int,
    softmax: ndarray,
) -> None:
    """`softmax[node, head]` gets the largest score and the sum of exp(score − largest)."""
    starts, stops, indices = senders
    masks = scorer[3]
    for node in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            store(out, node, column, 0)
        for head in range(masks.shape[0]):
            first, last = head * head_width // LANES * LANES, (head + 1) * head_width
            largest, weights = float32(-math.inf), float32(0)
            for arc in range(starts[node], stops[node]):
                source = indices[arc]
                score = _score(scorer, source, node, head, first, last)
                # One pass: when a larger score arrives, what was summed so far shrinks.
                ratio, is_larger = math.exp(-abs(score - largest)), score > largest
                shrink = ratio if is_larger else float32(1)
                weight = float32(1) if is_larger else ratio
                largest, weights = max(largest, score), weights * shrink + weight
                for column in range(first, last, LANES):
                    old = load(out, node, column)
                    new = old * shrink + load(messages, source, column) * weight
                    store(out, node, column, where_positive(load(masks, head, column), new, old))
            softmax[node, head, 0], softmax[node, head, 1] = largest, weights
            for column in range(first, last, LANES):
                share = where_positive(load(masks, head, column), 1 / weights, 1)
                store(out, node, column, load(out, node, column) * share)


@row_kernel
def undo_attend(
    gradients: tuple[ndarray, ndarray, ndarray, ndarray],
    gradient: ndarray,
    result: ndarray,
    senders: Ranges,
    messages: ndarray,
    scorer: Scorer,
    head_width: int,
    softmax: ndarray,
) -> None:
    starts, stops, indices = senders
    source_keys, target_keys, scoring, masks = scorer
    for_messages, for_sources, for_targets, for_scoring = gradients
    for node in range(len(starts)):
        for head in range(masks.shape[0]):
            first, last = head * head_width // LANES * LANES, (head + 1) * head_width
            for arc in range(starts[node], stops[node]):
                source = indices[arc]
                score = _score(scorer, source, node, head, first, last)
                weight = math.exp(score - softmax[node, head, 0]) / softmax[node, head, 1]
                sums = fill(0)
                for column in range(first, last, LANES):
                    wanted = load(gradient, node, column) * load(masks, head, column)
                    add_to(for_messages, source, column, wanted * weight)
                    sums += wanted * (load(messages, source, column) - load(result, node, column))
                for_score = weight * total(sums)
                for column in range(first, last, LANES):
                    pull = load(masks, head, column) * for_score
                    if scoring.shape[0]:
                        keys = load(source_keys, source, column) + load(target_keys, node, column)
                        pull *= where_positive(keys, 1, ATTENTION_SLOPE)
                        add_to(for_scoring, 0, column, pull * keys)
                        pull *= load(scoring, 0, column)
                    else:
                        pull *= where_positive(score, 1, ATTENTION_SLOPE)
                    add_to(for_sources, source, column, pull)
                    add_to(for_targets, node, column, pull)


@row_kernel
def contrast(
    start: int, stop: int, out: ndarray, senders: Ranges, share: ndarray, x: ndarray, power: float
) -> None:
    starts, stops, indices = senders
    for node in range(start, stop):
        for column in range(0, out.shape[1], LANES):
            sums = fill(0)
            for arc in range(starts[node], stops[node]):
                gap = load(x, node, column) - load(x, indices[arc], column)
                size = where_positive(gap, gap, 0 - gap)
                sums += size * power_of(size, power - 1)
            store(out, node, column, sums * share[node])


@row_kernel
def undo_contrast(
    out: ndarray, gradient: ndarray, senders: Ranges, share: ndarray, x: ndarray, power: float
) -> None:
    starts, stops, indices = senders
    for node in range(len(starts)):
        for column in range(0, out.shape[1], LANES):
            wanted, sums = load(gradient, node, column) * (share[node] * power), fill(0)
            for arc in range(starts[node], stops[node]):
                gap = load(x, node, column) - load(x, indices[arc], column)
                sign = where_positive(gap, 1, where_positive(0 - gap, -1, 0))
                pull = wanted * sign * power_of(gap * sign, power - 1)
                add_to(out, indices[arc], column, 0 - pull)
                sums += pull
            add_to(out, node, column, sums)
