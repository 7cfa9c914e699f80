"""A graph that can be edited an edge at a time, with its Balanced Forman curvature kept current."""

import numpy as np

from oversmooth_cli.curvature.forman import Scratch, fill_forman, marked_neighbours, new_scratch
from oversmooth_cli.curvature.rows import (
    Rows,
    bare_kernel,
    larger_end_first,
    neighbours,
    position_in,
)
from oversmooth_cli.graphs.adjacency import Adjacency
from oversmooth_cli.graphs.edge_sets import edge_keys


class LiveForman:
    """Edges have numbers, which are reused after a removal. A full row moves to the pool's end."""

    def __init__(self, adjacency: Adjacency, values: np.ndarray) -> None:
        indptr, indices = adjacency.indptr, adjacency.indices.astype(np.uint32)
        self._rows = Rows(indptr[:-1].copy(), indptr[1:].copy(), indices)
        self._limit, self._used = indptr[1:].copy(), len(indices)
        self._edge_at = np.searchsorted(edge_keys(adjacency.edges), edge_keys(adjacency.arcs))
        self._ends = adjacency.edges.copy()
        # An unused number is +inf in the first row and -inf in the second, so it is never chosen.
        self._values = np.stack([values, values])
        self._unused: list[int] = []
        self._scratch = new_scratch(adjacency.num_nodes)
        self._links = np.empty((3, len(indices)), np.int64)

    def edges_and_values(self) -> tuple[np.ndarray, np.ndarray]:
        present = np.isfinite(self._values[0])
        return self._ends[:, present], self._values[0, present]

    def lowest(self) -> tuple[int, int]:
        u, v = self._ends[:, self._values[0].argmin()].tolist()
        return u, v

    def highest(self) -> tuple[int, int, float]:
        edge = self._values[1].argmax()
        u, v = self._ends[:, edge].tolist()
        return u, v, self._values[1, edge]

    def neighbours(self, node: int) -> np.ndarray:
        return self._rows.indices[self._rows.start[node] : self._rows.end[node]]

    def has_edge(self, u: int, v: int) -> bool:
        row = self.neighbours(u)
        place = row.searchsorted(v)
        return bool(place < len(row) and row[place] == v)

    def links(self, u: int, v: int) -> np.ndarray:
        """[3, K]: each edge from a neighbour of u to one of v, and its number. Valid until the next
        call. If (u, v) is an edge, these are all the edges whose curvature depends on it."""
        count = _find_links(self._rows, self._edge_at, u, v, self._scratch, self._links)
        return self._links[:, :count]

    def add(self, u: int, v: int) -> None:
        if not self._unused:
            count = self._ends.shape[1]
            more = count // 8 + 1
            self._ends = np.pad(self._ends, ((0, 0), (0, more)))
            self._values = np.hstack([self._values, np.tile([[np.inf], [-np.inf]], more)])
            self._unused = list(range(count + more - 1, count - 1, -1))
        edge = self._unused.pop()
        self._ends[:, edge] = u, v
        self._insert(u, v, edge)
        self._insert(v, u, edge)
        self._refresh(self.links(u, v)[2])

    def remove(self, u: int, v: int) -> None:
        stale = self.links(u, v)[2]
        self._delete(u, v)
        edge = self._delete(v, u)
        self._values[:, edge] = np.inf, -np.inf
        self._unused.append(edge)
        self._refresh(stale[stale != edge])

    def _refresh(self, edges: np.ndarray) -> None:
        owners, others = larger_end_first(self._rows, self._ends[:, edges])
        order = owners.argsort()
        values = np.empty(len(edges))
        fill_forman(self._rows, self._scratch, owners[order], others[order], values)
        self._values[:, edges[order]] = values

    def _insert(self, node: int, neighbour: int, edge: int) -> None:
        if self._rows.end[node] == self._limit[node]:
            self._move_to_end(node)
        start, end, indices = self._rows
        place, stop = start[node] + self.neighbours(node).searchsorted(neighbour), end[node]
        for pool, item in ((indices, neighbour), (self._edge_at, edge)):
            pool[place + 1 : stop + 1] = pool[place:stop]
            pool[place] = item
        end[node] += 1

    def _delete(self, node: int, neighbour: int) -> int:
        start, end, indices = self._rows
        place, stop = start[node] + self.neighbours(node).searchsorted(neighbour), end[node]
        edge = int(self._edge_at[place])
        for pool in (indices, self._edge_at):
            pool[place : stop - 1] = pool[place + 1 : stop]
        end[node] -= 1
        return edge

    def _move_to_end(self, node: int) -> None:
        start, end, indices = self._rows
        size, first = end[node] - start[node], self._used
        self._used += 2 * size + 2
        if self._used > len(indices):
            indices, self._edge_at = (
                np.pad(pool, (0, self._used // 2 + 2 * size + 2))
                for pool in (indices, self._edge_at)
            )
            self._rows = Rows(start, end, indices)
            self._links = np.empty((3, len(indices)), np.int64)
        for pool in (indices, self._edge_at):
            pool[first : first + size] = pool[start[node] : end[node]]
        start[node], end[node], self._limit[node] = first, first + size, self._used


@bare_kernel
def _find_links(
    rows: Rows, edge_at: np.ndarray, u: int, v: int, scratch: Scratch, links: np.ndarray
) -> int:
    side = 0 if len(neighbours(rows, u)) <= len(neighbours(rows, v)) else 1
    near, far = neighbours(rows, v if side else u), neighbours(rows, u if side else v)
    for node in far:
        scratch.is_private[node] = 1
    count = 0
    for node in near:
        row = neighbours(rows, node)
        for linked in scratch.found[
            : marked_neighbours(row, far, scratch.is_private, scratch.found)
        ]:
            links[side, count], links[1 - side, count] = node, linked
            links[2, count] = edge_at[rows.start[node] + position_in(row, linked)]
            count += 1
    for node in far:
        scratch.is_private[node] = 0
    return count
