"""From a scene to the files of its Gazebo world, by the templates in worlds/gazebo."""

import functools
import json
import math
from string import Template

import numpy as np

from racecar_rl.sim.appearance import PAINT_CODES
from racecar_rl.sim.car import SUBSTEP, WHEEL_RADIUS, WHEELS, car_model
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.gazebo.field import field_meshes
from racecar_rl.sim.gazebo.paint import materials
from racecar_rl.sim.gazebo.rig import FAR, devices
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Scene
from racecar_rl.sim.scenery import pack_scenery
from racecar_rl.track.load import worlds_folder

TICKS = 16
"""Of the physics, in one step."""
STOWED = -2 * FAR
"""The height of the fields that are not in use."""
GRAVITY = 9.8
REAR_GRIP = 1.5
"""Against the front tyres', so that at the limit the car runs wide and does not spin."""
_WHEEL_NAMES = ("rear_left", "rear_right", "front_left", "front_right")
_PAINTS = {code: name for name, code in PAINT_CODES.items()}


class World:
    def __init__(self, scene: Scene) -> None:
        self.files: dict[str, str] = {}
        self.surfaces: dict[str, str] = {}
        """For each name of a visual, which of conditions.SURFACES it is."""
        self._materials = materials(NOMINAL)
        blocks = pack_scenery(scene).blocks
        shells = [self._shell(blocks[blocks["body"] == body]) for body in np.unique(blocks["body"])]
        models = [_car(number, car, shells[number]) for number, car in enumerate(scene.cars)]
        for number, shell in enumerate(shells[len(scene.cars) :]):
            models.append(_fill("prop", name=f"object_{number}", z=0, visuals=shell))
        for number, track in enumerate(scene.tracks):
            visuals = "".join(self._mesh(number, *mesh) for mesh in field_meshes(track).items())
            models.append(_fill("prop", name=f"field_{number}", z=STOWED if number else 0, visuals=visuals))
        self.files["world.sdf"] = _fill("world", tick=1 / (STEP_HZ * TICKS), models="".join(models))
        self.files["cars.json"] = json.dumps([_drivetrain(car.version) for car in scene.cars])

    def _mesh(self, field: int, surface: str, mesh: str) -> str:
        file = f"field_{field}_{surface}.obj"
        self.files[file] = mesh
        return self._visual(surface, surface, f"<mesh><uri>{file}</uri></mesh>")

    def _shell(self, blocks: np.ndarray) -> str:
        visuals = []
        for number, block in enumerate(blocks):
            back, front, half_width, bottom, top = block[
                ["back", "front", "half_width", "bottom", "top"]
            ].item()
            box = f"<box><size>{front - back} {2 * half_width} {top - bottom}</size></box>"
            paint, centre = _PAINTS[block["paint"]], f"{(back + front) / 2} 0 {(bottom + top) / 2}"
            visuals.append(self._visual(f"{paint}_{number}", paint, box, centre))
        return "".join(visuals)

    def _visual(self, name: str, surface: str, geometry: str, centre: str = "0 0 0") -> str:
        self.surfaces[name] = surface
        colours = {key: " ".join(map(str, rgb)) for key, rgb in self._materials[surface].items()}
        return _fill("visual", name=name, pose=f"{centre} 0 0 0", geometry=geometry, **colours)


def _car(number: int, car: CarSpec, shell: str) -> str:
    wheels, grip = [], car_model(car.version)["grip"] / GRAVITY
    for wheel, (x, y) in zip(_WHEEL_NAMES, WHEELS, strict=True):
        place = {"wheel": wheel, "x": x, "y": y, "radius": WHEEL_RADIUS, "bit": 1 << number % 16}
        if x > 0:
            wheels += [
                _fill("knuckle", **place),
                _fill("wheel", **place, parent=f"{wheel}_knuckle", grip=grip),
            ]
        else:
            wheels.append(_fill("wheel", **place, parent="chassis", grip=grip * REAR_GRIP))
    fitted = {each.name: each for sensor in car.sensors for each in devices(number, car.version, sensor)}
    sensors = "".join(_fill(each.kind, name=each.name, **each.values) for each in fitted.values())
    return _fill("car", name=f"car_{number}", visuals=shell, sensors=sensors, wheels="".join(wheels))


def _drivetrain(version: int) -> dict[str, object]:
    """The fields of bridge.car.Drivetrain."""
    model = car_model(version)
    lags = {f"{part}_lag": _lag(model[f"{part}_blend"]) for part in ("steering", "yaw", "speed")}
    limits = {
        name: float(model[name]) for name in ("gain", "acceleration", "braking", "wheelbase", "understeer")
    }
    return lags | limits | {"wheels": dict(zip(_WHEEL_NAMES, WHEELS, strict=True)), "radius": WHEEL_RADIUS}


def _lag(blend: np.ndarray) -> float:
    return -SUBSTEP / math.log1p(-blend)


def _fill(template: str, **values: object) -> str:
    return _template(template).substitute(values)


@functools.cache
def _template(name: str) -> Template:
    return Template((worlds_folder() / "gazebo" / f"{name}.sdf").read_text())
