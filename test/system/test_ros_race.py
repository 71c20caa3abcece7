"""A user's own node in a race of simulator.launch.py, seen by a plain rclpy client."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("racecar_rl.srv")

import av
from geometry_msgs.msg import Twist, Vector3
from simulation_interfaces.msg import Result, SimulationState
from simulation_interfaces.srv import SetEntityState, SetSimulationState

from racecar_rl.evaluation.result_files import read_races
from racecar_rl.msg import Incident, Lap, Standings
from racecar_rl.report.dashboard.folder import find_entries
from racecar_rl.report.dashboard.races import read_results
from racecar_rl.store.access import open_store
from support.commands import RACECAR, survivors
from support.ros import ros_environment, ros_node, started

EXAMPLE = Path(__file__).parents[2] / "examples/ros/pure_pursuit.py"


def listen(node):
    """The standings, laps and incidents, once the simulator waits for its drivers."""
    topics = {"/race/standings": Standings, "/race/laps": Lap, "/race/incidents": Incident}
    heard = [[] for _ in topics]
    for (topic, kind), messages in zip(topics.items(), heard, strict=True):
        node.create_subscription(kind, topic, messages.append, 1000)
    node.spin_until(lambda: len(heard[0]) > 15, 240)
    return heard


def test_the_example_races_the_bundled_driver_and_the_dashboard_shows_it(tmp_path):
    env = ros_environment()
    launch = [*RACECAR, "launch", "simulator.launch.py", "--json", "laps:=1", "track:=oval", "cars:=2"]
    launch += ["model:=pretrained", "model_cars:=racecar_0", "names:=Bundled,Mine", "collision_penalty:=0"]
    launch += ["real_time_factor:=10", "wait_for_commands:=true"]
    with started(launch, env, tmp_path, stdout=subprocess.PIPE) as job, ros_node(env) as node:
        standings, laps, incidents = listen(node)
        assert {table.state for table in standings} == {Standings.WAITING}
        with started([sys.executable, EXAMPLE, "--ros-args", "-p", "car:=racecar_1"], env):
            node.spin_until(lambda: standings[-1].state == Standings.FINISHED and len(laps) == 2, 240)
        result = json.loads(job.communicate(timeout=240)[0])
        assert (job.returncode, survivors(job)) == (0, [])

    assert (result["race_type"], result["track"]) == ("HEAD_TO_MODEL", "oval")
    assert [car["model"] for car in result["cars"]] == ["pretrained", "a ROS 2 node"]
    for topic, car in zip(("racecar_0", "racecar_1"), result["cars"], strict=True):
        (stored,), (lap,) = car["laps"], [lap for lap in laps if lap.car == topic]
        (standing,) = [each for each in standings[-1].cars if each.car == topic]
        assert stored["complete"] and lap.complete and standing.done
        assert stored["seconds"] == lap.seconds == standing.seconds == standing.best_lap_seconds
        assert stored["incidents"] == sum(each.car == topic for each in incidents)
        assert (standing.name, standing.position) == (car["name"], car["position"])
        assert len(car["videos"]) == 3
        for video in car["videos"]:
            with av.open(str(tmp_path / video)) as file:
                assert file.streams.video[0].frames == round(15 * max(lap.seconds for lap in laps))

    ((folder, kind),) = find_entries(tmp_path.resolve() / "runs")
    (shown,) = read_results(folder)
    assert kind == "race"
    assert {row[1] for row in shown.rows} == {"Bundled", "Mine"}
    assert standings[-1].cars[0].name in shown.verdict


@pytest.mark.parametrize("missing", [["gazebo_msgs"], ["simulation_interfaces", "ackermann_msgs"]], ids=str)
def test_without_a_package_a_race_runs_and_is_stored_when_it_is_cut_short(missing, tmp_path):
    env = ros_environment()
    code = f"import sys; sys.modules.update(dict.fromkeys({missing})); "
    code += "from racecar_rl.ros.nodes.simulator import main; main()"
    command = [sys.executable, "-P", "-c", code, "--ros-args"]
    for parameter in ("free_running:=true", "laps:=1", "video:=false", "out:=race", "real_time_factor:=10"):
        command += ["-p", parameter]
    with started(command, env, tmp_path, stderr=subprocess.PIPE, text=True) as job, ros_node(env) as node:
        _, _, incidents = listen(node)
        offered = dict(node.get_service_names_and_types_by_node("simulator", "/"))
        assert ("/gazebo/get_entity_state" in offered) == ("gazebo_msgs" not in missing)
        assert ("/get_entity_state" in offered) == ("simulation_interfaces" not in missing)

        commands = node.create_publisher(Twist, "/cmd_vel", 1)
        swerve = Twist(linear=Vector3(x=1.5), angular=Vector3(z=-1.0))
        node.spin_until(lambda: commands.publish(swerve) or any(i.kind == "off_track" for i in incidents))
        incident = next(each for each in incidents if each.kind == "off_track")
        assert (incident.car, incident.lap, incident.penalty_seconds) == ("racecar", 1, 2.0)
        assert not incident.retired

        if "simulation_interfaces" in missing:
            job.send_signal(signal.SIGINT)
        else:
            moved = node.call(SetEntityState, "/set_entity_state", SetEntityState.Request(entity="racecar"))
            assert moved.result.result == Result.RESULT_OPERATION_FAILED
            assert "referee" in moved.result.error_message
            request = SetSimulationState.Request(state=SimulationState(state=SimulationState.STATE_QUITTING))
            assert (
                node.call(SetSimulationState, "/set_simulation_state", request).result.result
                == Result.RESULT_OK
            )
        said = job.communicate(timeout=240)[1]
    assert job.returncode == 0, said
    assert all(f"the package {package} is not installed" in said for package in missing)
    (race,) = read_races(open_store(str(tmp_path / "race")))
    (lap,) = race.cars[0].laps
    assert not lap.complete
    assert lap.off_track >= 1


@pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")
def test_a_race_ends_ros2_launch(tmp_path):
    env = ros_environment()
    launch = ["ros2", "launch", "racecar_rl", "simulator.launch.py", "laps:=1", "video:=false", "out:=race"]
    launch += ["real_time_factor:=10", "wait_for_commands:=true"]
    with started(launch, env, tmp_path) as job, started([sys.executable, EXAMPLE], env):
        assert job.wait(240) == 0
    (race,) = read_races(open_store(str(tmp_path / "race")))
    assert race.cars[0].summary.completed == 1
