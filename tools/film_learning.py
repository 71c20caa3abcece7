"""Redraw docs/images/learning.gif from a new run's traces. Run as `python -m tools.film_learning`."""

import csv
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import racecar_rl
from racecar_rl.sim.interface import POSE, STEP_HZ
from racecar_rl.track.load import load_track
from racecar_rl.video import ink
from racecar_rl.video.frame import CAR_ON_FILM, Film, Frame
from racecar_rl.video.views import TopCamera

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "learning.gif"
TRACK, STEPS = "harbour", 200_000
COLOURS = ("Red", "Blue", "Orange", "Purple", "Yellow", "Cyan", "Pink", "White")
SCENES = {0.02: 30, 0.1: 45, 0.9: 75}
"""The frames to show, by the share of the run's steps that has passed."""
SIZE = (480, 360)
NOSE = 0.14
"""A trace's position is this far ahead of the car's centre, in metres."""


def episodes(run: Path) -> Iterator[np.ndarray]:
    """[step, 3]: each training episode's x, y and yaw, in the order in which they ended."""
    for path in sorted(run.glob("training-simtrace/*.csv"), key=lambda path: int(path.name.split("-")[0])):
        rows = csv.DictReader(path.read_text().splitlines())
        for _, steps in itertools.groupby(rows, lambda row: row["episode"]):
            x, y, yaw_deg = np.array([[row["X"], row["Y"], row["yaw"]] for row in steps], float).T
            yaw = np.radians(yaw_deg)
            yield np.column_stack([x - NOSE * np.cos(yaw), y - NOSE * np.sin(yaw), yaw])


def pictures(driven: list[np.ndarray]) -> Iterator[Image.Image]:
    """Consecutive episodes are replayed together. A car stays where its episode ended."""
    camera = TopCamera(Film(load_track(TRACK), "", 1, COLOURS, COLOURS, ()))
    steps_before = np.cumsum([0, *map(len, driven)])
    for share, length in SCENES.items():
        first = steps_before.searchsorted(share * steps_before[-1])
        caption = f"After {first:,} training episodes"
        for step in range(length):
            cars = np.zeros(len(COLOURS), CAR_ON_FILM)
            poses = [episode[min(step, len(episode) - 1)] for episode in driven[first : first + len(cars)]]
            cars["x"], cars["y"], cars["yaw"] = np.transpose(poses)
            picture = camera.render(Frame(cars, np.zeros(0, POSE), (), cut=False))
            ink.tag(picture, picture.shape[1] / 2, 22, caption, 22)
            yield Image.fromarray(picture).resize(SIZE, Image.Resampling.BOX)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = racecar_rl.train(track=TRACK, steps=STEPS, trace="all", final_video=False, out=f"{folder}/run")
        frames = list(pictures(list(episodes(Path(run)))))
    palette = frames[-1].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(PICTURE, save_all=True, append_images=rest, duration=round(1000 / STEP_HZ, -1), loop=0)


if __name__ == "__main__":
    main()
