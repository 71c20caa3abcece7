"""simulator.launch.py and policy_driver, seen by a plain rclpy client that follows the manual."""

import contextlib
import importlib
import itertools
import json
import math
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("racecar_rl.srv")

from ackermann_msgs.msg import AckermannDrive, AckermannDriveStamped
from gazebo_msgs.srv import GetEntityState, SetEntityState
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from simulation_interfaces.msg import (
    Bounds,
    EntityCategory,
    EntityFilters,
    EntityState,
    Result,
    SimulationState,
    SimulatorFeatures,
    TagsFilter,
)
from std_msgs.msg import Float64

from racecar_rl.ros.environment import executable
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA
from racecar_rl.track.load import load_track
from support.commands import RACECAR, train
from support.ros import ros_environment, ros_node, started

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "ros-simulator.md").read_text()
GUIDE = (ROOT / "docs" / "first-node.md").read_text()
TRACK = load_track("harbour")
X0, Y0, X1, Y1 = TRACK.field
MIDDLE = (X0 + X1) / 2, (Y0 + Y1) / 2
CAMERA = "/racecar/camera/zed/rgb/image_rect_color"
RIGHT_CAMERA = "/racecar/camera/zed_right/rgb/image_rect_color_right"
WHEEL = "/racecar/left_rear_wheel_velocity_controller/command"


def table(title):
    return re.findall(r"^\| `(.+?)` \| `(.+?)` \|", MANUAL.split(f"## {title}\n")[1].split("\n## ")[0], re.M)


def documented(title, module="msg"):
    """Each name of a table, with its type."""
    kinds = {}
    for (name, kind), side, axle in itertools.product(table(title), ("left", "right"), ("rear", "front")):
        name = name.replace("<car>", "racecar").replace("<wheel>", f"{side}_{axle}").replace("<side>", side)
        package, kind = kind.split("/")
        kinds[name] = getattr(importlib.import_module(f"{package}.{module}"), kind)
    return kinds


TOPICS, COMMANDS = documented("Published topics"), documented("Commands")
SERVICES = documented("Services", "srv")


def seconds(stamp):
    return stamp.sec + stamp.nanosec / 1e9


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def rotation(q):
    return Rotation.from_quat([q.x, q.y, q.z, q.w])


def flat(pose):
    return pose.position.x, pose.position.y, rotation(pose.orientation).as_euler("zyx")[0]


class Client:
    def __init__(self, node, env):
        self.node, self.env, self.times, self._publishers = node, env, [], {}
        node.create_subscription(Clock, "/clock", lambda m: self.times.append(seconds(m.clock)), 1000)
        node.spin_until(lambda: self.times, 240)

    @contextlib.contextmanager
    def listening(self, topic, kind=None):
        latched = topic in ("/tf_static", "/markers/track", "/track/centre_line")
        durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        heard, qos = [], QoSProfile(depth=100, durability=durability)
        subscription = self.node.create_subscription(kind or TOPICS[topic], topic, heard.append, qos)
        yield heard
        self.node.destroy_subscription(subscription)

    def next(self, topic, count=1, kind=None):
        with self.listening(topic, kind) as heard:
            self.node.spin_until(lambda: len(heard) >= count)
        return heard[0] if count == 1 else list(heard)

    def call(self, name, request=None):
        return self.node.call(SERVICES[name], name, request)

    def ask(self, name, **fields):
        return self.call(name, SERVICES[name].Request(**fields))

    def set_state(self, state):
        return self.ask("/set_simulation_state", state=SimulationState(state=state)).result.result

    def get(self, name="racecar", frame=""):
        return self.call("/gazebo/get_entity_state", GetEntityState.Request(name=name, reference_frame=frame))

    def pose(self, name="racecar", frame=""):
        return flat(self.get(name, frame).state.pose)

    def put(self, x, y, yaw=0.0, name="racecar", frame=""):
        request = SetEntityState.Request()
        request.state.name, request.state.reference_frame, pose = name, frame, request.state.pose
        pose.position.x, pose.position.y = float(x), float(y)
        pose.orientation.z, pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
        return self.call("/gazebo/set_entity_state", request).success

    def publish(self, commands):
        for topic, message in commands:
            if topic not in self._publishers:
                self._publishers[topic] = self.node.create_publisher(type(message), topic, 1)
                self.node.spin_until(self._publishers[topic].get_subscription_count)
            self._publishers[topic].publish(message)

    def run_until(self, condition, commands=()):
        """Repeat (topic, message) commands at each step."""
        deadline = self.times[-1] + 120
        while not condition():
            assert self.times[-1] < deadline
            self.publish(commands)
            count = len(self.times)
            self.node.spin_until(lambda count=count: len(self.times) > count)

    def run_for(self, duration, commands=()):
        end = seconds(self.get("obstacle_0").header.stamp) + duration
        self.run_until(lambda: self.times[-1] >= end, commands)

    def transforms(self):
        messages = self.next("/tf"), self.next("/tf_static")
        return {link.child_frame_id: link for message in messages for link in message.transforms}


