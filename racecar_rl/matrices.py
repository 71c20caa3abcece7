"""Matrix products for kernels, in the widest vectors that the processor has: AVX-512, AVX2 or NEON.

Our matrices are so small that a BLAS spends much of its time packing them, and PyTorch on calling it.
Each sum is taken in one order, so the width of the vectors does not change the result.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from racecar_rl.kernels import device

ROWS, COLUMNS = 8, 32
"""A product's rows and columns must be multiples of these."""

_FEATURES = (numba.config.CPU_FEATURES or codegen.get_host_cpu_features()).split(",")
_LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
_TILE_ROWS = 4 if "+sse2" in _FEATURES and _LANES < 16 else 8  # its sums must fit in the registers
_TILE_COLUMNS = 2 * _LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32, at the start of a cache line. A vector that straddles two takes twice as long to load."""
    count = int(np.prod(shape))
    spare = np.zeros(count + 16, np.float32)
    return spare[-spare.ctypes.data // 4 % 16 :][:count].reshape(shape)


@device
def multiply(a: np.ndarray, b: np.ndarray, c: np.ndarray, rows: int, depth: int, adding: bool) -> None:
    """c[:rows] = a[:rows, :depth] @ b[:depth], or c is added to. `a` may be transposed."""
    for row in range(0, rows, _TILE_ROWS):
        for column in range(0, c.shape[1], _TILE_COLUMNS):
            _tile(a, b, c, row, column, depth, adding)


@intrinsic
def _tile(_: Any, a: Any, b: Any, c: Any, row: Any, column: Any, depth: Any, adding: Any) -> Any:
    """One tile of the product, whose sums stay in registers throughout."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, c = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3))
        row, column, depth, adding = arguments[3:]
        vector = ir.VectorType(ir.FloatType(), _LANES)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_LANES}f32"
        )

        def at(array: Any, i: Any, j: Any, kind: Any) -> Any:
            down, across = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(i, down), builder.mul(j, across))
            start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
            return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())

        rows = [builder.add(row, row.type(i)) for i in range(_TILE_ROWS)]
        columns = [builder.add(column, column.type(j)) for j in range(0, _TILE_COLUMNS, _LANES)]
        places = [[at(c, i, j, vector) for j in columns] for i in rows]
        sums = [[cgutils.alloca_once(builder, vector) for _ in columns] for _ in rows]
        pairs = [pair for line in zip(places, sums, strict=True) for pair in zip(*line, strict=True)]
        for place, total in pairs:
            builder.store(builder.select(adding, builder.load(place, align=4), vector(None)), total)
        first_lane = ir.VectorType(ir.IntType(32), _LANES)(None)
        with cgutils.for_range(builder, depth) as loop:
            parts = [builder.load(at(b, loop.index, j, vector), align=4) for j in columns]
            for i, totals in zip(rows, sums, strict=True):
                value = builder.load(at(a, i, loop.index, ir.FloatType()))
                single = builder.insert_element(vector(None), value, ir.IntType(32)(0))
                spread = builder.shuffle_vector(single, single, first_lane)
                for part, total in zip(parts, totals, strict=True):
                    builder.store(builder.call(fused, [spread, part, builder.load(total)]), total)
        for place, total in pairs:
            builder.store(builder.load(total), place, align=4)

    return numba.void(a, b, c, numba.intp, numba.intp, numba.intp, numba.boolean), generate
