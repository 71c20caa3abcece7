import logging
import sys

import pytest

from racecar_rl import heartbeat
from support.commands import wait_until


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminals_silence_is_filled_and_the_line_is_cleared(is_terminal, monkeypatch, tmp_path):
    monkeypatch.setattr(heartbeat, "QUIET_SECONDS", 0)
    monkeypatch.setattr("os.isatty", lambda _: is_terminal)
    monkeypatch.setattr(sys, "stderr", (path := tmp_path / "stderr").open("w", newline=""))
    handler = heartbeat.Heartbeat()
    monkeypatch.setattr(logging.getLogger("racecar_rl"), "handlers", [handler])
    with heartbeat.busy("Outer"), heartbeat.busy("Waiting"):
        handler.handle(logging.makeLogRecord({"msg": "said"}))
        wait_until(lambda: not is_terminal or b"Waiting... " in path.read_bytes())
    assert path.read_bytes().endswith(b" " * 60 + b"\r" if is_terminal else b"said\n")
