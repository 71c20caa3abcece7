"""The jobs of a reward process."""

import gc
import itertools
import os
import random
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.random import bit_generator

from racecar_rl.parallel.transport import Worker
from racecar_rl.race.rewards.footprint import MEMORY_BUDGET, Footprint
from racecar_rl.race.rewards.host.compiled import CompiledReward
from racecar_rl.race.rewards.host.faults import MAX_REWARD, Fault, from_exception, from_result
from racecar_rl.race.rewards.host.growth import Growth
from racecar_rl.race.rewards.host.instance import Instance, SavedInstance
from racecar_rl.race.rewards.host.output import Output
from racecar_rl.race.rewards.host.program import Program
from racecar_rl.race.rewards.host.translation import Untranslatable
from racecar_rl.race.rewards.host.user_files import UserFiles
from racecar_rl.race.rewards.host.watchdog import Watchdog
from racecar_rl.race.rewards.params import Calls, CentreLine, Params

PROBE = "probe"
"""The scene of instances that are only tried."""
_MEASURED_COPIES, _MEASURING_SECONDS = 8, 0.5
"""Copies are measured until there are this many, or their imports have taken this long."""


class Setup(NamedTuple):
    path: Path
    source: str
    lines: list[CentreLine]
    seed: int
    patience: float
    """Seconds that the import or one call may take."""
    first_step: int
    track_names: list[str]
    variables: dict[str, str]
    """Of the environment."""
    parameters: dict[str, Any]
    """For rospy.get_param."""


Key = tuple[str, int, int]
"""An instance's scene, car and track."""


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
    has_overgrown: bool
    has_left_compiled: bool = False


def start(worker: Worker, setup: Setup, processes: int) -> None:
    worker.state["scorer"] = Scorer(setup, processes)


def save(worker: Worker) -> dict[Key, SavedInstance] | Fault:
    return worker.state["scorer"].save()


def restore(worker: Worker, saved: dict[Key, SavedInstance]) -> Fault | None:
    return worker.state["scorer"].restore(saved)


def score(worker: Worker, turns: list[Turn], calls: Calls) -> Scores:
    return worker.state["scorer"].score(turns, calls)


def try_compiling(worker: Worker, turns: list[Turn], calls: Calls) -> str:
    return worker.state["scorer"].try_compiling(turns, calls)


def measure(worker: Worker, track: int, calls: Calls) -> Footprint | Fault:
    return worker.state["scorer"].measure(track, calls)


def user_files(worker: Worker) -> dict[str, Path]:
    return worker.state["scorer"].files.by_name()


