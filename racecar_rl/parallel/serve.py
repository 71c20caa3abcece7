"""The program that a worker process runs."""

import contextlib
import fcntl
import os
import pickle
import signal
import socket
import sys
import threading

from racecar_rl.parallel.transport import Worker, answer


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _die_with_parent()
    worker, parent = Worker(int(sys.argv[1])), socket.socket(fileno=int(sys.argv[2]))
    parent.set_inheritable(False)
    del sys.argv[1:]
    jobs = parent.makefile("rb")
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            # Pickled twice, so that a message that cannot be unpickled leaves the stream in step.
            parent.sendall(pickle.dumps(answer(worker, pickle.load(jobs))))


def _die_with_parent() -> None:
    """Standard input is a pipe that only the parent holds, so it closes however the parent ends."""
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    # A job may never let that thread run. Linux then sends SIGIO, which is fatal, to the whole group.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
