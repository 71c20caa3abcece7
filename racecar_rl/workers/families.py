"""From `--algorithm` to the loops that train it.

PPO and SAC have a trainer and rollout workers, which `wiring` and the ROS 2 nodes put together. Any other
family is one module, whose `train` is given a simulator and a recorder by the command or by one node.
"""

import importlib
from typing import Protocol, cast

from racecar_rl.settings.families import GCG, MODEL_BASED, family_of
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.choose import check_simulator, open_simulator
from racecar_rl.sim.interface import Simulator
from racecar_rl.store.lookup import FoundModel
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Recorder, Recording
from racecar_rl.workers.results import TrainingResult

_MODULES = {MODEL_BASED: "racecar_rl.workers.model_based.training", GCG: "racecar_rl.workers.gcg.training"}


class Loops(Protocol):
    def check_parent(self, settings: TrainingSettings, parent: FoundModel) -> None:
        """Raise InputError unless `--from` can start from this model."""

    def train(self, job: TrainingJob, simulator: Simulator, recorder: Recording) -> TrainingResult: ...


def loops_of(algorithm: str) -> Loops | None:
    """None for PPO and SAC. Each is slow to import, so only the chosen one is."""
    module = _MODULES.get(family_of(algorithm))
    return cast(Loops, importlib.import_module(module)) if module else None


def check_machine(settings: TrainingSettings) -> None:
    check_simulator(settings.simulator)
    if settings.device == "cuda":
        from racecar_rl.gpu.runtime import require_gpu  # imports PyTorch

        require_gpu()


def check_inputs(settings: TrainingSettings) -> None:
    """Try the files that only this algorithm reads, if its module has a `check_inputs`."""
    if check := getattr(loops_of(settings.algorithm), "check_inputs", None):
        check(settings)


def train(job: TrainingJob) -> TrainingResult:
    """Any algorithm, without ROS."""
    if loops := loops_of(job.settings.algorithm):
        with Recorder() as recorder, open_simulator(job.settings.simulator) as simulator:
            return loops.train(job, simulator, recorder)
    from racecar_rl.workers import wiring

    return wiring.train(job)
