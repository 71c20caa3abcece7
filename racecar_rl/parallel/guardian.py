"""A script that ends a pool's workers once their parent has gone, even one too busy to notice."""

import contextlib
import os
import signal
import sys


def kill_family(pid: int) -> None:
    """A process that leads a group, with all that it has started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        return
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in [leader := psutil.Process(pid), *leader.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def main() -> None:
    """A line names a worker as it starts, and again as it ends. Only the parent holds the pipe open."""
    workers: set[int] = set()
    for line in sys.stdin:
        workers ^= {int(line)}
    for pid in workers:
        kill_family(pid)


if __name__ == "__main__":
    main()