def on_map(transforms, frame, point):
    while frame != "map":
        link = transforms[frame]
        point = rotation(link.transform.rotation).apply(point) + xyz(link.transform.translation)
        frame = link.header.frame_id
    return point


@contextlib.contextmanager
def launched(*arguments):
    env = ros_environment()
    with started([*RACECAR, "launch", "simulator.launch.py", *arguments], env), ros_node(env) as node:
        yield Client(node, env)


def velocity(speed, yaw_rate=0.0, topic="/cmd_vel"):
    return [(topic, Twist(linear=Vector3(x=speed), angular=Vector3(z=yaw_rate)))]


def steering(speed, angle, topic="/drive"):
    return [(topic, AckermannDriveStamped(drive=AckermannDrive(speed=speed, steering_angle=angle)))]


def placed(x, y, frame="", speed=0.0, w=1.0):
    state = EntityState(twist=Twist(linear=Vector3(x=speed)))
    state.header.frame_id, state.pose.orientation.w = frame, w
    state.pose.position.x, state.pose.position.y = float(x), float(y)
    return state


@pytest.fixture(scope="module")
def running():
    with launched("stereo:=true", "obstacles:=1", "real_time_factor:=5") as client:
        yield client


@pytest.fixture
def client(running):
    """The car stands in the middle of the field, facing +x, and the box in a corner."""
    running.call("/gazebo/unpause_physics")
    running.run_for(0.2, velocity(0.0))  # straightens the hinges
    running.run_for(0.5)  # for that to go stale
    assert running.put(*MIDDLE)
    assert running.put(X1 - 0.3, Y1 - 0.3, name="obstacle_0")
    return running


def test_the_manual_lists_exactly_what_the_node_offers(client):
    def offered(query):
        found = query("simulator", "/")
        return {name for name, _ in found if not name.startswith(("/simulator/", "/rosout", "/parameter_"))}

    assert offered(client.node.get_publisher_names_and_types_by_node) == set(TOPICS)
    assert offered(client.node.get_subscriber_names_and_types_by_node) == set(COMMANDS)
    assert offered(client.node.get_service_names_and_types_by_node) == set(SERVICES)
    parents = {child: link.header.frame_id for child, link in client.transforms().items()}
    assert parents == dict(table("Frames"))


def test_rviz_shows_documented_topics():
    displays = yaml.safe_load((ROOT / "worlds/racecar.rviz").read_text())["Visualization Manager"]["Displays"]
    for display in (display for display in displays if "Topic" in display):
        assert display["Class"].endswith("/" + TOPICS[display["Topic"]["Value"]].__name__)


