"""Wires a training job's workers together without ROS: in one process, on processes, or on Ray."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from racecar_rl.learn.ppo import Ppo
from racecar_rl.parallel.choose import open_transport
from racecar_rl.parallel.pool import Pool
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.choose import open_simulator
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.recorder import Recorder
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.rollout import roll_out
from racecar_rl.workers.team import Team
from racecar_rl.workers.timing import profiled
from racecar_rl.workers.training import InlineChannel, Trainer


def train(job: TrainingJob) -> TrainingResult:
    settings = job.settings
    on_pool = settings.workers > 1 or settings.ray or settings.sync == "async"
    with (
        _gpu_learner(settings) as on_gpu,
        Pool(open_transport(settings.workers, settings.ray))
        if on_pool
        else nullcontext() as pool,  # first, since a cluster may be absent
        Recorder() as recorder,
        profiled(job, "training_worker"),
        Trainer(job, on_gpu) as trainer,
    ):
        if pool:
            return Team(job, trainer, pool, recorder).train()
        with open_simulator(settings.simulator) as simulator:
            result = roll_out(job.for_worker(0), simulator, InlineChannel(trainer), recorder)
        assert result
        return result


@contextmanager
def _gpu_learner(settings: TrainingSettings) -> Iterator[type[Ppo] | None]:
    if settings.device == "cpu":
        yield None
        return
    from racecar_rl.gpu.ppo import GpuPpo
    from racecar_rl.gpu.runtime import using_gpu

    with using_gpu():
        yield GpuPpo
