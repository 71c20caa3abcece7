"""From what the user gave to a race or a leaderboard that is ready to run."""

from collections.abc import Mapping

from racecar_rl.settings.document import DEFAULT
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.sim.choose import check_simulator
from racecar_rl.store.access import use_storage
from racecar_rl.workers.console import log
from racecar_rl.workers.evaluation import Race
from racecar_rl.workers.leaderboard import Leaderboard


def plan_event(flags: Mapping[str, object]) -> Race | Leaderboard:
    resolved = resolve_evaluation(flags)
    settings, cars = resolved.settings, len(resolved.settings.models)
    check_simulator(settings.simulator)
    use_storage(settings)
    for note in resolved.notes:
        log.warning("Note: %s", note)
    if settings.leaderboard:
        return Leaderboard(settings)
    if cars > 1 and resolved.origins["race_type"] == DEFAULT:
        settings = settings.model_copy(update={"race_type": "HEAD_TO_MODEL" if cars == 2 else "F1"})
    return Race(settings)
