"""A model that trained against itself races one that trained for as many steps among bots.

    python benchmarks/self_play.py --out runs/self-play

Both have the same actions, reward and seed. They race 100 times from each place on the grid.
"""

import argparse
from pathlib import Path

import racecar_rl


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--track", default="harbour")
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--model-metadata", default=Path(__file__).with_name("racing.json"))
    parser.add_argument("--reward", default="lap-time")
    asked = parser.parse_args()
    shared = {name: vars(asked)[name] for name in ("track", "steps", "model_metadata", "reward")}
    for seed in asked.seeds:
        runs = [
            racecar_rl.train(
                **shared,
                seed=seed,
                race_type=kind,
                out=asked.out / f"{name}-{seed}",
                resume=True,
                final_video=False,
                quiet=True,
            )
            for name, kind in (("self", "HEAD_TO_MODEL"), ("bots", "HEAD_TO_BOT"))
        ]
        result = racecar_rl.evaluate(
            *runs, tournament=True, trials=100, out=asked.out / f"races-{seed}", quiet=True
        )
        for car in result.cars:
            print(
                f"{car.name}: won {car.rating.wins}, drew {car.rating.draws}, lost {car.rating.losses}; "
                f"{car.rating.crashes} crashes at fault; median lap {car.summary.median_lap_seconds:.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
