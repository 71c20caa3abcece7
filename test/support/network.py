"""A test that takes away a guard runs only where nothing can leave the machine."""

import socket
from pathlib import Path

import pytest


def _why_not_isolated():
    if not Path("/proc/net/route").exists():
        return "needs Linux"
    files = Path("/proc/net/route"), Path("/proc/net/ipv6_route")
    tables = " ".join(file.read_text() for file in files if file.exists())
    if any(name != "lo" and name in tables.split() for _, name in socket.if_nameindex()):
        return "runs only where loopback is the only network, as under .ci/run"
    return ""


NOT_ISOLATED = _why_not_isolated()
needs_isolation = pytest.mark.skipif(bool(NOT_ISOLATED), reason=NOT_ISOLATED)
