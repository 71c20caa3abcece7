"""The simulator and recorder nodes, each as a process of its own."""

import array

import numpy as np
import pytest

pytest.importorskip("racecar_rl.srv", reason="the package was not built by colcon")

import rclpy
from std_srvs.srv import Empty

from racecar_rl import srv
from racecar_rl.race.status import Status
from racecar_rl.ros import names
from racecar_rl.ros.clients import RosSimulator
from racecar_rl.ros.environment import executable
from racecar_rl.ros.messages import frames_request, reset_request
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import POSE, Scene
from racecar_rl.track.load import load_track
from racecar_rl.video.frame import CAR_ON_FILM, VIEWS, Film, Frame
from racecar_rl.video.recorder import Clip
from support.contract import SimulatorContract
from support.ros import ros_environment, ros_node, started
from support.videos import frame_count


@pytest.fixture(scope="class")
def client():
    env = ros_environment()
    rclpy.init(args=[], domain_id=int(env["ROS_DOMAIN_ID"]))
    with started([executable("simulator")], env):
        node = RacecarNode("test")
        yield RosSimulator(node, names.PAUSE, names.UNPAUSE, patient=False)
        node.destroy_node()
    rclpy.shutdown()


class TestRosSimulator(SimulatorContract):
    @pytest.fixture
    def simulator(self, client):
        client.unpause()
        client.pause()
        return client


def test_a_paused_simulator_stands_still_and_bad_requests_do_not_stop_it():
    env = ros_environment()
    with started([executable("simulator")], env), ros_node(env) as node:

        def step(*command):
            return node.call(
                srv.Step, "/simulator/step", srv.Step.Request(commands=array.array("d", command))
            )

        def distance_after(steps, pause=None):
            step(2, 0, 0, 0, *oval.centre[0], 0, 0)
            for number in range(steps):
                if pause and number == 3:
                    node.call(Empty, pause[0])
                    assert [step(1, 0, 2, 0, 0, 0, 0, 0).paused for _ in range(5)] == [True] * 5
                    node.call(Empty, pause[1])
                reply = step(1, 0, 2, 0, 0, 0, 0, 0)
            return reply.state[0] - oval.centre[0, 0]

        oval = load_track("oval")
        assert "has a track" in node.call(srv.Reset, "/simulator/reset").message
        assert node.call(srv.Reset, "/simulator/reset", reset_request("", Scene((oval,)))).success
        assert step(1, 0, 2, 0, 0, 0, 0, 0).paused
        node.call(Empty, "/gazebo/unpause_physics")
        assert "8 numbers for each car" in step(1, 2, 3).message
        assert distance_after(7) > distance_after(6) > 0.1
        assert [distance_after(6, pair) for pair in names.PAUSE_PAIRS] == [distance_after(6)] * 3


def test_the_recorder_films_only_between_subscribe_and_unsubscribe(tmp_path):
    cars = np.zeros(1, CAR_ON_FILM)
    cars[["lap", "position", "status"]] = (1, 1, Status.IN_PROGRESS)
    clip = Clip(Film(load_track("oval"), "Test", 1, ("car",), ("Red",)), (str(tmp_path),), number=7)
    five_frames, env = frames_request(clip, [Frame(cars, np.zeros(0, POSE), (b"",))] * 5), ros_environment()
    with started([executable("mp4_recorder")], env), ros_node(env) as node:

        def recorded():
            return node.call(srv.AddFrames, "/mp4_recorder/add_frames", five_frames).recording

        assert not recorded()
        node.call(Empty, "/racecar/save_mp4/subscribe_to_save_mp4")
        assert recorded()
        assert recorded()
        for _ in range(2):
            node.call(Empty, "/racecar/save_mp4/unsubscribe_from_save_mp4")
            assert not recorded()
            assert [frame_count(tmp_path / f"mp4/{view}/7-video.mp4") for view in VIEWS] == [10] * 3
