"""The jobs of a reward process."""

import gc
import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from numpy.random import bit_generator

from racecar_rl.parallel.transport import Worker
from racecar_rl.race.rewards.footprint import MEMORY_BUDGET, Footprint
from racecar_rl.race.rewards.host.faults import MAX_REWARD, Fault, from_exception, from_result
from racecar_rl.race.rewards.host.instance import Instance
from racecar_rl.race.rewards.host.output import Output
from racecar_rl.race.rewards.host.program import Program
from racecar_rl.race.rewards.host.user_files import UserFiles
from racecar_rl.race.rewards.host.watchdog import Watchdog
from racecar_rl.race.rewards.params import Calls, CentreLine, Params

_MEASURED_COPIES, _MEASURING_SECONDS = 8, 0.5
"""Copies are measured until there are this many, or their imports have taken this long."""


class Setup(NamedTuple):
    path: Path
    source: str
    lines: list[CentreLine]
    seed: int
    patience: float
    """Seconds that the import or one call may take."""


class Turn(NamedTuple):
    """Consecutive calls that go to one instance."""

    scene: str
    car: int
    track: int
    calls: int
    episodes: list[int] | None = None
    """The episode of each call, if this car's output is wanted."""


class Scores(NamedTuple):
    rewards: np.ndarray
    seconds: float
    """Of processor time, without imports."""
    output: str
    fault: Fault | None


def start(worker: Worker, setup: Setup) -> None:
    worker.state["scorer"] = Scorer(setup)


def score(worker: Worker, turns: list[Turn], calls: Calls) -> Scores:
    return worker.state["scorer"].score(turns, calls)


def measure(worker: Worker, track: int, calls: Calls) -> Footprint | Fault:
    return worker.state["scorer"].measure(track, calls)


def user_files(worker: Worker) -> dict[str, Path]:
    return worker.state["scorer"].files.by_name()


class Scorer:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._program, self._output = setup, Program(setup.path, setup.source), Output()
        self.files = UserFiles(setup.path)
        self._instances: dict[tuple[str, int, int], Instance] = {}
        self._rewards: list[float] = []
        self._import_seconds = 0.0
        self._watchdog = Watchdog(setup.patience, lambda: (len(self._rewards), self._import_seconds))
        # Otherwise numpy.random.default_rng() would take its seed from the system.
        vars(bit_generator)["randbits"] = random.getrandbits

    def score(self, turns: list[Turn], calls: Calls) -> Scores:
        """Make the calls in order, as far as the first fault."""
        self._rewards, self._import_seconds, fault = [], 0.0, None
        began, stream = time.process_time(), calls.params(self._setup.lines)
        with self._watchdog.watching():
            for turn in turns:
                instance = self._instance(turn)
                self._output.listen(turn.episodes is not None)
                with instance.active():
                    fault = self._load(instance) or self._play(instance, turn, calls, stream)
                if fault:
                    break
        seconds = time.process_time() - began - self._import_seconds
        return Scores(np.array(self._rewards), seconds, self._output.take(), fault)

    def measure(self, track: int, calls: Calls) -> Footprint | Fault:
        """Makes the calls on copies that are then thrown away, since some build their tables when called."""
        process, memory, seconds = psutil.Process(), [], []
        for copy in range(1 + _MEASURED_COPIES):  # the first one also imports the libraries
            if fault := self.score([Turn("measure", copy, track, len(calls.cars))], calls).fault:
                return fault
            memory.append(process.memory_info().rss)
            seconds.append(self._import_seconds)
            if sum(seconds[1:]) > _MEASURING_SECONDS or memory[-1] - memory[0] > MEMORY_BUDGET / 8:
                break
        self._instances = {key: each for key, each in self._instances.items() if key[0] != "measure"}
        gc.collect()
        return Footprint(max(memory[-1] - memory[0], 0) / (len(memory) - 1), min(seconds))

    def _instance(self, turn: Turn) -> Instance:
        key = turn.scene, turn.car, turn.track
        if key not in self._instances:
            self._instances[key] = Instance(self._program, seed=repr((self._setup.seed, *key)))
        return self._instances[key]

    def _load(self, instance: Instance) -> Fault | None:
        if instance.function:
            return None
        began = time.process_time()
        try:
            instance.load()
        except BaseException as error:
            return from_exception(self._program, error)
        finally:
            self._import_seconds += time.process_time() - began
            self._output.tag("import")
        return None

    def _play(self, instance: Instance, turn: Turn, calls: Calls, stream: Iterator[Params]) -> Fault | None:
        function, clock, rewards, output = instance.function, instance.clock, self._rewards, self._output
        assert function
        first = len(rewards)
        for call, params in enumerate(itertools.islice(stream, turn.calls), first):
            clock.step_time, step = params["sim_time"], params["steps"]
            try:
                result = function(params)
                if self._watchdog.hang:
                    raise self._watchdog.hang
            except BaseException as error:
                return from_exception(self._program, error)._replace(call=call)
            finally:
                if output.listening and turn.episodes:
                    output.tag(f"episode {turn.episodes[call - first]}, step {step:.0f}")
            try:
                reward = float(result)
            except Exception:
                reward = np.nan
            if not -MAX_REWARD <= reward <= MAX_REWARD:
                output.listen(False)
                params = next(calls.part(call, call + 1).params(self._setup.lines))
                return from_result(self._program, function, params, result)._replace(call=call)
            rewards.append(reward)
        return None
