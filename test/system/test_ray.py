"""Training on Ray: a private one, and a cluster of two nodes that share no folder."""

import csv
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from parallel.private_network import needs_private_ray
from parallel.watching import Family

from racecar_rl.store.progress_log import TABLE
from support.commands import RACECAR, racecar, started, wait_until

WORLDS = Path(__file__).parents[2] / "worlds"
HEAD, FAR, PORT = "10.213.0.1", "10.213.0.2", 6379
RAY_START = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--num-cpus=1", "--num-gpus=0"]


@pytest.fixture
def inputs(tmp_path):
    """The options of a job whose track, reward and run are all in `tmp_path`."""
    shutil.copy(WORLDS / "oval.npy", tmp_path / "mine.npy")
    (tmp_path / "sibling.py").write_text("def closeness(distance): return max(1 - 2 * distance, 1e-3)\n")
    (tmp_path / "reward.py").write_text(
        "from sibling import closeness\n"
        "def reward_function(params): return closeness(params['distance_from_center'])\n"
    )
    files = "--track", tmp_path / "mine.npy", "--reward", tmp_path / "reward.py", "--out", tmp_path / "run"
    return [*files, "--workers", 2, "--no-final-video", "--json"]


class Machine(Family):
    """A network and a mount namespace, with no route to anywhere."""

    def __init__(self, opened):
        super().__init__()
        self._opened = opened
        holder = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec sleep 900"]
        self._holder = opened.enter_context(started(holder, stdout=subprocess.PIPE))
        self._holder.stdout.readline()
        self._enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        self.run("ip", "link", "set", "lo", "up")

    def run(self, *command):
        subprocess.run([*self._enter, *map(str, command)], check=True)

    def start(self, *command, **keywords):
        process = self._opened.enter_context(started([*self._enter, *command], self.environment, **keywords))
        self._opened.callback(self.kill)
        return process

    def hide(self, folder):
        self.run("mount", "-t", "tmpfs", "none", folder)

    def wire_to(self, other):
        self.run("ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", other._holder.pid)

    def start_ray(self, address, *options):
        self.run("ip", "address", "add", f"{address}/24", "dev", "wire")
        self.run("ip", "link", "set", "wire", "up")
        options = f"--node-ip-address={address}", f"--object-store-memory={2**28}", *options
        node = self.start(*RAY_START, *options, stdout=subprocess.PIPE, text=True)
        assert any("Ray runtime started" in line for line in node.stdout)


@pytest.fixture(scope="module")
def cluster():
    """Two nodes of one CPU each. The far one does not see the head's files. The last test here kills it."""
    pytest.importorskip("ray")
    probe = "unshare --net --mount sh -c 'ip link add type veth && mount -t tmpfs none /tmp && nsenter -V'"
    if subprocess.run(probe, shell=True, capture_output=True).returncode:
        pytest.skip("may not make network and mount namespaces, with a veth pair")
    with ExitStack() as opened:
        home = Path(opened.enter_context(tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp")))
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or the head looks for a cloud's metadata
        head, far = Machine(opened), Machine(opened)
        ray = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_worker_niceness": "0"}
        for machine in (head, far):
            machine.environment |= {"HOME": str(home), "TMPDIR": str(home), "PYTHONUNBUFFERED": "1", **ray}
        far.hide(home)
        head.wire_to(far)
        quiet = "--include-dashboard=false", "--disable-usage-stats"
        head.start_ray(HEAD, "--head", f"--port={PORT}", f"--temp-dir={home}", *quiet)
        far.start_ray(FAR, f"--address={HEAD}:{PORT}")
        yield head, far


def logged_steps(run):
    rows = csv.DictReader((run / TABLE).read_text().splitlines()) if (run / TABLE).exists() else []
    return [float(row["steps"]) for row in rows]


@needs_private_ray
def test_a_private_ray_trains_with_a_reward_that_imports_a_sibling(inputs):
    family = Family()
    result = racecar("train", "--ray", "local", "--steps", 6000, *inputs, env=family.environment)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["steps"] >= 6000
    wait_until(lambda: not family.living())


@pytest.mark.slow
def test_model_based_workers_on_two_nodes_meet_at_servers_whose_loss_ends_the_run(cluster, tmp_path):
    (head, far), run = cluster, tmp_path / "run"
    far.hide(tmp_path)
    small = "--imagined-rollouts", 8, "--imagined-steps", 5, "--model-epochs", 4, "--episode-steps", 20
    options = "--algorithm", "me-trpo", "--warm-up-steps", 20, "--pace", 0.2, "--steps", 50_000, *small
    command = *RACECAR, "train", "--ray", f"{HEAD}:{PORT}", "--out", run, *options
    with (tmp_path / "log").open("w") as log:
        trainer = head.start(*command, stderr=log)

    def pulls(worker):
        table = run / "metrics" / worker / "progress.csv"
        return pd.read_csv(table).pulls.max() if table.exists() else 0

    wait_until(lambda: min(map(pulls, ("data_0", "model_0", "policy_0"))) > 3 or trainer.poll() is not None)
    assert trainer.poll() is None, (tmp_path / "log").read_text()
    assert len(head.named("ray::Actor")) == len(far.named("ray::Actor")) == 1  # so weights crossed the wire
    hosts = head.named("ray::Host")
    assert len(hosts) >= 2 and len(hosts + far.named("ray::Host")) == 3  # two servers and a buffer

    for pid in hosts:
        os.kill(pid, signal.SIGKILL)
    assert trainer.wait(120) == 1
    messages = (tmp_path / "log").read_text()
    assert re.search(r"The (\w+ server|data buffer of model_0) was lost", messages), messages
    assert "Traceback" not in messages and "is kept" in messages, messages
    wait_until(lambda: not any(node.named(x) for node in cluster for x in ("ray::Actor", "ray::Host")))


@pytest.mark.slow
def test_two_nodes_train_one_model_and_go_on_when_one_dies(cluster, inputs, tmp_path):
    (head, far), run, steps = cluster, tmp_path / "run", 60_000
    far.hide(tmp_path)
    far.run("test", "!", "-e", tmp_path / "reward.py")
    command = *RACECAR, "train", "--ray", f"{HEAD}:{PORT}", "--steps", steps, *inputs
    with (tmp_path / "log").open("w") as log:
        trainer = head.start(*command, stdout=subprocess.PIPE, stderr=log)
    wait_until(lambda: logged_steps(run) or trainer.poll() is not None)
    before = logged_steps(run)
    assert 0 < max(before, default=0) < steps, (tmp_path / "log").read_text()
    assert len(head.named("ray::Actor")) == len(far.named("ray::Actor")) == 1

    far.run("ip", "link", "set", "wire", "down")  # as in a power cut, no connection is closed
    far.kill()
    wait_until(lambda: f"was lost on the Ray node {FAR}" in (tmp_path / "log").read_text())
    wait_until(lambda: len(head.named("ray::Actor")) == 2)

    output, _ = trainer.communicate(timeout=300)
    assert trainer.returncode == 0, (tmp_path / "log").read_text()
    assert (tmp_path / "log").read_text().count("Replacing it") == 1
    after = logged_steps(run)
    assert after[: len(before)] == before
    assert after == sorted(set(after))
    assert json.loads(output)["steps"] >= steps
    wait_until(lambda: not head.named("ray::Actor"))
