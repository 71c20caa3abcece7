"""One Gazebo, running the bridge. Whatever goes wrong with it becomes an error that quotes its log."""

import json
import re
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NoReturn

from racecar_rl.cache import cache_folder
from racecar_rl.errors import RacecarError
from racecar_rl.track.simapp import simapp_folder

TIMEOUT = 120
"""Seconds for any answer. The first takes the longest, since shaders are compiled."""
LOG_LINES = 6
_STYLES = re.compile(r"\x1b\[[\d;]*m")


class GazeboProcess:
    def __init__(self, prefix: Path, files: Mapping[str, str]) -> None:
        """Starts on world.sdf and cars.json among the `files`, and does not wait for it."""
        self.files = files
        self._folder = tempfile.TemporaryDirectory(prefix="racecar_rl-gazebo-", ignore_cleanup_errors=True)
        folder = Path(self._folder.name)
        for name, text in files.items():
            (folder / name).write_text(text)
        self._log = folder / "log"
        self.failure = ""
        """What ended it, if anything has."""
        self._connection, theirs = Pipe()
        with theirs, self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    [prefix / "bin/python", "-s", "-m", "bridge", folder, str(theirs.fileno()), str(TIMEOUT)],
                    cwd=Path(__file__).parent,
                    env=_variables(prefix, folder),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for us. The bridge exits when its connection closes.
                )
            except OSError as error:
                raise RacecarError(f"Gazebo could not be started: {error}") from None
        self.pid = self._process.pid

    def ask(self, request: Mapping[str, Any], sensors: int) -> tuple[Any, list[bytes]]:
        """The bridge's answer, and the data of that many sensors."""
        if self.failure:
            raise RacecarError(self.failure)
        try:
            self._connection.send_bytes(json.dumps(request).encode())
            if not self._connection.poll(TIMEOUT):
                self._fail(f"did not answer within {TIMEOUT} s")
            answer, *data = (self._connection.recv_bytes() for _ in range(1 + sensors))
        except (EOFError, OSError):
            self._fail(self._fate())
        return json.loads(answer), data

    def close(self) -> None:
        self._process.kill()  # it holds nothing worth saving
        self._process.wait()
        self._connection.close()
        self._folder.cleanup()

    def _fate(self) -> str:
        try:
            status = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "closed its connection"
        return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"

    def _fail(self, what: str) -> NoReturn:
        text = self._log.read_text(errors="replace") if self._log.exists() else ""
        lines = [line for line in _STYLES.sub("", text).splitlines() if line.strip()][-LOG_LINES:]
        self.failure = "\n  ".join([f"Gazebo {what}." + " Its log ends:" * bool(lines), *lines])
        self.close()
        raise RacecarError(self.failure) from None


def _variables(prefix: Path, folder: Path) -> dict[str, str]:
    """Made from scratch: ROS's and Python's paths would bring in other versions of its libraries."""
    return {
        "HOME": str(folder),
        "GZ_IP": "127.0.0.1",
        "GZ_PARTITION": folder.name,  # or two Gazebos would trigger each other's cameras
        "GZ_SIM_RESOURCE_PATH": f"{folder}:{simapp_folder()}",
        "OGRE2_RESOURCE_PATH": str(prefix / "lib/OGRE-Next"),
        "MESA_SHADER_CACHE_DIR": str(cache_folder()),
        "LP_NUM_THREADS": "0",  # frames are small, and other cores have other workers
        "OPENBLAS_NUM_THREADS": "1",
    }
