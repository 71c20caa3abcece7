"""./run, on a checkout that needs no network: it asks for no library and has no compiler."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VARIABLES = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1", "CXX": "no-such-compiler"}
PYPROJECT = (
    '[project]\ndependencies = ["pip"]\n[project.optional-dependencies]\ntorch = ["pip"]\ntune = ["pip"]\n'
)
ECHO = """
import json, os, sys

def main():
    if "tune" in sys.argv and (installer := os.environ.get("RACECAR_INSTALLER")):
        os.execv(installer, [installer, "--with", "tune", *sys.argv[1:]])
    print(json.dumps({"arguments": sys.argv[1:], "folder": os.getcwd()}))
    sys.exit(2 if "bad" in sys.argv else 0)
"""


def start(checkout, *arguments, cwd=None, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([checkout / "run", *arguments], cwd=cwd, env=VARIABLES | variables, **pipes)


def finish(process):
    stdout, stderr = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(*arguments, **options):
    return finish(start(*arguments, **options))


@pytest.fixture(scope="module")
def first_runs(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("a checkout")
    shutil.copy(ROOT / "run", checkout)
    shutil.copytree(ROOT / "tools", checkout / "tools")
    (checkout / "pyproject.toml").write_text(PYPROJECT)
    (checkout / "racecar_rl/cli").mkdir(parents=True)
    (checkout / "racecar_rl/__init__.py").touch()
    (checkout / "racecar_rl/cli/main.py").write_text(ECHO)
    at_once = [start(checkout, "--json"), start(checkout, "--json")]
    return checkout, [finish(process) for process in at_once]


@pytest.fixture
def checkout(first_runs):
    return first_runs[0]


def test_two_first_runs_set_up_once_and_keep_stdout_clean(first_runs):
    _, results = first_runs
    assert [json.loads(result.stdout)["arguments"] for result in results] == [["--json"]] * 2
    said = "".join(result.stderr for result in results)
    assert said.count("creating") == said.count("installing") == 1
    assert "ROS" not in said


def test_arguments_folder_and_status_pass_through_in_silence(checkout, tmp_path):
    result = run(checkout, "bad", "two words", "", cwd=tmp_path)
    assert json.loads(result.stdout) == {"arguments": ["bad", "two words", ""], "folder": str(tmp_path)}
    assert (result.returncode, result.stderr) == (2, "")


def test_the_command_takes_over_the_process_and_its_signals(checkout):
    process = start(checkout, "shell", "sh", "-c", "echo $$; exec sleep 60")
    assert int(process.stdout.readline()) == process.pid
    process.terminate()
    assert finish(process).returncode == -signal.SIGTERM


def test_discovery_stays_on_this_machine_unless_asked(checkout):
    name = "ROS_AUTOMATIC_DISCOVERY_RANGE"
    assert run(checkout, "shell", "printenv", name).stdout == "LOCALHOST\n"
    as_jazzy_leaves_it = {name: "SUBNET"}
    assert run(checkout, "shell", "printenv", name, **as_jazzy_leaves_it).stdout == "LOCALHOST\n"
    assert run(checkout, "shell", "printenv", name, RACECAR_ROS_DISCOVERY="subnet").stdout == "SUBNET\n"


def test_a_users_own_script_runs_without_onnxruntimes_telemetry(checkout):
    assert run(checkout, "shell", "printenv", "ORT_DISABLE_TELEMETRY").stdout == "1\n"


def test_launch_names_what_is_missing(checkout):
    result = run(checkout, "launch", "training.launch.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "C++ compiler" in result.stderr


def test_an_extra_is_installed_when_a_command_asks_for_it(checkout):
    result = run(checkout, "tune", "--help")
    assert json.loads(result.stdout)["arguments"] == ["tune", "--help"] and "the extra tune" in result.stderr


def test_a_missing_python_is_named(tmp_path):
    shutil.copy(ROOT / "run", tmp_path)
    for program in ("dirname", "realpath"):
        (tmp_path / program).symlink_to(shutil.which(program))
    result = run(tmp_path, PATH=str(tmp_path))
    assert result.returncode == 1
    assert "Python 3.11" in result.stderr


def test_an_unknown_program_is_named(checkout):
    result = run(checkout, "shell", "no-such-program")
    assert result.returncode == 127
    assert "cannot run no-such-program" in result.stderr


def test_an_install_that_did_not_finish_is_done_again(checkout):
    project = checkout / "pyproject.toml"
    working = project.read_text()
    project.write_text(working.replace("pip", "pip<0"))
    failed = run(checkout)
    project.write_text(working)
    assert failed.returncode == 1
    assert "pip<0" in failed.stderr
    assert "installing" in run(checkout).stderr
    assert run(checkout).stderr == ""


def test_a_sourced_ros_keeps_its_python_packages_and_its_numpy(checkout, tmp_path):
    python = f"python3.{sys.version_info.minor}"
    site_packages = tmp_path / "lib" / python / "site-packages"
    (site_packages / "rclpy").mkdir(parents=True)
    (site_packages / "numpy.py").write_text("__version__ = '1.26.4'")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / python).symlink_to(os.path.realpath(sys.executable))

    result = run(checkout, AMENT_PREFIX_PATH=str(tmp_path), PYTHONPATH=str(site_packages))

    assert result.returncode == 0, result.stderr
    assert "include-system-site-packages = true" in (checkout / ".venv-ros/pyvenv.cfg").read_text()
    pins = (checkout / ".venv-ros/constraints.txt").read_text()
    assert "\nnumpy==1.26.4\n" in pins
    assert "\nopencv-python-headless==4." in pins


@pytest.mark.parametrize("files", [["libraries.txt"], ["libraries.txt", "numpy1.txt"]])
def test_every_dependency_is_pinned_within_its_range(files):
    lines = [line for name in files for line in (ROOT / "tools/pins" / name).read_text().splitlines()]
    pairs = (line.split("==") for line in lines if not line.startswith("#"))
    pins = {canonicalize_name(name): version for name, version in pairs}
    for wanted in map(Requirement, PROJECT["dependencies"] + PROJECT["optional-dependencies"]["test"]):
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier, wanted


@pytest.mark.parametrize(
    ("library", "version"),
    [("tensorboard", "2.16.2"), ("tensorboard", "2.17.0"), ("ray", "2.62.0")],
    ids=["np.string_ in 2.16", "np.string_ in 2.17.0", "a private method of Ray may change"],
)
def test_no_range_admits_a_version_that_is_unsafe(library, version):
    lists = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    wanted = [each for names in lists for each in map(Requirement, names) if each.name == library]
    assert {version in each.specifier for each in wanted} == {False}


def test_both_manifests_give_one_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == PROJECT["version"]


def test_gazebo_is_installed_once_by_whichever_installer_is_present(checkout, tmp_path):
    packages = Path("racecar_rl/sim/gazebo/packages.txt")
    (checkout / packages).parent.mkdir(parents=True)
    shutil.copy(ROOT / packages, checkout / packages)
    for program in ("dirname", "realpath", "mkdir"):
        (tmp_path / program).symlink_to(shutil.which(program))
    refused = run(checkout, "setup", "gazebo", PATH=str(tmp_path))
    assert refused.returncode == 1
    assert "micromamba, mamba or conda" in refused.stderr

    (tmp_path / "conda").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls; mkdir "$5"\n')
    (tmp_path / "conda").chmod(0o755)
    assert [run(checkout, "setup", "gazebo", PATH=str(tmp_path)).returncode for _ in range(2)] == [0, 0]
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert call.endswith("--override-channels --channel conda-forge")
    where = ("shell", "printenv", "RACECAR_GAZEBO")
    assert run(checkout, *where).stdout == f"{checkout}/.gazebo\n"
    assert run(checkout, *where, RACECAR_GAZEBO="/mine").stdout == "/mine\n"