def test_each_ray_ends_on_a_wall_according_to_tf(client):
    client.put(X0 + 1, Y0 + 2, 0.7)
    transforms, scans = client.transforms(), client.next("/racecar/scan", 11)
    assert on_map(transforms, "base_link", (0, 0, 0)) == pytest.approx((X0 + 1, Y0 + 2, 0))
    scan = scans[0]
    angles = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    assert np.degrees([angles[0], angles[-1], scan.angle_max]) == pytest.approx([-150, 150, 150])
    ends = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]) * np.array(scan.ranges)[:, None]
    x, y, _ = on_map(transforms, scan.header.frame_id, ends).T
    assert np.abs([x - X0, X1 - x, y - Y0, Y1 - y]).min(axis=0).max() < 0.06
    assert (
        min(seconds(b.header.stamp) - seconds(a.header.stamp) for a, b in itertools.pairwise(scans[::2]))
        > 0.19
    )


def test_what_is_too_close_for_the_lidar_is_minus_infinity(client):
    client.put(0, 0.25, name="obstacle_0", frame="racecar")
    assert client.next("/racecar/scan").ranges[13] == -math.inf


@pytest.mark.parametrize("topic", [CAMERA, RIGHT_CAMERA])
def test_a_box_is_where_camera_info_and_tf_project_it(client, topic):
    client.put(1.0, 0.0, name="obstacle_0", frame="racecar")
    with client.listening(topic.rpartition("/")[0] + "/camera_info") as infos:
        client.node.spin_until(lambda: infos)
        image = client.next(topic)
        client.node.spin_until(lambda: any(info.header == image.header for info in infos))
    info, transforms = infos[-1], client.transforms()
    assert (
        (image.width, image.height, image.encoding) == (info.width, info.height, "rgb8") == (640, 480, "rgb8")
    )
    assert -info.p[3] / info.p[0] == pytest.approx(0.06 * (topic == RIGHT_CAMERA))
    eye, *axes = on_map(transforms, image.header.frame_id, np.eye(4, 3, -1))
    corners = np.array([(0.8, 0.15, 0.25), (0.8, -0.15, 0.25), (0.8, 0.0, 0.0)]) + np.array([*MIDDLE, 0])
    u, v, depth = info.k.reshape(3, 3) @ (axes - eye) @ (corners - eye).T
    pixels = np.reshape(image.data, (480, 640, 3))
    rows, columns = np.nonzero((pixels == pixels[round(v[2] / depth[2]) - 20, 320]).all(axis=2))
    outline = columns.min(), columns.max(), rows.min(), rows.max()
    assert outline == pytest.approx((*(u / depth)[:2], *(v / depth)[1:]), abs=1.5)


@pytest.mark.parametrize("topic", [topic for topic in TOPICS if "_camera/" in topic])
def test_a_view_shows_the_red_car(client, topic):
    red, green, _ = np.reshape(client.next(topic).data, (480 * 640, 3)).T.astype(int)
    assert (red > green + 100).sum() > 30


def test_markers_and_model_states_show_what_is_where(client):
    states, markers = client.next("/gazebo/model_states"), client.next("/markers/bodies").markers
    assert states.name == [marker.ns for marker in markers] == ["racecar", "obstacle_0"]
    for poses in (states.pose, [marker.pose for marker in markers]):
        assert np.allclose(list(map(flat, poses)), [(*MIDDLE, 0), (X1 - 0.3, Y1 - 0.3, 0)])
    track = {marker.ns: marker for marker in client.next("/markers/track").markers}
    assert np.allclose([(point.x, point.y) for point in track["centre_line"].points], TRACK.centre)


