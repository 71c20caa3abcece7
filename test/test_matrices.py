import os
import platform
import subprocess
import sys

import pytest

PRODUCTS = """
import numba, numpy as np
from racecar_rl.matrices import multiply
product, random = numba.njit(lambda *x: multiply(*x)), np.random.default_rng(0)
a, b, c = (random.integers(-9, 9, shape).astype(np.float32) for shape in [(24, 24), (24, 96), (24, 96)])
wanted = c.copy()
wanted[:16] += a[:16, :13] @ b[:13]
product(a, b, c, 16, 13, True)
assert (c == wanted).all()
product(a.T, b, c, 24, 24, False)
assert (c == a.T @ b).all()
"""


@pytest.mark.parametrize("features", [None, "+sse2,+avx,+avx2,+fma", "+sse2"])
def test_products_are_numpys_at_each_width_of_vector(features):
    if features and platform.machine() not in ("x86_64", "AMD64"):
        pytest.skip("these are x86's instructions")
    older = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features} if features else {}
    assert subprocess.run([sys.executable, "-c", PRODUCTS], env=os.environ | older).returncode == 0
