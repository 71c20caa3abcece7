"""Trains for lap time, and holds the flying laps against the minimum-time line, here and in Gazebo.

    ./run setup gazebo
    ./run tracks download reInvent2019_track
    ./run shell python benchmarks/record.py

Run it on an otherwise idle machine. Options that it does not know go to `racecar train`.
"""

import argparse
import math
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from command import HERE, racecar

from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import policy_of
from racecar_rl.race.driving import Policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import split_laps
from racecar_rl.race.line import minimum_time_line
from racecar_rl.race.line_actions import car_of
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import read_metadata
from racecar_rl.settings.world import SimulatorName
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track

STARTS = {"builtin": 100, "gazebo": 10}


class Pace(NamedTuple):
    steps: float
    finished: float
    """The percentage of the laps begun, standing or flying."""
    median: float
    mean: float
    best: float
    """Seconds for a flying lap. The clock counts whole steps, so only the mean shows a small change."""

    def beside(self, limit: float) -> str:
        return (
            f"flying lap {self.median:.3f} s, {100 * (self.median / limit - 1):.1f} % over the line "
            f"(mean {self.mean:.3f} s, best {self.best:.3f} s); {self.finished:.1f} % of laps finished; "
            f"{self.steps / 1e6:.1f} M steps"
        )


def measure(run: str, track: Track, steps: int, where: SimulatorName = "builtin") -> Pace:
    """Of its best checkpoint."""
    model = find_model(run, "best").checkpoint.model
    return pace_of(policy_of(model), model.manifest.metadata.car, track, steps, where)


def pace_of(policy: Policy, model: str, track: Track, steps: int, where: SimulatorName = "builtin") -> Pace:
    """It drives two laps from each start, on whole frames. An incident ends its trial."""
    car, starts = CarSpec(model, policy.sensors), STARTS[where]
    rules = Rules(laps=2, start_advance=1 / starts, jitter=True)
    with open_simulator(where) as simulator, simulator.running():
        env = RaceEnv(simulator, "record", [track], rules, min(starts, simulator.max_worlds), [car])
        played = play(env, [policy], BuiltinReward("lap-time", [track]), starts)
        trials = [split_laps(trial.rows[:, 0]) for trial in played]
    finished = 100 * fmean(lap.complete for laps in trials for lap in laps)
    flying = [lap.seconds for laps in trials for lap in laps[1:] if lap.complete] or [math.inf]
    return Pace(steps, finished, median(flying), fmean(flying), min(flying))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--track", default="reInvent2019_track")
    parser.add_argument("--model-metadata", type=Path, default=HERE / "racing.json")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are otherwise deleted")
    parser.add_argument("--simulators", nargs="+", choices=STARTS, default=STARTS)
    parser.add_argument(
        "--peer", type=float, metavar="SECONDS", help="also train Stable-Baselines3's PPO this long"
    )
    given, others = parser.parse_known_args()

    track = load_track(given.track)
    limit = minimum_time_line(track, car_of(read_metadata(given.model_metadata))).seconds
    print(f"{track.name}: the minimum-time line takes {limit:.3f} s", flush=True)
    job = ("--track", given.track, "--model-metadata", given.model_metadata, "--reward", "lap-time")
    job += ("--seconds", given.seconds, "--no-final-video", *others)
    paces: dict[SimulatorName, list[Pace]] = {where: [] for where in given.simulators}
    with tempfile.TemporaryDirectory() as scratch:
        racecar("train", *job, "--steps", 1, "--out", Path(scratch, "warm-up"))  # compiles kernels
        for seed in given.seeds:
            run = racecar("train", *job, "--seed", seed, "--out", Path(given.keep or scratch, f"seed-{seed}"))
            for where, each in paces.items():
                each.append(measure(run["run"], track, run["steps"], where))
                print(f"seed {seed}, {where}: {each[-1].beside(limit)}", flush=True)
            if given.peer:
                import sb3

                task = {"track": given.track, "model_metadata": given.model_metadata, "reward": "lap-time"}
                peer = sb3.train(given.peer, seed, sb3.RACING, sb3.best_threads(), task | {"transfer": True})
                pace = pace_of(peer, read_metadata(given.model_metadata).car, track, peer.model.num_timesteps)
                print(f"seed {seed}, Stable-Baselines3: {pace.beside(limit)}", flush=True)
    for where, each in paces.items():
        print(f"medians, {where}: {Pace(*map(median, zip(*each, strict=True))).beside(limit)}")


if __name__ == "__main__":
    main()
