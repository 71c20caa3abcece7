"""Drives laps for whoever is watching: one at a time, once for each checkpoint, with CPU time to spare."""

import json
import os
import sys
import threading
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from racecar_rl.errors import RacecarError
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.report.dashboard.lap import drive_lap
from racecar_rl.settings.record import SETTINGS
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.store.run import Run

NICENESS = 19
KEPT_LAPS = 12
WAIT_SECONDS = 3.0


class Driven(NamedTuple):
    version: str
    answer: bytes
    """JSON: a lap, or a `message` that says why there is none."""


class LapDriver:
    """Nothing is queued, so no lap is driven for a page that has gone."""

    def __init__(self) -> None:
        self._laps: dict[Folder, Driven] = {}
        self._lock = threading.Lock()
        self._busy: tuple[threading.Thread, BuiltinSimulator] | None = None

    def newest(self, folder: Folder, shown: str) -> bytes | None:
        """The newest lap so far, unless that is the version `shown`. Waits a little for one that is due."""
        version = _version(folder)
        if thread := self._awaited(folder, version):
            thread.join(WAIT_SECONDS)
        lap = self._laps.get(folder)
        return lap.answer if lap and lap.version != shown else None

    def close(self) -> None:
        """A paused simulator refuses the next step, which ends the lap."""
        if self._busy:
            thread, simulator = self._busy
            simulator.pause()
            thread.join(WAIT_SECONDS)

    def _awaited(self, folder: Folder, version: str) -> threading.Thread | None:
        """None if that version has been driven. Otherwise the drive under way, which may be a new one."""
        with self._lock:
            thread = self._busy[0] if self._busy and self._busy[0].is_alive() else None
            if (lap := self._laps.get(folder)) and lap.version == version:
                return None
            if thread is None:
                simulator = BuiltinSimulator()
                simulator.unpause()
                thread = threading.Thread(target=self._drive, args=(folder, version, simulator), daemon=True)
                thread.start()
                self._busy = thread, simulator
            return thread

    def _drive(self, folder: Folder, version: str, simulator: BuiltinSimulator) -> None:
        if sys.platform == "linux":  # where each thread has a priority of its own
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), NICENESS)
        answer = Driven(version, _answer(Run(folder), version, simulator).encode())
        others = [item for item in self._laps.items() if item[0] != folder]
        self._laps = dict([*others[1 - KEPT_LAPS :], (folder, answer)])


def _answer(run: Run, version: str, simulator: BuiltinSimulator) -> str:
    try:
        with threadpool_limits(1):  # NumPy's own threads keep their priority
            lap = drive_lap(run, simulator) if run.checkpoints() else {"message": "No checkpoint yet."}
        return json.dumps({"version": version, **lap}, allow_nan=False)
    except Exception as error:  # whatever a damaged run does, the page must hear of it
        message = str(error) if isinstance(error, RacecarError) else f"It cannot be driven: {error!r}."
        return json.dumps({"version": version, "message": message})


def _version(folder: Folder) -> str:
    """An overwritten run has the same names again, so the files' times count too."""
    try:
        name = Run(folder).choose("last")
    except RacecarError:
        return "none"
    return f"{name}-{folder.stamp(f'model/{name}')[0]}-{folder.stamp(SETTINGS)[0]}"
