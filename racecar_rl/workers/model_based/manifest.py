"""From a run's settings to the model that it trains."""

from racecar_rl.policy.model import Manifest, StateDriving
from racecar_rl.policy.planner import Search
from racecar_rl.race.rewards.choose import builtin_name
from racecar_rl.workers.job import TrainingJob


def manifest_of(job: TrainingJob) -> Manifest:
    settings, plans = job.settings, job.settings.algorithm == "mpc"
    search = Search(
        method=settings.planner,
        horizon=settings.horizon,
        knots=settings.knots,
        candidates=settings.candidates,
        rounds=settings.rounds,
        capped=False,  # the best speed is usually at its bound, where a capped search could never leave it
    )
    state = {
        "noise": settings.state_noise,
        "reward": builtin_name(settings.reward),
        "caution": settings.caution,
        "discount": settings.discount_factor,
        "particles": settings.particles,
    }
    return Manifest(
        kind="mpc" if plans else "state",
        metadata=job.metadata,
        network=settings.network,
        reverse=settings.reverse,
        search=search if plans else None,
        state=StateDriving.model_validate(state),
    )
