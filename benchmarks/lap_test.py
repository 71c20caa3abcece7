"""The one test by which speed.py judges every learner's policy."""

from racecar_rl.evaluation.results import LapSummary
from racecar_rl.evaluation.trials import play
from racecar_rl.race.driving import Policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.track.track import Track

STARTS, CLEAN_LAPS, MEDIAN_SECONDS = 100, 95, 9.2


def race(policy: Policy, track: Track) -> LapSummary:
    """One lap from each of the starts, which are spread round the track. An incident ends its lap."""
    simulator, car = BuiltinSimulator(), CarSpec(sensors=policy.sensors)
    env = RaceEnv(simulator, "test", [track], Rules(start_advance=1 / STARTS), STARTS, [car])
    with simulator.running():
        trials = play(env, [policy], BuiltinReward("progress", [track]), STARTS)
        return LapSummary.of([lap for trial in trials for lap in split_laps(trial.rows[:, 0])])


def passes(laps: LapSummary) -> bool:
    return laps.clean >= CLEAN_LAPS and laps.median_lap_seconds <= MEDIAN_SECONDS + 1e-9