@pytest.mark.parametrize("topic", COMMANDS)
def test_every_command_topic_moves_the_car_its_way(client, topic):
    if topic.endswith("cmd_vel"):
        commands = velocity(1.0, 1.0, topic)
    elif topic.endswith("drive"):
        commands = steering(1.0, 0.3, topic)
    else:
        value = 1 / 0.035 if "wheel" in topic else 0.3
        commands = [(topic, COMMANDS[topic](data=[value] if topic.endswith("s") else value))]
        commands += [(WHEEL, Float64(data=1 / 0.035))] * ("wheel" not in topic)
    with client.listening("/racecar/odom") as heard:
        turn = 0.0 if "wheel" in topic else 0.85
        client.run_until(
            lambda: any(m.twist.twist.linear.x > 0.9 and m.twist.twist.angular.z >= turn for m in heard),
            commands,
        )
    ahead, left = np.subtract(client.pose()[:2], MIDDLE)
    assert ahead > 0.1
    assert left > 0.1 * ahead if turn else abs(left) < 0.05 * ahead  # its wheels' jolts make it wander
    assert any(m.twist.twist.linear.y > 0.05 for m in heard) == bool(turn)


def test_the_car_reverses_and_stops_without_finite_commands(client):
    client.run_until(lambda: client.get().state.twist.linear.x < -0.9, velocity(-1.0))
    client.run_for(
        2.0, velocity(math.nan) + velocity(1.0, math.inf, "/racecar/cmd_vel") + steering(1.0, math.nan)
    )
    assert client.get().state.twist == Twist()
    assert X0 + 0.3 < client.pose()[0] < MIDDLE[0]  # short of the wall


def test_a_box_stops_the_car(client):
    client.put(1.5, 0, name="obstacle_0", frame="racecar")
    # At full throttle from rest its wheels spin, and it may veer past.
    client.run_until(lambda: client.pose("obstacle_0", "racecar")[0] < 0.45, velocity(1.0))
    client.run_for(1.0, velocity(4.0))
    assert client.pose("obstacle_0", "racecar")[0] > 0.36


@pytest.mark.parametrize("pause", [name for name in SERVICES if "/pause" in name])
def test_a_pause_freezes_the_clock_and_the_car(client, pause):
    client.run_for(0.2, velocity(0.5))
    for _ in range(2):
        client.call(pause)
    before, end = client.get(), time.monotonic() + 0.3
    client.node.spin_until(lambda: client.publish(velocity(0.5)) or time.monotonic() > end)
    assert client.get() == before
    client.call(pause.replace("pause", "unpause"))
    client.run_until(lambda: client.pose()[0] > before.state.pose.position.x, velocity(0.5))


def test_time_and_odometry_go_on_over_a_teleport_and_a_reset(client):
    first, before = len(client.times), client.next("/racecar/odom")
    assert client.put(X0 + 1, Y0 + 1, 2.0)
    assert client.pose() == pytest.approx((X0 + 1, Y0 + 1, 2.0))
    client.run_for(0.2)
    client.call("/gazebo/reset_world")
    client.run_for(0.2)
    assert client.pose()[:2] == pytest.approx(TRACK.centre[0])
    assert flat(client.next("/racecar/odom").pose.pose) == pytest.approx(flat(before.pose.pose))
    assert np.diff(client.times[first:]).min() == pytest.approx(1 / 15)


def test_what_cannot_be_done_is_answered_with_failure(client):
    assert not client.get("lorry").success
    assert not client.get(frame="lorry").success
    assert not client.put(*MIDDLE, name="lorry")
    assert not client.put(*MIDDLE, frame="lorry")
    assert not client.put(math.nan, 0)
    assert not client.put(*MIDDLE, math.nan)
    assert not client.put(X1 + 1, Y1)
    assert client.pose(frame="world") == pytest.approx((*MIDDLE, 0))


def test_the_ground_truth_and_the_centre_line_are_on_the_map(client):
    truth, line = client.next("/racecar/ground_truth"), client.next("/track/centre_line")
    assert truth.header.frame_id == line.header.frame_id == "map"
    assert flat(truth.pose.pose) == pytest.approx((*MIDDLE, 0))
    x, y, yaw = np.transpose([flat(point.pose) for point in line.poses])
    assert np.allclose(np.column_stack([x, y]), TRACK.without_repeats().centre)
    assert np.cos(np.arctan2(np.diff(y), np.diff(x)) - yaw[:-1]).min() > 0.95


