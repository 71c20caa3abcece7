"""With none of the tests' guard variables set, nothing of ours reports to anybody or looks for anybody."""

import importlib.util
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from parallel.private_network import needs_private_ray

from racecar_rl.cache import cache_folder
from racecar_rl.errors import RacecarError
from racecar_rl.parallel.ray_actors import RayActors
from racecar_rl.ros.environment import executable, lock_domain
from support.commands import RACECAR, environment, racecar, started, wait_until
from support.network import needs_isolation

pytestmark = needs_isolation
needs_ros = pytest.mark.skipif(not importlib.util.find_spec("racecar_rl.srv"), reason="needs a colcon build")

KEPT = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")


@pytest.fixture
def home(tmp_path):
    """Empty, but for the compiled kernels."""
    (tmp_path / "home/.cache").mkdir(parents=True)
    cache_folder().mkdir(parents=True, exist_ok=True)
    (tmp_path / "home/.cache/racecar_rl").symlink_to(cache_folder())
    return tmp_path / "home"


@pytest.fixture
def plain(home):
    """A user's variables. Those of a CI service, such as GITHUB_ACTIONS, would also switch telemetry off."""
    return {name: value for name, value in environment().items() if name in KEPT} | {"HOME": str(home)}


def cached(home):
    return sorted(path.name for path in (home / ".cache").iterdir())


IN_A_WORKER = """
import os
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.ray_actors import RayActors

os.environ.pop("ORT_DISABLE_TELEMETRY", None)  # a cluster's workers inherit nothing from the command
with Pool({}) as pool:
    pool.run_map(lambda _: __import__("onnxruntime").__version__, [()])
"""


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([*RACECAR, "evaluate", "pretrained", "--trials", "1"], id="a command"),
        pytest.param([sys.executable, "-c", "import racecar_rl.gym, onnxruntime"], id="an import"),
        pytest.param([sys.executable, "-c", IN_A_WORKER.format(2)], id="a worker"),
        pytest.param(
            [sys.executable, "-c", IN_A_WORKER.format('RayActors(1, "local")')],
            id="a Ray actor",
            marks=needs_private_ray,
        ),
    ],
)
def test_onnxruntime_stores_no_device_id(command, plain, home, tmp_path):
    result = subprocess.run(command, env=plain, cwd=tmp_path, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
    assert cached(home) == ["racecar_rl"]


@needs_ros
def test_a_node_stores_no_device_id(plain, home, tmp_path):
    command = [executable("policy_driver"), "--ros-args", "-p", "model:=pretrained"]
    env = plain | {"ROS_DOMAIN_ID": str(lock_domain())}
    with started(command, env, tmp_path, stderr=subprocess.PIPE, text=True) as node:
        assert any("Driving racecar" in line for line in node.stderr)
    assert cached(home) == ["racecar_rl"]


def udp_ports():
    rows = Path("/proc/net/udp").read_text().splitlines()[1:]
    return {int(row.split()[1].partition(":")[2], 16) for row in rows}


def hears_the_subnet(command, env, cwd):
    """DDS opens a domain's multicast port before a node's own two, and only to discover other machines."""
    domain = lock_domain()
    first = 7400 + 250 * domain
    with started(command, env | {"ROS_DOMAIN_ID": str(domain)}, cwd) as process:
        wait_until(lambda: first + 11 in udp_ports() or process.poll() is not None)
        assert process.poll() is None
        return first in udp_ports()


@needs_ros
@pytest.mark.parametrize("launched", [False, True], ids=["alone", "launched"])
def test_nodes_stay_on_this_machine_after_sourcing_jazzy_unless_asked(launched, plain, tmp_path):
    command = [*RACECAR, "launch", "simulator.launch.py"] if launched else [executable("simulator")]
    jazzy = plain | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    assert not hears_the_subnet(command, jazzy, tmp_path)
    assert hears_the_subnet(command, plain | {"RACECAR_ROS_DISCOVERY": "subnet"}, tmp_path)


@needs_ros
def test_a_node_does_not_call_a_discovery_server_that_is_set_for_other_robots(plain, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"
        env = plain | {"ROS_DOMAIN_ID": str(lock_domain()), "ROS_DISCOVERY_SERVER": address}
        command = [executable("simulator"), "--ros-args", "-p", "simulator:=neither"]
        assert subprocess.run(command, env=env, cwd=tmp_path, timeout=240).returncode == 2
        with pytest.raises(BlockingIOError):
            server.recv(1, socket.MSG_DONTWAIT)


@needs_ros
def test_a_misspelt_discovery_range_starts_nothing(plain, tmp_path):
    env = plain | {"RACECAR_ROS_DISCOVERY": "lan"}
    result = racecar("launch", "training.launch.py", "steps:=1", env=env, cwd=tmp_path)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2 and "RACECAR_ROS_DISCOVERY cannot be 'lan'" in message


@pytest.mark.parametrize("method", ["renamed", "start_api_server"], ids=["renamed", "no longer called"])
def test_a_ray_whose_cloud_probes_cannot_be_switched_off_is_refused(method, tmp_path, monkeypatch):
    stand_in = {
        "__init__.py": "__version__ = '9.0'\ndef init(*_, **__): ...\ndef nodes(): return []",
        "_private/node.py": f"class Node:\n    def {method}(self): ...",
        "exceptions.py": "RayError = Exception",
        "util/scheduling_strategies.py": "NodeAffinitySchedulingStrategy = None",
    }
    for name, text in stand_in.items():
        (tmp_path / "ray" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "ray" / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RacecarError, match=r"Ray 9\.0 cannot be kept from asking"):
        RayActors(0, "local").close()