class Scorer:
    def __init__(self, setup: Setup, processes: int) -> None:
        os.environ.update(setup.variables)
        self._setup, self._program, self._output = setup, Program(setup.path, setup.source), Output()
        self.files = UserFiles(setup.path)
        self._instances: dict[Key, Instance] = {}
        self._growth = Growth(MEMORY_BUDGET / processes)
        self._rewards: list[float] = []
        self._processes = processes
        self._compiled: CompiledReward | None = None
        self._import_seconds = 0.0
        self._watchdog = Watchdog(setup.patience, lambda: (len(self._rewards), self._import_seconds))
        # Otherwise numpy.random.default_rng() would take its seed from the system.
        vars(bit_generator)["randbits"] = random.getrandbits

    def try_compiling(self, turns: list[Turn], calls: Calls) -> str:
        """From now on, use compiled code if it gives these calls Python's values. Otherwise say why not."""
        instance = self._instance(turns[0][:3])
        try:
            with instance.active():
                if fault := self._load(instance):
                    return fault.message
                assert instance.function
                compiled = CompiledReward(instance.function, self._program.files, self._setup.lines)
            instance.function = compiled.observe(instance.function)
            wanted = self._interpret(turns, calls)
            if wanted.fault:
                return wanted.fault.message
            compiled.compile(calls)
        except Untranslatable as error:
            (file, line), cause = error.args
            return f"{Path(file).name}, line {line}: {cause}"
        finally:
            self._instances = {key: each for key, each in self._instances.items() if key[0] != turns[0].scene}
        with self._watchdog.watching():
            rewards = compiled([turn[:3] for turn in turns], [turn.calls for turn in turns], calls)
        if not _agree(rewards, wanted.rewards):
            return "its compiled form gives other values than Python"
        self._compiled = compiled
        return ""

    def score(self, turns: list[Turn], calls: Calls) -> Scores:
        """The process's first car always runs in Python too. It shows any difference, and it can print."""
        if not (self._compiled and turns):
            return self._interpret(turns, calls)
        counts, began = [turn.calls for turn in turns], time.process_time()
        with self._watchdog.watching():
            rewards = self._compiled([turn[:3] for turn in turns], counts, calls)
        seconds = time.process_time() - began
        is_checked = np.array([turn.car < self._processes for turn in turns])

        def in_python(chosen: np.ndarray) -> Scores:
            mask = chosen.repeat(counts)
            scores = self._interpret([*itertools.compress(turns, chosen)], calls.where(mask))
            if scores.fault and scores.fault.call is not None:
                return scores._replace(
                    fault=scores.fault._replace(call=np.flatnonzero(mask)[scores.fault.call])
                )
            return scores

        checked, mask = in_python(is_checked), is_checked.repeat(counts)
        if checked.fault or (
            _agree(rewards[mask], checked.rewards) and (np.abs(rewards) <= MAX_REWARD).all()
        ):
            return checked._replace(rewards=rewards, seconds=seconds + checked.seconds)
        compiled, self._compiled = self._compiled, None
        for key in (key for key in compiled.keys if key[1] >= self._processes and key[0] != PROBE):
            with (instance := self._instance(key)).active(), self._growth.excused():
                if fault := self._load(instance):
                    return checked._replace(fault=fault)
                compiled.hand_back(key)
        if not (others := in_python(~is_checked)).fault:
            rewards[mask], rewards[~mask] = checked.rewards, others.rewards
        return checked._replace(rewards=rewards, fault=others.fault, has_left_compiled=True)

    def _interpret(self, turns: list[Turn], calls: Calls) -> Scores:
        """Make the calls in order, as far as the first fault."""
        self._rewards, self._import_seconds, fault = [], 0.0, None
        began, stream = time.process_time(), calls.params(self._setup.lines)
        with self._watchdog.watching():
            for turn in self._renewing(turns, calls):
                instance = self._instance(turn[:3])
                self._output.listen(turn.episodes is not None)
                with instance.active(), nullcontext() if instance.function else self._growth.excused():
                    fault = self._load(instance) or self._play(instance, turn, calls, stream)
                if fault:
                    break
        seconds = time.process_time() - began - self._import_seconds
        self._growth.count(len(self._rewards))
        return Scores(
            np.array(self._rewards), seconds, self._output.take(), fault, self._growth.generation > 0
        )

    def save(self) -> dict[Key, SavedInstance] | Fault:
        try:
            return {key: instance.save() for key, instance in self._instances.items() if instance.function}
        except Exception as error:
            return from_exception(self._program, error)

    def restore(self, saved: dict[Key, SavedInstance]) -> Fault | None:
        try:
            for key, state in saved.items():
                with self._watchdog.watching(), self._growth.excused():
                    self._instance(key).restore(state)
        except BaseException as error:
            return from_exception(self._program, error)
        return None

    def measure(self, track: int, calls: Calls) -> Footprint | Fault:
        """Makes the calls on copies that are then thrown away, since some build their tables when called."""
        process, memory, seconds = psutil.Process(), [], []
        for copy in range(1 + _MEASURED_COPIES):  # the first one also imports the libraries
            if fault := self._interpret([Turn("measure", copy, track, len(calls.cars))], calls).fault:
                return fault
            memory.append(process.memory_info().rss)
            seconds.append(self._import_seconds)
            if sum(seconds[1:]) > _MEASURING_SECONDS or memory[-1] - memory[0] > MEMORY_BUDGET / 8:
                break
        with self._growth.excused():
            self._instances = {key: each for key, each in self._instances.items() if key[0] != "measure"}
            gc.collect()
        return Footprint(max(memory[-1] - memory[0], 0) / (len(memory) - 1), min(seconds))

    def _renewing(self, turns: list[Turn], calls: Calls) -> Iterator[Turn]:
        """The turns, cut where an instance of an earlier generation starts an episode and is dropped."""
        for turn in turns:
            instance, first = self._instances.get(turn[:3]), len(self._rewards)
            if instance and instance.generation < self._growth.generation:
                steps = calls.cars["steps"][first : first + turn.calls]
                for cut in np.flatnonzero(steps == self._setup.first_step)[:1].tolist():
                    yield turn._replace(calls=cut)
                    self._instances.pop(turn[:3]).discard()
                    turn = turn._replace(
                        calls=turn.calls - cut, episodes=turn.episodes and turn.episodes[cut:]
                    )
            yield turn

    def _instance(self, key: Key) -> Instance:
        if key not in self._instances:
            setup, generation = self._setup, self._growth.generation
            parameters = setup.parameters | {"WORLD_NAME": setup.track_names[key[2]]}
            seed = repr((setup.seed, *key)) + "+" * generation
            self._instances[key] = Instance(self._program, seed, parameters, generation)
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


def _agree(compiled: np.ndarray, interpreted: np.ndarray) -> bool:
    """But for rounding: a sum may be taken in another order."""
    return bool(np.allclose(compiled, interpreted, rtol=1e-9, atol=1e-9))