def test_the_features_say_what_is_served(client):
    features = set(client.ask("/get_simulator_features").features.features)
    assert features >= {SimulatorFeatures.ENTITY_STATE_SETTING, SimulatorFeatures.STEP_SIMULATION_MULTIPLE}
    assert not features & {SimulatorFeatures.SPAWNING, SimulatorFeatures.STEP_SIMULATION_ACTION}


def sphere(x, y, radius):
    return Bounds(type=Bounds.TYPE_SPHERE, points=[Vector3(x=x, y=y), Vector3(x=radius)])


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["racecar", "obstacle_0"]),
        ({"filter": "_[[:digit:]]$"}, ["obstacle_0"]),
        ({"categories": [EntityCategory(category=EntityCategory.CATEGORY_ROBOT)]}, ["racecar"]),
        ({"bounds": sphere(MIDDLE[0] + 0.5, MIDDLE[1], 0.38)}, ["racecar"]),  # it reaches the bumper
        ({"bounds": sphere(MIDDLE[0], MIDDLE[1] + 0.5, 0.38)}, []),  # but not the side
        ({"filter": "("}, Result.RESULT_OPERATION_FAILED),
        ({"bounds": Bounds(type=Bounds.TYPE_SPHERE)}, Result.RESULT_OPERATION_FAILED),
        ({"bounds": Bounds(type=Bounds.TYPE_BOX)}, Result.RESULT_FEATURE_UNSUPPORTED),
        ({"tags": TagsFilter(tags=["red"])}, Result.RESULT_FEATURE_UNSUPPORTED),
    ],
)
def test_entities_are_filtered(client, filters, expected):
    code, entities = (Result.RESULT_OK, expected) if isinstance(expected, list) else (expected, [])
    for service in ("/get_entities", "/get_entities_states"):
        reply = client.ask(service, filters=EntityFilters(**filters))
        assert (reply.result.result, reply.entities) == (code, entities)
    assert [flat(state.pose) for state in reply.states] == [client.pose(name) for name in entities]


def test_the_standard_service_moves_an_entity_or_says_why_not(client):
    for entity, state, code, words in [
        ("obstacle_0", placed(1, 0.5, "racecar"), Result.RESULT_OK, ""),
        ("obstacle0", placed(*MIDDLE), Result.RESULT_NOT_FOUND, "obstacle_0"),
        ("obstacle_0", placed(0, 0, "lorry"), Result.RESULT_NOT_FOUND, "lorry"),
        ("obstacle_0", placed(*MIDDLE, speed=1.0), Result.RESULT_OPERATION_FAILED, "at rest"),
        ("obstacle_0", placed(X1 + 1, Y1), 101, "walls"),
        ("obstacle_0", placed(math.nan, 0), 101, "finite"),
        ("obstacle_0", placed(*MIDDLE, w=0.0), 101, "quaternion"),
    ]:
        result = client.ask("/set_entity_state", entity=entity, state=state).result
        assert result.result == code
        assert words in result.error_message
        state = client.ask("/get_entity_state", entity="obstacle_0").state
        assert flat(state.pose) == pytest.approx((MIDDLE[0] + 1, MIDDLE[1] + 0.5, 0))
    assert client.ask("/get_entity_state", entity="lorry").result.result == Result.RESULT_NOT_FOUND


