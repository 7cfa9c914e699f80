"""Σ |rows @ weight| for each row, without storing the product. Influence spends its time here."""

from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from oversmooth_cli.jit import CACHE_LINE, kernel
from oversmooth_cli.parallel import thread_map

# A tile of the product fills three quarters of the vector registers.
TILE_ROWS = 6
TILE_BYTES = 256 if binding.get_host_cpu_features().get("avx512f") else 64
WORK_PER_PIECE = 2**25


def product_sizes(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    inner, width = weight.shape
    columns = TILE_BYTES // rows.itemsize
    weight = np.pad(weight, [(0, 0), (0, -width % columns)])
    room = np.empty(weight.size + CACHE_LINE, rows.dtype)
    start = -room.ctypes.data % CACHE_LINE // rows.itemsize
    panels = room[start : start + weight.size].reshape(-1, inner, columns)
    panels[:] = weight.reshape(inner, -1, columns).swapaxes(0, 1)

    whole = len(rows) - len(rows) % TILE_ROWS
    rest = np.pad(rows[whole:], [(0, whole + TILE_ROWS - len(rows)), (0, 0)])
    blocks = np.ascontiguousarray(rows[:whole]).reshape(-1, TILE_ROWS, inner)
    parts = [*np.array_split(blocks, rows.size * width // WORK_PER_PIECE + 1), rest[None]]
    sizes = thread_map(lambda part: _sizes(part, panels), parts)
    return np.concatenate(sizes).ravel()[: len(rows)]


@intrinsic
def _add_tile(context: Any, block: Any, panel: Any, sums: Any) -> Any:
    """`sums += |block @ panel|`, for [TILE_ROWS, k] and [k, a tile's columns]."""

    def emit(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, out = (
            target.make_array(kind)(target, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        columns = TILE_BYTES * 8 // block.dtype.bitwidth
        vector = ir.VectorType(target.get_data_type(block.dtype), columns)
        right_at, out_at = (builder.bitcast(a.data, vector.as_pointer()) for a in (right, out))
        inner = builder.extract_value(left.shape, 1)
        first_lane = ir.VectorType(ir.IntType(32), columns)(None)

        def call(name: str, *values: Any) -> Any:
            kind = ir.FunctionType(vector, [vector] * len(values))
            name = f"llvm.{name}.v{columns}f{block.dtype.bitwidth}"
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        tile = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, inner) as loop:
            weights = builder.load(builder.gep(right_at, [loop.index]), align=1)
            for row, product in enumerate(tile):
                place = builder.add(builder.mul(inner, inner.type(row)), loop.index)
                value = builder.load(builder.gep(left.data, [place]))
                lone = builder.insert_element(vector(None), value, inner.type(0))
                spread = builder.shuffle_vector(lone, lone, first_lane)
                builder.store(call("fmuladd", spread, weights, builder.load(product)), product)
        for row, product in enumerate(tile):
            at = builder.gep(out_at, [inner.type(row)])
            size = call("fabs", builder.load(product))
            builder.store(builder.fadd(builder.load(at, align=1), size), at, align=1)

    return numba.types.void(block, panel, sums), emit


@kernel(fastmath={"reassoc"})
def _sizes(blocks: np.ndarray, panels: np.ndarray) -> np.ndarray:
    sizes = np.empty((len(blocks), TILE_ROWS))
    sums = np.zeros((TILE_ROWS, panels.shape[2]), blocks.dtype)
    for block in range(len(blocks)):
        for panel in range(len(panels)):
            _add_tile(blocks[block], panels[panel], sums)  # type: ignore[call-arg]
        for row in range(TILE_ROWS):
            size = 0.0
            for column in range(panels.shape[2]):
                size += sums[row, column]
                sums[row, column] = 0
            sizes[block, row] = size
    return sizes
