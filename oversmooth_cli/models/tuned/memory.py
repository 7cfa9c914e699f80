"""Matrices in the kernels' layout, whose memory is reused and not handed back to the system."""

from collections import defaultdict

import numpy as np
import torch

from oversmooth_cli.models.tuned.lanes import LANES

ABSENT = np.empty((0, 0), np.float32)


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned(rows: int, columns: int) -> np.ndarray:
    """torch starts its memory on a cache line, which NumPy does not."""
    return torch.empty(rows, columns, dtype=torch.float32, device="cpu").numpy()


class Gradient:
    """What has flowed back to a matrix so far: `scale · matrix`. Matrices are never changed."""

    __slots__ = ("matrix", "scale")

    def __init__(self) -> None:
        self.matrix: Matrix | None = None
        self.scale = 1.0


class Matrix:
    """`array` holds `shape[1]` real columns, then padding: finite, and zero in a gradient.

    The gradient is an object apart, so that a backward pass can hold it and let the values go.
    """

    __slots__ = ("_home", "_memory", "array", "gradient", "shape")

    def __init__(self, memory: np.ndarray, home: list[np.ndarray], rows: int, width: int) -> None:
        self._memory, self._home = memory, home
        self.array = memory[:rows]
        self.shape = (rows, width)
        self.gradient: Gradient | None = None

    def __del__(self) -> None:
        self._home.append(self._memory)

    @property
    def values(self) -> np.ndarray:
        return self.array[:, : self.shape[1]]


class Pool:
    """Fresh memory costs a page fault every 4 KiB, which takes longer than computing its values."""

    def __init__(self) -> None:
        self._free: dict[tuple[int, int], list[np.ndarray]] = defaultdict(list)
        self._capacities: dict[int, int] = {}

    def empty(self, rows: int, width: int) -> Matrix:
        size = (self._capacities.get(rows) or self._capacity(rows), -(-width // LANES) * LANES)
        home = self._free[size]
        return Matrix(home.pop() if home else aligned(*size), home, rows, width)

    def zeros(self, rows: int, width: int) -> Matrix:
        matrix = self.empty(rows, width)
        matrix.array.fill(0)
        return matrix

    def copy_of(self, values: np.ndarray) -> Matrix:
        rows, width = values.shape
        matrix = self.zeros(rows, width) if width % LANES else self.empty(rows, width)
        matrix.values[:] = values
        return matrix

    def _capacity(self, rows: int) -> int:
        """Mini-batches differ in size, so they share memory with room to spare."""
        known = set(self._capacities.values())
        fitting = [capacity for capacity in known if rows <= capacity <= 4 * rows]
        self._capacities[rows] = min(fitting, default=rows + min(rows, 4096) + 1)
        return self._capacities[rows]
