"""I(v, u) = Σ |∂ out_v / ∂ x_u| over output and input channels (Liang et al. 2025).

The network runs once, on the whole graph. Its autograd graph is then walked back with only the
rows that an output depends on, so a step costs the ball at that step and not the graph.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.autograd.graph import get_gradient_edge

from oversmooth_cli.engine.influence.cotangent import Cotangent, total
from oversmooth_cli.engine.influence.link import Link, Place, as_array
from oversmooth_cli.engine.influence.rules import pull_for
from oversmooth_cli.parallel import thread_count, thread_map
from oversmooth_cli.progress import progress

# Values in one cotangent: the most that are allowed, and a number that stays in the cache.
MOST_VALUES = 2**27
USUAL_VALUES = 2**21
FIRST_ROWS = 32
AGREEMENT = 1e-3


@dataclass(frozen=True)
class Influence:
    matrix: Any  # CSR [rows asked for, nodes]
    by_shortcut: bool


class ShortcutError(Exception):
    """The sparse walk does not give what autograd gives."""


def jacobian_influence(output: Tensor, features: Tensor, rows: np.ndarray) -> Influence:
    """Of `features`, which require gradients, on those `rows` of an `output` made from them."""
    output = output.reshape(len(output), -1)
    nothing = Influence(sparse.csr_array((len(rows), len(features))), True)
    if not output.requires_grad:
        return nothing
    try:
        walk = Walk(output, features)
        return Influence(_in_chunks(walk.influence, rows), True) if walk.links else nothing
    # The walk reads details of autograd that torch does not promise to keep.
    except (ShortcutError, AttributeError, RuntimeError, TypeError, ValueError, IndexError):
        return Influence(_in_chunks(partial(_by_autograd, output, features), rows), False)


def _in_chunks(compute: Callable[[np.ndarray], tuple[Any, int]], rows: np.ndarray) -> Any:
    """`compute` gives the influence on some leading rows, and how many to offer it next."""
    parts, done, offered = [], 0, FIRST_ROWS
    with progress("Influence", len(rows)) as advance:
        while done < len(rows):
            part, offered = compute(rows[done : done + offered])
            parts.append(part)
            done += part.shape[0]
            advance(part.shape[0])
    return sparse.vstack(parts, format="csr")


def _by_autograd(output: Tensor, features: Tensor, rows: np.ndarray) -> tuple[Any, int]:
    sums = np.zeros(len(features))
    for value in output[rows[0]]:
        (gradient,) = torch.autograd.grad(
            value, features, retain_graph=True, materialize_grads=True
        )
        sums += as_array(gradient.abs().reshape(len(features), -1).sum(1, dtype=torch.float64))
    return sparse.csr_array(sums[None]), 1


class Walk:
    def __init__(self, output: Tensor, features: Tensor) -> None:
        self.output, self.features = output, features
        self.start: Place = get_gradient_edge(output)[:2]
        self.end: Place = get_gradient_edge(features)[:2]
        self.links = _links_between(self.start, self.end, output)
        self.steps = defaultdict(list)
        for link in self.links:
            pull = pull_for(link) or link.pull_densely
            self.steps[link.node, link.output].append((link.target, pull))
        self.largest = max((math.prod(link.out_shape) for link in self.links), default=1)
        self.is_checked = False

    def influence(self, rows: np.ndarray) -> tuple[Any, int]:
        width, threads = self.output.shape[1], thread_count()
        at_once = min(max(MOST_VALUES // self.largest, 1), width)
        # What fits at worst, if every row hears from the whole graph.
        safe_rows = max(MOST_VALUES // (self.largest * at_once), 1)
        if not self.is_checked:
            rows = rows[:safe_rows]
        pieces = np.array_split(rows, min(threads, safe_rows, len(rows)))
        matrix, peak = sparse.csr_array((len(rows), len(self.features))), 1
        for first in range(0, width, at_once):
            units = np.eye(width, dtype=self.links[0].dtype)[first : first + at_once]
            seeds = [
                Cotangent(np.arange(len(piece)), piece, np.tile(units, (len(piece), 1, 1)))
                for piece in pieces
            ]
            reached, held = zip(*thread_map(self._pull, seeds), strict=True)
            matrix += sparse.vstack(list(map(self._sizes, seeds, reached)), format="csr")
            if not self.is_checked:
                self._check(seeds[0], reached[0])
            peak = max(peak, sum(held))
        wanted = len(rows) * USUAL_VALUES * len(pieces) // peak
        return matrix, int(np.clip(wanted, len(pieces), 4 * len(rows)))

    def _sizes(self, seed: Cotangent, reached: Cotangent) -> Any:
        shape = (len(seed.row), len(self.features))
        return sparse.csr_array((reached.sizes(), (reached.source, reached.row)), shape=shape)

    def _pull(self, seed: Cotangent) -> tuple[Cotangent, int]:
        """The cotangent at the end, and the most values that one held on the way."""
        arriving, peak = defaultdict(list, {self.start: [seed]}), 0
        for place, pulls in self.steps.items():
            given = total(arriving.pop(place))
            peak = max(peak, given.base.size)
            for target, pull in pulls:
                arriving[target].append(pull(given))
        reached = total(arriving[self.end])
        return reached, max(peak, reached.base.size)

    def _check(self, seed: Cotangent, reached: Cotangent) -> None:
        """A random mix of the derivatives must be what one pass of autograd gives for that mix."""
        random, dtype = np.random.default_rng(0), seed.base.dtype
        mix = random.standard_normal(seed.base.shape[:2], dtype)
        weights = np.zeros(self.output.shape, dtype)
        np.add.at(weights, seed.row, np.einsum("pc,pcd->pd", mix, seed.base))
        mixed = (self.output * torch.from_numpy(weights).to(self.output)).sum()
        (true,) = torch.autograd.grad(mixed, self.features, retain_graph=True)
        direction = random.standard_normal(self.features.shape[1], dtype)
        expected = np.nan_to_num(as_array(true) @ direction)
        along = reached.unweighted @ (
            direction if reached.weight is None else reached.weight @ direction
        )
        found = np.bincount(reached.row, (along * mix[reached.source]).sum(axis=1), len(expected))
        if not np.abs(np.nan_to_num(found) - expected).max() <= AGREEMENT * np.abs(expected).max():
            raise ShortcutError
        self.is_checked = True


def _links_between(start: Place, end: Place, like: Tensor) -> list[Link]:
    """The links on a path from `start` back to `end`, each after all that lead to it."""
    inputs: dict[Place, list[Place]] = {}
    pending = [start]
    while pending:
        if (place := pending.pop()) not in inputs:
            following = place[0].next_functions if place != end else ()
            inputs[place] = [target for target in following if target[0] is not None]
            pending += inputs[place]
    links, leads_to_end = [], {end}
    for place in TopologicalSorter(inputs).static_order():
        for position, target in enumerate(place[0].next_functions):
            if target in leads_to_end:
                links.append(Link(*place, position, like))
                leads_to_end.add(place)
    return links[::-1]