def test_a_paused_world_takes_exactly_the_steps_asked_for(client):
    def car():
        return client.ask("/get_entity_state", entity="racecar").state

    assert client.ask("/step_simulation").result.result == Result.RESULT_OPERATION_FAILED
    assert client.set_state(SimulationState.STATE_PAUSED) == Result.RESULT_OK
    assert client.set_state(SimulationState.STATE_PAUSED) == 101
    assert client.set_state(77) == Result.RESULT_FEATURE_UNSUPPORTED
    start = after = car()
    assert client.ask("/step_simulation", steps=30).result.result == Result.RESULT_OK
    assert seconds(car().header.stamp) - seconds(start.header.stamp) == pytest.approx(2)
    while after.twist.linear.x < 0.3:
        client.publish(steering(1.0, 0.0))
        before, _, after = car(), client.ask("/step_simulation"), car()
        assert seconds(after.header.stamp) - seconds(before.header.stamp) == pytest.approx(1 / 15)
        assert seconds(after.header.stamp) < seconds(start.header.stamp) + 120
    assert after.acceleration.linear.x == pytest.approx(15 * (after.twist.linear.x - before.twist.linear.x))
    assert client.ask("/get_simulation_state").state.state == SimulationState.STATE_PAUSED


def test_a_change_of_state_ends_endless_steps(client):
    client.call("/gazebo/pause_physics")
    client.ask("/step_simulation", steps=0)
    kind, paused_at = SERVICES["/step_simulation"], client.get().header.stamp
    steps = client.node.send(kind, "/step_simulation", kind.Request(steps=2**63))
    client.node.spin_until(lambda: client.get().header.stamp != paused_at)
    assert client.ask("/step_simulation").result.result == Result.RESULT_INCORRECT_STATE
    assert client.set_state(SimulationState.STATE_PLAYING) == Result.RESULT_OK
    client.node.spin_until(steps.done)
    assert steps.result().result.result == Result.RESULT_OPERATION_FAILED


def test_each_scope_of_a_reset_leaves_the_rest_alone(client):
    def after(scope):
        assert client.ask("/reset_simulation", scope=scope).result.result == Result.RESULT_OK
        return seconds(client.get().header.stamp) == 0, np.allclose(client.pose()[:2], TRACK.centre[0])

    scopes = SERVICES["/reset_simulation"].Request
    client.run_until(lambda: client.pose()[0] > MIDDLE[0] + 0.1, velocity(1.0))
    client.set_state(SimulationState.STATE_PAUSED)
    assert after(scopes.SCOPE_SPAWNED) == (False, False)
    assert after(scopes.SCOPE_STATE) == (False, True)
    client.put(*MIDDLE)
    assert after(scopes.SCOPE_TIME) == (True, False)
    client.ask("/step_simulation")
    assert after(scopes.SCOPE_DEFAULT) == (True, True)
    assert client.ask("/reset_simulation", scope=8).result.result == Result.RESULT_FEATURE_UNSUPPORTED

    client.put(*MIDDLE)
    client.ask("/step_simulation")
    client.set_state(SimulationState.STATE_STOPPED)
    assert after(scopes.SCOPE_SPAWNED) == (True, True)
    client.set_state(SimulationState.STATE_PLAYING)
    assert flat(client.next("/racecar/odom").pose.pose) == pytest.approx((0, 0, 0))


def test_the_manuals_node_drives(client, tmp_path):
    (tmp_path / "wall.py").write_text(re.search(r"```python\n(.*?)```", GUIDE, re.S)[1])
    with started([sys.executable, "wall.py"], client.env, tmp_path, stderr=subprocess.DEVNULL):
        client.node.spin_until(lambda: math.dist(client.pose()[:2], MIDDLE) > 0.5)


def test_several_cars_have_their_own_names_and_frames():
    with launched("cars:=2", "bots:=1", "bot_speed:=1", "real_time_factor:=3") as client:
        assert client.next("/gazebo/model_states").name == ["racecar_0", "racecar_1", "bot_car_0"]
        assert not client.put(*MIDDLE, name="bot_car_0")
        parked = client.pose("racecar_0")
        client.run_until(
            lambda: client.get("racecar_1", "racecar_0").state.twist.linear.x < -0.2,
            velocity(-0.5, topic="/racecar_1/cmd_vel"),
        )
        frame = client.next("/racecar_0/odom", kind=TOPICS["/racecar/odom"]).child_frame_id
        assert frame == "racecar_0/base_link"
        assert on_map(client.transforms(), frame, (0, 0, 0))[:2] == pytest.approx(parked[:2])


