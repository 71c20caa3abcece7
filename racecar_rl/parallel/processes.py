"""Workers as fresh interpreters on this machine.

multiprocessing's spawn would run the parent's main module again in each, and leave a helper process behind.
"""

import contextlib
import os
import pickle
import selectors
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Collection

from racecar_rl.parallel.transport import Job, Reply, Transport, WorkerLost

_PROGRAM = "import sys; sys.path[:] = sys.argv[3:]; from racecar_rl.parallel.serve import main; main()"
_MATHS_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in _MATHS_LIBRARIES},
    "VECLIB_MAXIMUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "PYTHONHASHSEED": "0",  # a set of strings has one order in every worker
}
_STDERR = 2


class Processes(Transport):
    """Jobs and results are pickled, so a job's function must be importable: not a lambda, nor in __main__."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._children: list[_Child] = []
        self._finalizer = weakref.finalize(self, _end_all, self._children)
        self._children.extend(_Child(worker) for worker in range(size))

    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        self._children[worker].send(pickle.dumps(job, pickle.HIGHEST_PROTOCOL), timeout)

    def receive(self, workers: Collection[int], timeout: float) -> Reply | None:
        with selectors.DefaultSelector() as selector:
            for worker in workers:
                selector.register(self._children[worker].socket, selectors.EVENT_READ, worker)
            for key, _ in selector.select(timeout):
                return self._children[key.data].receive()
        for child in self._children:
            if child.process.poll() is not None:
                raise child.lost()
        return None

    def replace(self, worker: int) -> None:
        self._children[worker].end()
        self._children[worker] = _Child(worker)

    def close(self) -> None:
        self._finalizer()


class _Child:
    def __init__(self, worker: int) -> None:
        self._worker = worker
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(worker), str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,  # never written to: the worker ends when it closes
                stdout=_STDERR,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        self._replies = self.socket.makefile("rb")

    def send(self, job: bytes, timeout: float | None) -> None:
        try:
            self.socket.settimeout(timeout)
            self.socket.sendall(pickle.dumps(job))
        except OSError:
            raise self.lost() from None

    def receive(self) -> Reply:
        try:
            reply = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self.lost() from None
        return Reply(*pickle.loads(reply))

    def lost(self) -> WorkerLost:
        try:
            status = self.process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            return WorkerLost(self._worker, "stopped answering.")
        cause = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        return WorkerLost(self._worker, f"ended with {cause}.")

    def end(self) -> None:
        if self.process.returncode is None:  # after that, its number may be another's
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        with self.process, self.socket, self._replies:
            pass


def _end_all(children: list[_Child]) -> None:
    for child in children:
        child.end()
