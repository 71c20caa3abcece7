"""DeepRacer's own car, from its downloaded URDF, made ready for a Gazebo that has no ROS."""

import math
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from racecar_rl.settings.sensors import Sensor
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.gazebo.rig import Device
from racecar_rl.sim.gazebo.templates import fill
from racecar_rl.sim.interface import CarSpec
from racecar_rl.sim.lens import STEREO_BASELINE
from racecar_rl.sim.lidar import MIN_RANGE
from racecar_rl.track.simapp import simapp_folder, urdf_path

_UNLESS = "{http://www.ros.org/wiki/xacro}unless"
_PACKAGE = "package://deepracer_simulation_environment"


def car_urdf(number: int, car: CarSpec, fitted: Iterable[Device]) -> str:
    """Of the car that carries these sensors. Their weight is part of how it drives."""
    stereo = any(sensor.is_stereo for sensor in car.sensors)
    robot = ElementTree.parse(simapp_folder() / urdf_path(stereo, Sensor.LIDAR in car.sensors)).getroot()
    for link in robot.findall("link"):
        _prepare(robot, link, number, car.colour)
    for mesh in robot.iter("mesh"):
        mesh.set("filename", mesh.attrib["filename"].replace(_PACKAGE, str(simapp_folder())))
    for device in fitted:
        if device.kind == "lidar":
            # As in DeepRacer, it looks through what is nearer than its least range, such as its own car.
            link_name, mount = "laser", {"x": 0, "z": 0, "yaw": 0, "near": MIN_RANGE}
        else:
            link_name = "camera_link_leftcam" if stereo else "camera_link"
            mount = {"x": 0, "y": device.values["y"] - stereo * STEREO_BASELINE / 2, "z": 0, "pitch": 0}
        sensor = fill(device.kind, name=device.name, **device.values | mount)
        SubElement(robot, "gazebo", reference=link_name).append(ElementTree.fromstring(sensor))
    return ElementTree.tostring(robot, "unicode")


def _prepare(robot: Element, link: Element, number: int, colour: str) -> None:
    name = link.attrib["name"]
    for condition in link.findall(_UNLESS):  # each hides a part under one of the novelty shells
        link.remove(condition)
        link.extend(condition)
    if name.endswith("_wheel"):
        # Each car has a bit of its own, so that it touches only the world. The rules judge crashes.
        surface = (
            f"<surface><contact><collide_bitmask>{1 << number % 16}</collide_bitmask></contact></surface>"
        )
        extension = f'<gazebo reference="{name}"><collision>{surface}</collision></gazebo>'
        robot.append(ElementTree.fromstring(extension))
        paint = (0.1, 0.1, 0.1)
    else:
        # The body's collision boxes reach below the wheels. DeepRacer's traces show a car that rolls freely.
        for collision in link.findall("collision"):
            link.remove(collision)
        paint = _linear(CAR_RGB[colour]) if name.startswith("car_body") else (0.1, 0.1, 0.1)
    for visual in link.findall("visual"):
        if visual.find("material") is None:
            material = SubElement(visual, "material", name=f"{name}_paint")
            SubElement(material, "color", rgba=" ".join(map(str, (*paint, 1))))


def _linear(rgb: tuple[int, int, int]) -> tuple[float, float, float]:
    red, green, blue = (math.pow(value / 255, 2.2) for value in rgb)
    return red, green, blue
