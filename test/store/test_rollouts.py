import io

import numpy as np
import pytest

from racecar_rl.algorithms.gcg.action_noise import NoisyPolicy
from racecar_rl.algorithms.gcg.cars import SimulatedCars
from racecar_rl.errors import InputError
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.rules import Rules
from racecar_rl.race.state import RACER
from racecar_rl.settings.metadata import DEFAULT_SAC_METADATA
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.local import LocalStore
from racecar_rl.store.rollouts import Rollouts, decode, encode
from racecar_rl.store.simtrace import trace_lines
from racecar_rl.track.load import load_track
from support.episodes import episode


def test_episodes_come_back_as_they_were():
    rows = np.zeros(3, RACER)
    rows["x"] = 1, 2, 3
    episodes = [episode(1, 3, "crash")._replace(rows=rows), episode(9, 2)._replace(frames=None)] * 6
    np.testing.assert_equal(decode(encode(episodes), "f"), episodes)


def test_a_file_holds_the_documented_infos_and_a_trace_needs_no_others():
    simulator = BuiltinSimulator()
    car, random = CarSpec(sensors=NoisyPolicy.sensors), np.random.default_rng(0)
    env = RaceEnv(simulator, "training", [load_track("oval")], Rules(reverse=True), 1, [car])
    with simulator.running():
        env.reset()
        cars, explorer = SimulatedCars(env), NoisyPolicy(None, DEFAULT_SAC_METADATA.actions, random)
        (driven,) = next(filter(None, (cars.step(explorer) for _ in range(500))))
    data = encode([driven])
    stored = {name.rpartition("/")[2] for name in np.load(io.BytesIO(data)) if "/infos/" in name}
    assert stored == {
        *("x", "y", "yaw", "yaw_rate", "measured_speed", "measured_steering", "nose_x", "nose_y"),
        *("course", "progress", "closest_waypoint", "wheels_on", "steering_deg", "speed", "action"),
        *("steps", "wall_clock", "reward", "status", "done", "lap_done"),
    }
    assert trace_lines(decode(data, "f")[0].rows, 0, 0, 1.0) == trace_lines(driven.rows, 0, 0, 1.0)


def edited(**changes):
    buffer = io.BytesIO()
    np.savez(buffer, **dict(np.load(io.BytesIO(encode([episode(1, 3)])))) | changes)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (encode([episode(1, 3)])[:-30], "damaged"),
        (edited(**{"0/controls": np.zeros((3, 2), np.float32)}), "checksum"),
        (edited(format_version=2), "format version is 2"),
        (edited(sha256=np.array([print])), "allow_pickle"),
        (encode([episode(1, 3)._replace(controls=np.full((3, 2), np.nan))]), "finite"),
        (encode([episode(1, 3)._replace(frames=np.zeros((3, 4, 4), np.uint8))]), "40x22"),
        (encode([episode(1, 3)._replace(cues={"lane": np.zeros(2)})]), "cues"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_one_error(data, reason):
    with pytest.raises(InputError, match=f"^the.npz .*{reason}"):
        decode(data, "the.npz")


def test_a_late_file_is_read_exactly_once(tmp_path, caplog):
    store = LocalStore(tmp_path)
    writer, reader = Rollouts(store), Rollouts(store)
    for steps in (2, 3, 4):
        writer.write([episode(0, steps)])
    whole = store.get(late := store.list()[1])
    store.put(late, whole[:100])

    def news():
        return [file[0].steps for file in reader.news()]

    assert (news(), news(), reader.steps(), len(caplog.records)) == ([2, 4], [], 9, 1)
    store.put(late, whole)
    assert (news(), news()) == ([3], [])
