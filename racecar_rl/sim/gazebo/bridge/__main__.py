"""Answers steps over an inherited connection, until that closes."""

import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from .server import Server


def main(folder: Path, connection: Connection, timeout: int) -> None:
    # The alarm ends a Gazebo that hangs after whoever would have killed it has gone.
    signal.alarm(2 * timeout)
    server = Server(folder)
    with suppress(EOFError, ConnectionError):
        while True:
            signal.alarm(0)
            request = json.loads(connection.recv_bytes())
            signal.alarm(2 * timeout)
            states, sensed = server.step(**request)
            for data in (json.dumps(states).encode(), *sensed):
                connection.send_bytes(data)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)  # Gazebo's threads can hang in an orderly exit


if __name__ == "__main__":
    main(Path(sys.argv[1]), Connection(int(sys.argv[2])), int(sys.argv[3]))
