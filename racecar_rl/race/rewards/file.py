"""A user's reward_function.py as a batched reward."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from racecar_rl.heartbeat import busy
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.processes import Processes
from racecar_rl.parallel.transport import WorkerLost
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.environment import job_variables
from racecar_rl.race.rewards.footprint import MEMORY_BUDGET, Footprint
from racecar_rl.race.rewards.host import scorer
from racecar_rl.race.rewards.host.faults import Fault
from racecar_rl.race.rewards.host.instance import SavedInstance
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.params import CALL, SEEN_OBJECT, Calls
from racecar_rl.race.rewards.user import Share, UserReward, import_error
from racecar_rl.settings.params import params_yaml
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.settings.training import RewardOptions, TrainingSettings
from racecar_rl.track.track import Track

log = logging.getLogger(__name__)

PATIENCE = 15.0
"""Seconds that the import or one call may take."""

_WORTH_A_PROCESS = 15e-6
"""Seconds a call. A share smaller than this is lost in the rest of a step."""
_PROBE_CALLS = 64


class FileReward(UserReward):
    """The file runs in other processes, never the caller's. Car k of every scene stays in process k mod n."""

    def __init__(
        self,
        path: Path,
        tracks: Sequence[Track],
        options: RewardOptions,
        seed: int = 0,
        patience: float = PATIENCE,
        variables: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        """The file finds `variables` in its environment, and `parameters` through rospy.get_param."""
        super().__init__(path, tracks, options)
        self._setup = scorer.Setup(
            path=self.path,
            source=self.source,
            lines=self._survey.lines,
            seed=seed,
            patience=patience,
            first_step=options.first_step,
            track_names=[track.name for track in tracks],
            variables=dict(variables or {}),
            parameters=dict(parameters or {}),
        )
        self.processes = options.reward_processes or 1
        self._is_automatic = options.reward_processes is None
        self._first_step: Steps | None = None
        self._footprint: Footprint | None = None
        self._has_overgrown = self._is_compiled = False
        self._pool: Pool | None = Pool(Processes(self.processes), timeout=None)
        self._is_set_up = False
        self._saved: list[dict[scorer.Key, SavedInstance]] = []
        """In a copy of this reward, each process's instances until it is started."""

    @classmethod
    def for_job(
        cls, settings: TrainingSettings, tracks: Sequence[Track], seed: int, worker: int = 0
    ) -> "FileReward":
        variables, parameters = job_variables(settings, worker), params_yaml(settings)
        return cls(Path(settings.reward), tracks, settings, seed, PATIENCE, variables, parameters)

    def __getstate__(self) -> dict[str, Any]:
        """A copy goes on from the same variables, clocks and random numbers, in processes of its own."""
        saved = self._run(scorer.save, [()] * self.processes) if self._is_set_up else self._saved
        for fault in (each for each in saved if isinstance(each, Fault)):
            raise RewardError(f"{fault.message}\nSo this reward's variables cannot be copied.")
        return vars(self) | {"_pool": None, "_is_set_up": False, "_saved": saved}

    def measure(self, steps: Steps | None) -> Footprint:
        if steps is None:
            share = Share(np.zeros(0, int), [], Calls(np.zeros(0, CALL), np.zeros((0, 0), SEEN_OBJECT)))
        else:
            share = self._share(steps, "measure", np.flatnonzero(steps.rows["driven"])[:1])
        (measured,) = self._run(scorer.measure, [(share.turns[0].track if share.turns else 0, share.calls)])
        if isinstance(measured, Fault):
            raise import_error(measured) if steps is None else self._error(steps, share, measured)
        return measured

    @property
    def max_cars(self) -> int | None:
        self._footprint = self._footprint or self.measure(self._first_step)
        return self._footprint.cars(len(self._tracks))

    def compile(self, steps: Steps) -> str:
        """Before the first call. Empty if it compiled, and scores `steps` as Python does; else the reason."""
        share = self._share(steps, scorer.PROBE, np.flatnonzero(steps.rows["driven"]))
        with busy("Compiling the reward"):
            reason = max(self._run(scorer.try_compiling, [(share.turns, share.calls)] * self.processes))
        self._is_compiled = self.is_worth_overlapping = not reason
        return reason

    def user_files(self) -> dict[str, Path]:
        return self._run(scorer.user_files, [()])[0]

    def __call__(self, steps: Steps, scene: str = "training") -> np.ndarray:
        rewards = np.zeros(steps.rows.shape)
        driven = np.flatnonzero(steps.rows["driven"])
        if len(driven) == 0:
            return rewards
        if self._first_step is None:
            self._start(steps, driven)
        cars = driven % steps.rows[0].size
        shares = [
            self._share(steps, scene, driven[cars % self.processes == k]) for k in range(self.processes)
        ]
        for share, scores in zip(shares, self._score(steps, shares), strict=True):
            rewards.flat[share.chosen] = scores.rewards
            self.seconds += scores.seconds
        return rewards

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def _set_up(self) -> Pool:
        self._pool = self._pool or Pool(Processes(self.processes), timeout=None)
        if not self._is_set_up:
            self._pool.run_each(scorer.start, [(self._setup, self.processes)] * self.processes)
            for fault in filter(None, self._pool.run_map(scorer.restore, [(each,) for each in self._saved])):
                raise import_error(fault)
            self._is_set_up, self._saved = True, []
        return self._pool

    def _start(self, steps: Steps, driven: np.ndarray) -> None:
        """An instance cannot move, so a throwaway one is timed before any car is given a process."""
        step = driven[0] // steps.rows[0].size
        self._first_step = Steps(*(array[step : step + 1].copy() for array in steps))
        if self._is_compiled:
            return
        self._footprint = None  # some files build their tables in the first call
        if not self._is_automatic or usable_cores() == 1:
            return
        cars = driven % steps.rows[0].size
        probe = driven[cars == cars[0]][:_PROBE_CALLS]
        warm_up, timed = probe[: len(probe) // 4], probe[len(probe) // 4 :]
        self._score(steps, [self._share(steps, scorer.PROBE, warm_up)])
        (scores,) = self._score(steps, [self._share(steps, scorer.PROBE, timed)])
        cost = scores.seconds / len(timed)
        if (wanted := min(int(cost / _WORTH_A_PROCESS), usable_cores())) > 1:
            self.close()
            self.processes = wanted
            self._pool, self._is_set_up = None, False

    def _score(self, steps: Steps, shares: list[Share]) -> list[scorer.Scores]:
        results = self._run(scorer.score, [(share.turns, share.calls) for share in shares])
        self._output += [scores.output for scores in results if scores.output]
        for share, scores in zip(shares, results, strict=True):
            if scores.fault:
                raise self._error(steps, share, scores.fault)
        if any(scores.has_left_compiled for scores in results):
            log.warning("Note: the compiled %s failed or differed, so Python takes over.", self.path.name)
        if not self._has_overgrown and any(scores.has_overgrown for scores in results):
            self._has_overgrown = True
            log.warning(
                "Note: %s keeps something from every call, and now holds over %d MB. From here on each car's "
                "copy is imported afresh from time to time, between episodes, which clears its variables.",
                self.path.name,
                MEMORY_BUDGET // MEGABYTE,
            )
        return results

    def _run(self, job: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        """The pool needs no time-out of its own: each process has a watchdog."""
        try:
            return self._set_up().run_map(job, arguments)
        except WorkerLost as lost:
            raise RewardError(
                f"{self.path}: the process that ran it {lost.what} It crashed, was killed, "
                "or hung where it could not be interrupted; any traceback is above."
            ) from None
