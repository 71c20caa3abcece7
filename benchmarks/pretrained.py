"""How a model drives on tracks that it has never seen, both ways round.

    ./run shell python benchmarks/pretrained.py FOLDER_OF_TRACKS [--model MODEL]

The laps are those of `racecar evaluate --spread-starts --resets 0`, all driven in one process.
"""

import argparse
from pathlib import Path

from racecar_rl.evaluation.trials import play
from racecar_rl.policy.runner import OnnxPolicy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.lookup import find_model
from racecar_rl.track.load import load_track
from racecar_rl.track.track import Track


def drive(policy: OnnxPolicy, track: Track, rules: Rules, trials: int) -> list[Lap]:
    car = CarSpec(policy.manifest.metadata.car, policy.sensors)
    with (simulator := BuiltinSimulator()).running():
        env = RaceEnv(simulator, "trials", [track], rules, trials, [car])
        played = play(env, [policy], BuiltinReward("progress", [track]), trials)
        return [Lap(trial.rows[:, 0]) for trial in played]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tracks", type=Path)
    parser.add_argument("--model", default="pretrained")
    parser.add_argument("--checkpoint", default="best")
    parser.add_argument("--trials", type=int, default=5, help="on each track, each way")
    parser.add_argument("--obstacles", type=int, default=0)
    parser.add_argument("--bots", type=int, default=0)
    parser.add_argument("--randomise", action="store_true")
    parser.add_argument("--pooled", action="store_true", help="the quicker frames that training uses")
    asked = parser.parse_args()
    policy = OnnxPolicy(find_model(asked.model, asked.checkpoint).checkpoint.model, shortcut=asked.pooled)
    objects = ObjectOptions(obstacles=asked.obstacles, bots=asked.bots)

    laps = clean = 0
    metres = seconds = 0.0
    for seed, path in enumerate(files := sorted(asked.tracks.glob("*.npy"))):
        track = load_track(str(path))
        for reverse in (False, True):
            rules = Rules(
                objects, start_advance=1 / asked.trials, reverse=reverse, seed=seed, randomise=asked.randomise
            )
            finished = [lap for lap in drive(policy, track, rules, asked.trials) if lap.complete]
            laps, clean = laps + asked.trials, clean + len(finished)
            metres += sum(lap.rows["lap_length"][-1] for lap in finished)
            seconds += sum(lap.seconds for lap in finished)
            if len(finished) < asked.trials / 2:
                print(f"{track.name}{', reversed' if reverse else ''}: {len(finished)} of {asked.trials}")
    print(
        f"{len(files)} tracks: {clean} of {laps} laps without an incident ({100 * clean / laps:.1f} %), "
        f"at {metres / max(seconds, 1e-9):.2f} m/s along the centre line"
    )


if __name__ == "__main__":
    main()
