"""Tests start Ray only where it can reach nothing, and nothing can reach it."""

import importlib.util

import pytest

from support.network import NOT_ISOLATED


def _reason_to_skip():
    if not importlib.util.find_spec("ray"):
        return "ray is not installed"
    return NOT_ISOLATED


needs_private_ray = pytest.mark.skipif(bool(_reason_to_skip()), reason=_reason_to_skip())
