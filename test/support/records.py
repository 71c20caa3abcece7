"""Compares arrays of records."""

import numpy as np


def assert_same_records(actual, expected):
    """But for rounding, and for the time at which they were made."""
    for name in set(expected.dtype.names) - {"wall_clock"}:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-6, err_msg=name)
