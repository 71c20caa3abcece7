"""Tests start Ray only where it can reach nothing, and nothing can reach it."""

import importlib.util
import socket
from pathlib import Path

import pytest


def _reason_to_skip():
    if not importlib.util.find_spec("ray"):
        return "ray is not installed"
    if not Path("/proc/net/route").exists():
        return "needs Linux"
    files = Path("/proc/net/route"), Path("/proc/net/ipv6_route")
    tables = " ".join(file.read_text() for file in files if file.exists())
    if any(name != "lo" and name in tables.split() for _, name in socket.if_nameindex()):
        return "Ray is tested only where loopback is the only network, as under .ci/run"
    return ""


needs_private_ray = pytest.mark.skipif(bool(_reason_to_skip()), reason=_reason_to_skip())
