"""Workers as fresh interpreters on this machine.

multiprocessing's spawn would run the parent's main module again in each, and leave a helper process behind.
"""

import contextlib
import functools
import io
import os
import pickle
import selectors
import signal
import socket
import subprocess
import sys
import time
import weakref
from collections.abc import Collection, Iterator
from typing import Any

from racecar_rl.parallel import guardian
from racecar_rl.parallel.transport import WORKER_ENVIRONMENT, Job, Reply, Transport, WorkerLost, encode

_PROGRAM = "import sys; sys.path[:] = sys.argv[3:]; from racecar_rl.parallel.serve import main; main()"
_STDERR = 2
_GRACE_SECONDS = 1.0


class Processes(Transport):
    """Each worker leads a process group, which ends with it and with the caller."""

    shares_memory = True

    def __init__(self, size: int) -> None:
        self.size = size
        self._children: list[_Child] = []
        self._guardian = _start(["-P", guardian.__file__])
        self._finalizer = weakref.finalize(self, _end_all, self._children, self._guardian)
        self._children.extend(_Child(worker, self._guardian) for worker in range(size))

    def send(self, worker: int, job: Job, timeout: float | None) -> None:
        self._children[worker].send(encode(job), timeout)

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
        self._children[worker] = _Child(worker, self._guardian)

    def close(self) -> None:
        self._finalizer()


class _Child:
    def __init__(self, worker: int, guardian: subprocess.Popen) -> None:
        self._worker = worker
        self._guardian = guardian
        self.socket, theirs = socket.socketpair()
        with theirs:
            arguments = ["-c", _PROGRAM, str(worker), str(theirs.fileno()), *map(str, sys.path)]
            self.process = _start(arguments, theirs)
        assert self.process.stdin
        self.process.stdin.close()
        self._tell_guardian()
        self._replies = io.BufferedReader(_Incoming(self.socket))

    def send(self, job: bytes, timeout: float | None) -> None:
        with self._talking():
            self.socket.settimeout(timeout)
            self.socket.sendall(pickle.dumps(job))
        self._replies.raw.deadline = time.monotonic() + timeout if timeout else None

    def receive(self) -> Reply:
        with self._talking():
            reply = pickle.load(self._replies)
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
            guardian.kill_family(self.process.pid)
        with self.process, self.socket, self._replies:
            self._tell_guardian()

    def _tell_guardian(self) -> None:
        assert self._guardian.stdin
        with contextlib.suppress(OSError, ValueError):
            self._guardian.stdin.write(b"%d\n" % self.process.pid)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise WorkerLost(self._worker, "stopped in the middle of a message.") from None
        except (OSError, EOFError, pickle.UnpicklingError):
            raise self.lost() from None


class _Incoming(io.RawIOBase):
    """Reads a socket until the job's deadline, and after it only while bytes keep coming."""

    def __init__(self, source: socket.socket) -> None:
        self._source = source
        self.deadline: float | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._source.settimeout(self.deadline and max(self.deadline - time.monotonic(), _GRACE_SECONDS))
        return self._source.recv_into(buffer)


def _start(arguments: list[str], given: socket.socket | None = None) -> subprocess.Popen:
    """A Python that is out of reach of the terminal's Ctrl-C. `serve.py` takes the given socket."""
    variables = os.environ | WORKER_ENVIRONMENT
    start = functools.partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=_STDERR, bufsize=0)
    if sys.platform != "win32":
        handles = [given.fileno()] if given else []
        return start([sys.executable, *arguments], env=variables, pass_fds=handles, start_new_session=True)
    # As in multiprocessing, since an environment's python.exe only starts the real one.
    command, variables["__PYVENV_LAUNCHER__"] = [sys._base_executable, *arguments], sys.executable
    process = start(command, env=variables, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
    if given:
        process.stdin.write(given.share(process.pid).hex().encode() + b"\n")
    return process


def _end_all(children: list[_Child], guardian: subprocess.Popen) -> None:
    with guardian:
        for child in children:
            child.end()
        guardian.kill()