@pytest.mark.slow
def test_policy_driver_laps_on_the_road(trained_run):
    arcs = np.linspace(0, TRACK.length, 2000)
    centre = TRACK.points_at(arcs)[:, :2]
    with (
        launched(f"model:={trained_run}", "real_time_factor:=4") as client,
        client.listening("/gazebo/model_states") as states,
    ):
        arc, travelled = None, 0.0
        while travelled < TRACK.length:
            client.node.spin_until(lambda: states)
            distances = np.hypot(*(centre - flat(states.pop(0).pose[0])[:2]).T)
            assert distances.min() < TRACK.width / 2 + 0.12  # a wheel is on the road
            arc, last = arcs[distances.argmin()], arc
            travelled += 0.0 if last is None else math.remainder(arc - last, TRACK.length)
            assert client.times[-1] < 600


def test_a_model_brings_its_track_and_sensors_and_drives_every_car(tmp_path):
    metadata = tmp_path / "model_metadata.json"
    metadata.write_text(json.dumps(DEFAULT_SAC_METADATA.to_json() | {"sensor": ["STEREO_CAMERAS", "LIDAR"]}))
    train(tmp_path / "run", "--model-metadata", metadata, "--track", "oval", "--steps", 100)
    with launched(f"model:={tmp_path / 'run'}", "cars:=2") as client:
        for car in ("racecar_0", "racecar_1"):
            assert 1 <= client.next(WHEEL.replace("racecar", car), kind=Float64).data * 0.035 <= 2
        track = {marker.ns: marker for marker in client.next("/markers/track").markers}
        assert np.allclose([(p.x, p.y) for p in track["centre_line"].points], load_track("oval").centre)


def test_policy_driver_commands_zero_on_a_stale_camera_and_on_exit(trained_run):
    env, speeds = ros_environment(), []
    command = [executable("policy_driver"), "--ros-args", "-p", f"model:={trained_run}"]
    with started(command, env) as driver, ros_node(env) as node:
        node.create_subscription(Float64, WHEEL, lambda message: speeds.append(message.data * 0.035), 100)
        camera = node.create_publisher(Image, CAMERA, qos_profile_sensor_data)
        clock, ticks = node.create_publisher(Clock, "/clock", 1), itertools.count()
        image = Image(height=120, width=160, step=480, encoding="bgr8", data=bytes(120 * 480))

        def publish(frames):
            image.header.stamp = Time(nanoseconds=next(ticks) * 10**7).to_msg()
            clock.publish(Clock(clock=image.header.stamp))
            if frames:
                camera.publish(image)

        node.spin_until(lambda: publish(frames=True) or any(speeds))
        assert "libtorch" not in Path(f"/proc/{driver.pid}/maps").read_text()
        node.spin_until(lambda: publish(frames=False) or speeds[-1] == 0)
        node.spin_until(lambda: publish(frames=True) or speeds[-1] >= 1)
        driver.send_signal(signal.SIGINT)
        node.spin_until(lambda: speeds[-1] == 0)
        assert driver.wait(60) == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*RACECAR, "launch", "simulator.launch.py", "model:=nowhere"], "There is no model nowhere"),
        ([*RACECAR, "launch", "simulator.launch.py", "real_time_factor:=0"], "real-time-factor cannot be"),
        (["policy_driver", "--ros-args", "-p", "car:=my-car"], "car cannot be 'my-car'"),
    ],
)
def test_bad_input_is_one_message(command, message, tmp_path):
    command = [executable(word) if word == "policy_driver" else word for word in command]
    result = subprocess.run(command, env=ros_environment(), cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
