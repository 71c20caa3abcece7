"""GCG's nodes, each a process of its own."""

import json
import signal
import subprocess
import threading
import time

import numpy as np
import pytest

pytest.importorskip("racecar_rl.srv")

from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_msgs.msg import Float64
from std_srvs.srv import Empty

from racecar_rl.policy.pilot import Pilot
from racecar_rl.race.driving import Decision, ScriptedPolicy
from racecar_rl.race.status import Status
from racecar_rl.ros.driver import TopicDriver
from racecar_rl.ros.environment import executable
from racecar_rl.ros.link import TopicLink
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Rollouts
from racecar_rl.training.run_setup import open_for_training
from racecar_rl.training.runner import train
from support.commands import RACECAR, wait_until
from support.ros import ros_environment, ros_node, started

WHEEL = "/racecar/left_rear_wheel_velocity_controller/command"
BRIEF = {"algorithm": "gcg", "track": "oval", "min_eval_trials": 1, "final_video": "false", "candidates": 16}


def node_command(name, **parameters):
    return [executable(name), "--ros-args", *(w for n, v in parameters.items() for w in ("-p", f"{n}:={v}"))]


def episodes_in(folder):
    return [episode for file in Rollouts(LocalStore(folder)).news() for episode in file]


def speeds_heard(node):
    speeds = []
    node.create_subscription(Float64, WHEEL, lambda message: speeds.append(message.data * 0.035), 1000)
    return speeds


@pytest.mark.slow
def test_it_trains_by_launch_file_and_changes_its_goal_while_driving(tmp_path):
    env, options = ros_environment(), BRIEF | {"steps": 900, "cars": 16, "learn_after": 400, "out": tmp_path}
    launch = [
        *RACECAR,
        "launch",
        "training.launch.py",
        *(f"{name}:={value}" for name, value in options.items()),
    ]
    assert subprocess.run(launch, env=env, timeout=500).returncode == 0
    assert json.loads((tmp_path / "settings.json").read_text())["settings"]["algorithm"] == "gcg"

    with (
        started(node_command("policy_driver", model=tmp_path, goal="speed=0:50"), env),
        ros_node(env) as node,
    ):
        speeds, image = (
            speeds_heard(node),
            Image(height=12, width=16, step=48, encoding="rgb8", data=b"Z" * 576),
        )
        camera = node.create_publisher(Image, "/racecar/camera/zed/rgb/image_rect_color", 1)

        def mean_speed():
            def show():
                image.header.stamp = node.get_clock().now().to_msg()
                camera.publish(image)
                time.sleep(0.01)

            speeds.clear()
            node.spin_until(lambda: show() or np.count_nonzero(speeds) >= 30)
            return np.mean([speed for speed in speeds if speed][10:])

        def set_goal(text):
            request = SetParameters.Request(parameters=[Parameter("goal", value=text).to_parameter_msg()])
            return node.call(SetParameters, "/policy_driver/set_parameters", request).results[0]

        assert "no sped" in set_goal("sped=3").reason
        slow = mean_speed()
        assert set_goal("speed=3:50").successful
        assert mean_speed() > slow + 0.5


def test_a_model_with_readings_gets_them_from_the_odometry_topic():
    policy, read = ScriptedPolicy(lambda _: Decision(np.ones((1, 2)))), []
    policy.uses_odometry, policy.read_odometry = True, read.append
    image, odometry = Image(height=12, width=16, step=48, encoding="rgb8", data=b"Z" * 576), Odometry()
    odometry.twist.twist.linear.x, odometry.twist.twist.angular.z = 1.5, -2.0
    with ros_node(ros_environment()) as node:
        TopicDriver(node, "racecar", Pilot(policy))
        camera = node.create_publisher(Image, "/racecar/camera/zed/rgb/image_rect_color", 1)
        wheels = node.create_publisher(Odometry, "/racecar/odom", 1)

        def publish():
            image.header.stamp = odometry.header.stamp = node.get_clock().now().to_msg()
            camera.publish(image)
            wheels.publish(odometry)

        node.create_timer(0.05, publish)
        node.spin_until(lambda: read)
    assert read[0].tolist() == [[1.5, -2.0]]


def test_the_watchdog_stops_a_car_whose_driver_is_held_up():
    with ros_node(ros_environment()) as node:
        speeds, link = speeds_heard(node), TopicLink(node, "racecar")
        node.spin_until(lambda: link.command(0.0, 1.0) or speeds)
        with link.guarded():
            node.spin_until(lambda: speeds[-1] == 0)
            speeds.clear()
            link.command(0.0, 1.0)  # too late: the episode is spoilt
            link.command(0.0, 0.0)
            node.spin_until(lambda: speeds)
        assert not any(speeds)


def test_the_driver_outlives_its_simulator_and_no_partial_episode_reaches_the_pool(tmp_path):
    env, run, said = ros_environment(), tmp_path / "run", tmp_path / "driver.log"
    simulator = node_command(
        "simulator", free_running=True, track="oval", wait_for_commands=True, real_time_factor=3
    )
    flags = BRIEF | {
        "collect": "apart",
        "steps": 50,
        "warm_up_steps": 20,
        "learn_after": 10,
        "save_every": 20,
    }
    results = []
    with (
        open_for_training(flags | {"out": run, "worker_timeout": 240}) as job,
        said.open("w") as log,
        started(node_command("gcg_driver", run=run), env, stderr=log) as driver,
        ros_node(env) as node,
    ):
        (trainer := threading.Thread(target=lambda: results.append(train(job)), daemon=True)).start()
        speeds = speeds_heard(node)
        with started(simulator, env) as first:
            node.spin_until(lambda: len(speeds) > 3 and min(speeds[-3:]) > 0 == speeds[-4])
            first.kill()
        wait_until(lambda: "are discarded" in said.read_text())
        node.spin_until(lambda: speeds[-1] == 0)
        restarted = len(episodes_in(run))
        with (
            started(simulator, env),
            started(
                node_command("rollout_recorder", track="oval", out=tmp_path / "watched"), env
            ) as recorder,
        ):
            assert driver.wait(240) == 0, said.read_text()
            commands, command = node.create_publisher(Twist, "/cmd_vel", 1), Twist(linear=Vector3(x=1.5))
            node.call(Empty, "/gazebo/reset_world")
            node.spin_until(
                lambda: commands.publish(command) or time.sleep(0.02) or episodes_in(tmp_path / "watched")
            )
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        trainer.join(240)

    episodes = episodes_in(run)
    assert "healthy, and drives on" in said.read_text()
    assert len(episodes) > restarted
    assert results[0].steps == sum(episode.steps for episode in episodes) == 50
    assert {episode.rows["status"][-1] for episode in episodes[:-1]} <= {
        Status.OFF_TRACK,
        Status.REVERSED,
        Status.CRASHED,
    }
    for episode in episodes:  # from rest, and with no jump in time or place
        assert abs(episode.cues["speed"][0]) < 0.05
        assert (np.diff(episode.rows["wall_clock"]) > 0).all()
        assert (np.hypot(np.diff(episode.rows["x"]), np.diff(episode.rows["y"])) < 0.7).all()
    assert episodes_in(tmp_path / "watched")[0].controls[:, 1].max() > 0
