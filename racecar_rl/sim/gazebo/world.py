"""From a scene to the files of a Gazebo world: DeepRacer's own, or one generated from the tracks."""

import json
from pathlib import Path
from xml.etree import ElementTree

from racecar_rl.settings.world import TODAYS_CAR
from racecar_rl.sim.appearance import PAINT_CODES
from racecar_rl.sim.car import SERVO_GAIN, SUBSTEPS, WHEEL_RADIUS, WHEELS, car_model
from racecar_rl.sim.conditions import NOMINAL
from racecar_rl.sim.gazebo.field import field_meshes, floor_mesh
from racecar_rl.sim.gazebo.paint import materials
from racecar_rl.sim.gazebo.rig import FAR, Device, devices
from racecar_rl.sim.gazebo.templates import fill
from racecar_rl.sim.gazebo.urdf import car_urdf
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Scene, Shape
from racecar_rl.sim.scenery import pack_scenery
from racecar_rl.track.simapp import BOT, BOX, SMALL_BOX, check_car, has_car, simapp_folder

URDF_TICKS, STAND_IN_TICKS = 64, 16
"""Of the physics, in one step. DeepRacer's own tick is 1 ms, which does not divide a step."""
STOWED = -2 * FAR
"""The height of the fields that are not in use."""
GRAVITY = 9.8
REAR_GRIP = 1.5
"""Of a stand-in, against its front tyres', so that at the limit it runs wide and does not spin."""
_WHEEL_NAMES = ("rear_left", "rear_right", "front_left", "front_right")
_PAINTS = {code: name for name, code in PAINT_CODES.items()}
_OBJECTS = {
    Shape.CAR: (BOT, 0.0),
    Shape.BOX: (BOX, 0.125),
    Shape.SMALL_BOX: (SMALL_BOX, 0.12),
}
"""DeepRacer's model of each, and the height of its origin when it stands on the ground."""


def drives_urdf(car: CarSpec) -> bool:
    """Otherwise a stand-in of ours, made to respond as the fitted car does."""
    return car.model == TODAYS_CAR and has_car()


