"""The program that a worker process runs."""

import contextlib
import gc
import pickle
import signal
import socket
import sys

from racecar_rl.parallel.transport import Worker, answer


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(2000, 10, 1000)  # as console.run_and_exit does, and for its reason
    worker = Worker(int(sys.argv[1]))
    if sys.platform == "win32":
        parent = socket.fromshare(bytes.fromhex(sys.stdin.readline()))
    else:
        parent = socket.socket(fileno=int(sys.argv[2]))
    parent.set_inheritable(False)
    del sys.argv[1:]
    jobs = parent.makefile("rb")
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            # Pickled twice, so that a message that cannot be unpickled leaves the stream in step.
            parent.sendall(pickle.dumps(answer(worker, pickle.load(jobs))))
    gc.freeze()  # or its objects are searched once more on the way out
