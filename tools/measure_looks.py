"""Measures the colours of DeepRacer's downloaded worlds in Gazebo, and writes them to worlds/looks.json.

    ./run shell python tools/measure_looks.py reInvent2019_track reinvent_wood

Both simulators draw the same views. A surface's colour is the median of Gazebo's pixels where ours draws it,
so a wall that is further away than ours takes the colour of the ground in front of it.
"""

import argparse
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from racecar_rl.settings.sensors import CROP_ROWS, Sensor
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.choose import open_simulator
from racecar_rl.sim.conditions import NOMINAL, SURFACES
from racecar_rl.sim.interface import COMMAND, POSE, CarSpec, Mode, Scene, Shape
from racecar_rl.track.load import load_track, looks, worlds_folder
from racecar_rl.track.simapp import world_file
from racecar_rl.track.track import Track

LOOKS = worlds_folder() / "looks.json"
VIEWS = 18
OBJECTS = {"box": Shape.BOX, "bot": Shape.CAR, "small_box": Shape.SMALL_BOX}
GROUND = ("grass", "line", "road", "dash")
WALLS = ("wall_0", "wall_1", "wall_2", "wall_3")
LINES = [
    (0.0, 0.05),
    (0.0, 0.076),
    (0.0, 0.1),
    (0.04, 0.076),
    (0.076, 0.076),
    (0.1, 0.1),
    (0.15, 0.1),
    (0.2, 0.1),
]
"""How far outside the border an edge line may begin, and its width. The widest is a line and a kerb."""


def views_of(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Commands [view, 1] and objects [view, 3]. Each of the first six views has one object ahead."""
    random, arcs = np.random.default_rng(0), np.linspace(0, track.length, VIEWS, endpoint=False)
    here, ahead = (track.points_at(arcs + offset)[:, :2] @ (1, 1j) for offset in (0, 0.05))
    yaw = np.angle(ahead - here) + random.uniform(-0.4, 0.4, VIEWS)
    place = here + 1j * np.exp(1j * yaw) * random.uniform(-0.3, 0.3, VIEWS) * track.width
    commands, objects = np.zeros((VIEWS, 1), COMMAND), np.zeros((VIEWS, len(OBJECTS)), POSE)
    commands["mode"] = Mode.PLACE
    commands["x"][:, 0], commands["y"][:, 0], commands["yaw"][:, 0] = place.real, place.imag, yaw
    objects["x"] = 900.0
    for number in range(2 * len(OBJECTS)):
        view = number * VIEWS // (2 * len(OBJECTS))
        spot = place[view] + 0.9 * np.exp(1j * yaw[view])
        objects[view, number % len(OBJECTS)] = spot.real, spot.imag, yaw[view] + 0.3
    return commands, objects


def measure(track: Track) -> dict[str, Any]:
    commands, objects = views_of(track)
    scene = Scene((track,), 1, (CarSpec(sensors=(Sensor.COLOUR,)),), (*OBJECTS.values(),))
    with open_simulator("gazebo") as gazebo, gazebo.running():
        gazebo.load("views", scene)
        frames = [
            gazebo.step("views", commands[[view]], objects[[view]]).observations[0][Sensor.COLOUR]
            for view in range(VIEWS)
        ]
    real = np.reshape(frames, (VIEWS, 120, 4, 160, 4, 3)).mean(axis=(2, 4))[:, CROP_ROWS:]
    grey = real @ (0.299, 0.587, 0.114)

    def drawn_with(outset: float, width: float) -> Track:
        looks()[name := f"{outset} {width}"] = {
            "colours": {},
            "line_outset": outset,
            "line_width": width,
            "grain": 0,
        }
        return replace(track, look=name)

    def share(surface: str, painted: Track) -> np.ndarray:
        """How much of each pixel is that surface. Dashes are widened, since theirs are not where ours are."""
        conditions = NOMINAL.copy()
        conditions["colours"], conditions["dash_growth"] = 255 * np.equal(SURFACES, surface)[:, None], 0.02
        with (ours := BuiltinSimulator(conditions)).running():
            ours.load("views", Scene((painted,), VIEWS, (CarSpec(sensors=(Sensor.CAMERA,)),), scene.objects))
            drawn = ours.step("views", commands, objects).observations[0][Sensor.CAMERA]
        return drawn[:, CROP_ROWS:, :, 0] / 254

    def misfit(painted: Track) -> float:
        shares = np.stack([share(surface, painted) for surface in GROUND], axis=-1)
        ground = shares.sum(axis=-1) > 0.97
        colours = np.linalg.lstsq(shares[ground], grey[ground])[0]
        return float(np.square(shares[ground] @ colours - grey[ground]).mean())

    outset, width = min(LINES, key=lambda line: misfit(drawn_with(*line)))
    painted = drawn_with(outset, width)
    colours, where = {}, {surface: share(surface, painted) > 0.97 for surface in (*GROUND, *WALLS)}
    where["dash"] &= grey >= np.percentile(grey[where["dash"]], 85)
    any_wall = np.any([where[wall] for wall in WALLS], axis=0)
    for surface, pixels in where.items():
        seen = pixels if pixels.sum() > 100 else any_wall if surface in WALLS else where["road"]
        colours[surface] = np.median(real[seen], axis=0)
    for number, name in enumerate(OBJECTS):
        shade = share("bot" if name == "bot" else "box", painted)
        seen = (shade > 0.6) & (objects["x"][:, number] < 900)[:, None, None]
        colours[name] = np.median(real[seen] / shade[seen, None], axis=0).clip(0, 255)
    spreads = [
        np.subtract(*np.percentile(grey[where[x]], (84, 16))) / 2 / np.median(grey[where[x]] + 1)
        for x in ("road", "grass")
    ]
    return {
        "colours": {name: np.round(rgb).astype(int).tolist() for name, rgb in colours.items()},
        "line_outset": outset,
        "line_width": width,
        "grain": round(min(float(np.mean(spreads)), 0.25), 2),
    }


def main(names: list[str]) -> None:
    known = json.loads(LOOKS.read_text())
    for name in names:
        if not world_file(track := load_track(name)):
            raise SystemExit(f"The world {name} is missing. `racecar tracks download {name}` fetches it.")
        look = known[re.sub(r"_c?cw$", "", name)] = measure(track)
        print(name, look, flush=True)
        lines = [f"{json.dumps(world)}: {json.dumps(known[world])}" for world in sorted(known)]
        LOOKS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("worlds", nargs="+", metavar="WORLD")
    main(parser.parse_args().worlds)
