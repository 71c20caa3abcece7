"""Train the model that is bundled as pretrained-careful. Run as `python -m tools.train_careful RUN`.

One worker drives among boxes, and the other among bots. On one road, the two would often block both lanes.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

import racecar_rl
from racecar_rl.track.generate import generate_track

EXAMPLES = Path(__file__).parents[1] / "examples"
NARROW = 0.8
"""Metres. Passing is hardest on narrower roads, so they make up half of the tracks."""
TRACKS, PLAIN_EVERY = 256, 9
OBJECTS = {
    "run.env": (
        "DR_RACE_TYPE=OBJECT_AVOIDANCE",
        "DR_OA_NUMBER_OF_OBSTACLES=8",
        "DR_OA_RANDOMIZE_OBSTACLE_LOCATIONS=True",
    ),
    "worker-2.env": (
        "DR_RACE_TYPE=HEAD_TO_BOT",
        "DR_H2B_NUMBER_OF_BOT_CARS=8",
        "DR_H2B_RANDOMIZE_BOT_CAR_LOCATIONS=True",
    ),
}


def tracks() -> list[str]:
    """Most have the colours of DeepRacer's worlds, and the rest those of the bundled tracks."""
    narrow = (seed for seed in itertools.count() if generate_track(seed).width < NARROW)
    wide = (seed for seed in itertools.count() if generate_track(seed).width >= NARROW)
    seeds = sorted([*itertools.islice(narrow, TRACKS // 2), *itertools.islice(wide, TRACKS // 2)])
    return [f"{'painted' if i % PLAIN_EVERY else 'random'}:{seed}" for i, seed in enumerate(seeds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--seconds", type=float, default=3900)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in OBJECTS.items():
            Path(folder, name).write_text("\n".join(lines))
        racecar_rl.train(
            params=Path(folder, "run.env"),
            multi_config=True,
            track=tracks(),
            alternate=True,
            start_advance=0.382,
            reward=EXAMPLES / "pass_safely.py",
            model_metadata=EXAMPLES / "careful_speeds.json",
            hidden_sizes=(256, 128),
            critic_sizes=(128, 128),
            cars=256,
            segment_steps=32,
            batch_size=1024,
            lr=0.0008,
            seconds=asked.seconds,
            final_video=False,
            out=asked.run,
        )


if __name__ == "__main__":
    main()
