"""The rollout worker: drives the newest checkpoint, sends the experience, and evaluates in between."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from racecar_rl.policy.model import Model
from racecar_rl.race.rewards.choose import make_reward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.sim.interface import Simulator
from racecar_rl.sim.saved import Saved
from racecar_rl.store.run import READY
from racecar_rl.store.training_log import TrainingLog
from racecar_rl.workers.assessment import Assessor
from racecar_rl.workers.channel import Delivery, ExperienceChannel, Update
from racecar_rl.workers.driving import Driver
from racecar_rl.workers.job import TrainingJob
from racecar_rl.workers.phase import Phase
from racecar_rl.workers.recorder import Recording
from racecar_rl.workers.results import TrainingResult
from racecar_rl.workers.selection import Selection
from racecar_rl.workers.timing import Stopwatch
from racecar_rl.workers.waiting import wait_for

if TYPE_CHECKING:
    from racecar_rl.workers.gpu_driving import GpuDriver

READY_TIMEOUT = 1200.0
REWARD_OUTPUT, REWARD_FAILURE = "reward_output.log", "reward_failure.json"


def roll_out(
    job: TrainingJob,
    simulator: Simulator,
    trainer: ExperienceChannel,
    recorder: Recording,
    announce: Callable[[Phase], None] = lambda phase: None,
) -> TrainingResult | None:
    """Until the trainer has finished. Only worker 0 evaluates, and so has a result."""
    wait_for("the trainer to be ready", lambda: job.run.has(READY) and job.run.checkpoints(), READY_TIMEOUT)
    update, state = trainer.join()
    with RolloutWorker(job, simulator, recorder, state) as worker:
        if job.settings.device == "cuda":  # whose driving compiles none of the CPU's kernels
            worker.warm_up(update.model)
        while not update.finished:
            announce(Phase.TRAINING)
            trainer.send(worker.drive(update.model))
            if update.stored_as:
                announce(Phase.EVALUATING)
                worker.evaluate(update)
            announce(Phase.WAITING)
            update = trainer.receive()
        announce(Phase.EVALUATING)
        result = worker.finish(update)
    announce(Phase.IDLE)
    return result


class RolloutWorker:
    """The steps of the loop. A context manager: leaving it writes what is still unwritten."""

    def __init__(self, job: TrainingJob, simulator: Simulator, recorder: Recording, state: Saved) -> None:
        self._job, settings, store = job, job.settings, job.run.store
        self._reward, self._stopwatch = make_reward(settings, job.tracks, job.rules, job.worker), Stopwatch()
        self._driver = self._make_driver(simulator, state)
        metric, thin = settings.best_model_metric, settings.trace != "all"
        self._log = TrainingLog(store, job.files, job.tracks, job.episodes_per_trace, metric, thin)
        self._evaluation_reward = self._reward
        self._assessor = None
        if job.worker == 0:
            if len(job.run_tracks) > len(job.tracks):  # it evaluates on the other workers' tracks too
                self._evaluation_reward = make_reward(settings, job.run_tracks, job.rules)
            selection = Selection(job, simulator, self._evaluation_reward, self._log)
            self._assessor = Assessor(job, selection, self._log, recorder)
        self._printed = ""

    def __enter__(self) -> Self:
        return self

    def drive(self, model: Model) -> Delivery:
        segment, laps = self._driver.drive(model)
        with self._stopwatch("tracing"):
            for lap in laps:
                self._log.add_episode(lap)
            self._keep_output()
        return Delivery(self._job.worker, segment, self._stopwatch.take(), self._driver.save())

    def warm_up(self, model: Model) -> None:
        """Before the first delivery, so that the time counts as start-up."""
        assert self._assessor
        self._assessor.warm_up(model)

    def evaluate(self, update: Update) -> None:
        assert self._assessor
        with self._stopwatch("evaluating"):
            self._assessor.assess(update)

    def finish(self, update: Update) -> TrainingResult | None:
        return self._assessor.conclude(update) if self._assessor else None

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: object) -> None:
        for reward in {self._reward, self._evaluation_reward}:
            reward.close()
        self._log.flush()
        self._keep_output()
        if isinstance(error, RewardError) and error.params:
            self._job.run.put_json(REWARD_FAILURE, error.params)
            where = self._job.run.store.where(REWARD_FAILURE)
            raise RewardError(f"{error} Its params are in {where}.", error.params) from error

    def _make_driver(self, simulator: Simulator, state: Saved) -> "Driver | GpuDriver":
        if self._job.settings.device == "cpu":
            return Driver(self._job, simulator, self._reward, self._stopwatch, state)
        from racecar_rl.workers.gpu_driving import GpuDriver  # imports PyTorch and numba-cuda

        return GpuDriver(self._job, self._reward, self._stopwatch, state)

    def _keep_output(self) -> None:
        if (printed := self._reward.take_output()) and self._job.worker == 0:
            self._printed += printed
            self._job.run.store.put(REWARD_OUTPUT, self._printed.encode(errors="replace"))