class World:
    def __init__(self, scene: Scene, deepracers: Path | None, fields: list[int]) -> None:
        """DeepRacer's world file, or else the numbers of the tracks to generate a field for."""
        self.files: dict[str, str] = {}
        self.surfaces: dict[str, str] = {}
        """For each name of a visual that can be repainted, which of conditions.SURFACES it is."""
        self.fields = [] if deepracers else fields
        self.heights = [_OBJECTS[shape][1] if deepracers else 0.0 for shape in scene.objects]
        self.ticks = URDF_TICKS if any(map(drives_urdf, scene.cars)) else STAND_IN_TICKS
        if any(map(drives_urdf, scene.cars)):
            check_car()
        self._materials = materials(NOMINAL)
        self._blocks = pack_scenery(scene).blocks
        models = [self._car(number, car) for number, car in enumerate(scene.cars)]
        for number, shape in enumerate(scene.objects):
            name = f"object_{number}"
            if deepracers:
                models.append(_deepracers_object(name, shape))
            else:
                models.append(fill("prop", name=name, z=0, visuals=self._shell(len(scene.cars) + number)))
        for number in self.fields:
            visuals = "".join(
                self._mesh(number, *mesh) for mesh in field_meshes(scene.tracks[number]).items()
            )
            models.append(fill("prop", name=f"field_{number}", z=STOWED, visuals=visuals))
        self.files["world.sdf"] = fill(
            "world",
            tick=1 / (STEP_HZ * self.ticks),
            surroundings=_surroundings(deepracers)
            if deepracers
            else fill("studio", floor=self._floor(scene)),
            models="".join(models),
        )
        self.files["cars.json"] = json.dumps([self._drivetrain(car) for car in scene.cars])

    def _car(self, number: int, car: CarSpec) -> str:
        fitted = {each.name: each for sensor in car.sensors for each in devices(number, car.model, sensor)}
        if not drives_urdf(car):
            return _stand_in(number, car, self._shell(number), list(fitted.values()))
        self.files[f"car_{number}.urdf"] = car_urdf(number, car, fitted.values())
        return f"<include><uri>car_{number}.urdf</uri><name>car_{number}</name></include>"

    def _floor(self, scene: Scene) -> str:
        """The URDF's wheels are meshes, which meet a mesh as they do in DeepRacer's worlds."""
        if not any(map(drives_urdf, scene.cars)):
            return "<plane><normal>0 0 1</normal></plane>"
        self.files["floor.obj"] = floor_mesh([scene.tracks[number] for number in self.fields])
        return "<mesh><uri>floor.obj</uri></mesh>"

    def _drivetrain(self, car: CarSpec) -> dict[str, object]:
        """The kind of car in bridge.car, and its arguments."""
        if not drives_urdf(car):
            return {"kind": "StandIn", **_response(car.model)}
        timing = {"period": self.ticks // SUBSTEPS, "delay": int(car_model(car.model)["delay"])}
        return {"kind": "DeepRacer", "radius": WHEEL_RADIUS, "gain": SERVO_GAIN, **timing}

    def _mesh(self, field: int, surface: str, mesh: str) -> str:
        file = f"field_{field}_{surface}.obj"
        self.files[file] = mesh
        return self._visual(surface, surface, f"<mesh><uri>{file}</uri></mesh>")

    def _shell(self, body: int) -> str:
        visuals = []
        for number, block in enumerate(self._blocks[self._blocks["body"] == body]):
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
        return fill("visual", name=name, pose=f"{centre} 0 0 0", geometry=geometry, **colours)


def _surroundings(world_file: Path) -> str:
    """The sky, lights and track of DeepRacer's world, without its plugins and its clock."""
    parts = ElementTree.parse(world_file).iterfind("world/*")
    return "".join(ElementTree.tostring(x, "unicode") for x in parts if x.tag not in ("plugin", "physics"))


def _deepracers_object(name: str, shape: Shape) -> str:
    """Its visuals alone, since the rules judge crashes."""
    model = ElementTree.parse(simapp_folder() / "models" / _OBJECTS[shape][0] / "model.sdf")
    visuals = "".join(ElementTree.tostring(visual, "unicode") for visual in model.iter("visual"))
    return fill("prop", name=name, z=0, visuals=visuals)


def _stand_in(number: int, car: CarSpec, shell: str, fitted: list[Device]) -> str:
    wheels, grip = [], car_model(car.model)["grip"] / GRAVITY
    for wheel, (x, y) in zip(_WHEEL_NAMES, WHEELS, strict=True):
        place = {"wheel": wheel, "x": x, "y": y, "radius": WHEEL_RADIUS, "bit": 1 << number % 16}
        if x > 0:
            wheels += [
                fill("knuckle", **place),
                fill("wheel", **place, parent=f"{wheel}_knuckle", grip=grip),
            ]
        else:
            wheels.append(fill("wheel", **place, parent="chassis", grip=grip * REAR_GRIP))
    sensors = "".join(fill(each.kind, name=each.name, **each.values) for each in fitted)
    return fill("car", name=f"car_{number}", visuals=shell, sensors=sensors, wheels="".join(wheels))


def _response(name: str) -> dict[str, object]:
    """The fields of bridge.car.Drivetrain."""
    model = car_model(name)
    names = (
        "steering_lag",
        "yaw_lag",
        "speed_lag",
        "gain",
        "acceleration",
        "braking",
        "wheelbase",
        "understeer",
    )
    wheels = dict(zip(_WHEEL_NAMES, WHEELS, strict=True))
    return {key: float(model[key]) for key in (*names, "top_speed")} | {
        "wheels": wheels,
        "radius": WHEEL_RADIUS,
    }
