"""Distances and walks from many nodes at once, one source to a SIMD lane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.jit import kernel
from oversmooth_cli.parallel import thread_count, thread_map
from oversmooth_cli.progress import progress

LANES = 64
MOST_HOPS = 250
FAR = 254
SAMPLE_STREAM = 0x52696E67
# A search that covers the graph holds two masses and a distance for each node and lane.
BYTES_A_NODE = 9 * LANES
SEARCH_BYTES = 2**31

Result = TypeVar("Result")


@dataclass(frozen=True)
class Rings:
    """The balls of up to LANES sources. Column j of `distance` and `mass` is for `sources[j]`."""

    sources: np.ndarray
    hops: int
    steps: int
    members: np.ndarray  # int32 [M]: the union of the balls
    distance: np.ndarray  # uint8 [M, LANES]; above `hops` outside the source's own ball
    mass: np.ndarray  # float32 [M, LANES]: (dad^steps)[source, member]; no rows if steps is 0

    def ball(self, lane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One source's nodes, with their distances and masses."""
        rows = np.flatnonzero(self.distance[:, lane] <= self.hops)
        mass = self.mass[rows, lane] if self.steps else np.zeros(len(rows))
        return self.members[rows], self.distance[rows, lane], mass


def rings_around(adjacency: Adjacency, sources: np.ndarray, hops: int, steps: int = 0) -> Rings:
    """Search `hops` from at most LANES distinct sources, and walk `steps`, which is no more."""
    # NumPy's zeros are mapped as they are touched, so a small ball costs little in a large graph.
    slot = np.zeros(adjacency.num_nodes, dtype=np.int32)
    sources = np.ascontiguousarray(sources, dtype=np.int64)
    found = _search(adjacency.indptr, adjacency.indices, sources, hops, steps, slot)
    return Rings(sources, hops, steps, *found)


def read_rings(
    title: str,
    adjacency: Adjacency,
    sources: np.ndarray,
    hops: int,
    read: Callable[[Rings], Result],
    steps: int = 0,
) -> list[Result]:
    """`read` of each block of LANES sources, in order, on as many threads as memory allows."""
    blocks = np.split(sources, np.arange(LANES, len(sources), LANES))
    affordable = SEARCH_BYTES // (BYTES_A_NODE * adjacency.num_nodes)
    threads = max(1, min(thread_count(), affordable))
    with progress(title, len(blocks)) as advance:
        return thread_map(
            lambda block: read(rings_around(adjacency, block, hops, steps)),
            blocks,
            threads,
            advance,
        )


def sample_of(items: np.ndarray, count: int, seed: int) -> np.ndarray:
    """At most `count` of `items`, sorted, which keeps the nodes of one small graph in a block."""
    if count >= len(items):
        return items
    # A stream of its own: a synthetic dataset may have drawn its labels from the plain seed.
    return np.sort(np.random.default_rng([seed, SAMPLE_STREAM]).choice(items, count, replace=False))


@intrinsic
def _fold_rows(context: Any, matrix: Any, rows: Any, first: Any, last: Any, out: Any) -> Any:
    """`out` becomes the sum (floats) or the minimum (integers) of `matrix[rows[first:last]]`.

    Written as one vector of LANES, which stays in registers; as a loop over lanes it does not.
    """

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix_at, rows_at, out_at = (
            target.make_array(signature.args[i])(target, builder, arguments[i]).data
            for i in (0, 1, 4)
        )
        vector = ir.VectorType(target.get_data_type(matrix.dtype), LANES)
        is_sum = isinstance(matrix.dtype, numba.types.Float)
        folded = cgutils.alloca_once_value(builder, vector([0 if is_sum else FAR] * LANES))
        matrix_at = builder.bitcast(matrix_at, vector.as_pointer())
        with cgutils.for_range(builder, arguments[3], start=arguments[2]) as loop:
            row = builder.load(builder.gep(rows_at, [loop.index]))
            new, old = builder.load(builder.gep(matrix_at, [row]), align=1), builder.load(folded)
            if is_sum:
                builder.store(builder.fadd(old, new), folded)
            else:
                is_less = builder.icmp_unsigned("<", new, old)
                builder.store(builder.select(is_less, new, old), folded)
        builder.store(builder.load(folded), builder.bitcast(out_at, vector.as_pointer()), align=1)

    return numba.types.void(matrix, rows, numba.types.int64, numba.types.int64, out), emit


@kernel()
def _search(
    indptr: np.ndarray,
    indices: np.ndarray,
    sources: np.ndarray,
    hops: int,
    steps: int,
    slot: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # One breadth-first search from all sources lists the members, and renumbers their arcs.
    # `slot` is a member's row, from 1. Row 0 stands for every other node.
    members = np.empty(len(slot) + 2, np.int32)
    starts = np.empty(len(slot) + 2, np.int64)
    neighbours = np.empty(len(indices), np.int32)
    ends = np.ones(hops + 2, np.int64)  # the rows below ends[k + 1] are within k hops of a source
    count, arcs = len(sources) + 1, 0
    for lane in range(len(sources)):
        members[lane + 1], slot[sources[lane]] = sources[lane], lane + 1
    for hop in range(hops + 1):
        ends[hop + 1] = count
        for row in range(ends[hop], count):
            starts[row] = arcs
            for arc in range(indptr[members[row]], indptr[members[row] + 1]):
                other = np.uint32(indices[np.uint64(arc)])
                if hop < hops and slot[other] == 0:
                    members[count], slot[other] = other, count
                    count += 1
                neighbours[np.uint64(arcs)] = slot[other]
                arcs += 1
    starts[count] = arcs

    # dad^k = D̃^-½ (Ã D̃⁻¹)^(k-1) Ã D̃^-½, so the steps between are plain means.
    distance = np.full((count, LANES), FAR, np.uint8)
    mass = np.zeros((count if steps else 1, LANES), np.float32)
    spare = np.zeros((count if steps else 1, LANES), np.float32)
    for lane in range(len(sources)):
        distance[lane + 1, lane] = 0
        if steps:
            mass[lane + 1, lane] = (starts[lane + 2] - starts[lane + 1] + 1.0) ** -0.5
    nearest, total = np.empty(LANES, np.uint8), np.empty(LANES, np.float32)
    for hop in range(1, hops + 1):
        changes = np.uint8(0)
        for row in range(1, ends[hop + 1]):
            first, last = starts[row], starts[row + 1]
            _fold_rows(distance, neighbours, first, last, nearest)  # type: ignore[call-arg]
            for lane in range(LANES):
                shortest = min(distance[row, lane], np.uint8(nearest[lane] + 1))
                changes = np.uint8(changes | (shortest ^ distance[row, lane]))
                distance[row, lane] = shortest
            if hop <= steps:
                _fold_rows(mass, neighbours, first, last, total)
                scale = np.float32(1) / np.float32(last - first + 1)
                if hop == steps:
                    scale = np.sqrt(scale)
                for lane in range(LANES):
                    spare[row, lane] = (total[lane] + mass[row, lane]) * scale
        if hop <= steps:
            mass, spare = spare, mass
        elif not changes:
            break
    return members[1:count], distance[1:], mass[1:]
