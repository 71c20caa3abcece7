import ipaddress
import os
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from parallel import pool_jobs as jobs
from parallel.private_network import needs_private_ray
from parallel.watching import Family

from racecar_rl.cache import scratch_folder
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.ray_actors import RayActors
from racecar_rl.parallel.transport import JobFailed, WorkerLost
from support.commands import wait_until


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match="pip install ray"):
        RayActors(1, "local")


@needs_private_ray
@pytest.mark.parametrize("listens", [False, True])
def test_an_address_that_does_not_answer_is_one_message(listens, capfd, monkeypatch):
    monkeypatch.setattr("racecar_rl.parallel.ray_actors._JOIN_SECONDS", 3)
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # or Ray looks for an outward address
    monkeypatch.setenv("RAY_AUTH_TOKEN", "any")
    cause = "It does not answer" if listens else "Nothing listens there"
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listens:
            server.listen()
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot join a Ray cluster at {address}. {cause}"):
            RayActors(1, address)
    assert capfd.readouterr() == ("", "")


def check_hosting(actors, pool):
    shared = actors.host("shared list", list, beside=1)
    pool.run_each(lambda worker, hosted: hosted.call("append", worker.id), [(shared,)] * 2)
    assert sorted(shared.call("copy")) == [0, 1]
    with pytest.raises(RacecarError, match=r"(?s)The shared list failed.*IndexError"):
        shared.call("pop", 5)


@needs_private_ray
def test_actors_are_set_up_like_processes_and_are_named_and_replaced_when_lost(tmp_path, monkeypatch):
    (tmp_path / "racecar_rl").mkdir()  # they work in the current folder, which must hide no package
    (tmp_path / "racecar_rl/__init__.py").write_text("raise ImportError('another copy')")
    monkeypatch.chdir(tmp_path)
    with Pool(actors := RayActors(2, "local")) as pool:
        assert pool.run_map(lambda _: Path.cwd(), [()]) == [tmp_path]
        check_hosting(actors, pool)
        ((threads, gpus, heavy),) = pool.run_map(jobs.surroundings, [()])
        assert (threads <= {1}, gpus, heavy) == (True, "", set())
        with pytest.raises(JobFailed, match="ZeroDivisionError"):
            pool.run_map(jobs.divide, [(0,)])
        assert pool.run_each(jobs.count, [(), ()]) == [1, 1]
        _, (_, idle, _) = pool.run_each(jobs.identify, [(), ()])

        pool.submit(0, jobs.square_after, 1, 600)
        os.kill(idle, signal.SIGKILL)
        with pytest.raises(WorkerLost, match="Worker 1 was lost"):
            pool.next_result()
        pool.replace(0)
        pool.replace(1)
        assert pool.run_each(jobs.count, [(), ()]) == [1, 1]
        with pytest.raises(WorkerLost, match="Worker 1 was lost"):
            pool.run_each(jobs.die_if, [(False,), (True,)])


SCRIPT = """
import signal, tempfile
from parallel import pool_jobs as jobs
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.ray_actors import RayActors

for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.default_int_handler)
with Pool(RayActors(2, "local")) as pool:
    pool.run_each(jobs.identify, [(), ()])
    print(*pool.run_map(lambda _: tempfile.gettempdir(), [()]))
    pool.submit(0, jobs.hold_the_interpreter)
    print(signal.getsignal(signal.SIGTERM) is signal.default_int_handler, flush=True)
    input()
print("closed", flush=True)
input()
"""


def listening_addresses(processes):
    links = [link for pid in processes for link in Path(f"/proc/{pid}/fd").iterdir()]
    held = {os.path.realpath(link).rpartition(":")[2].strip("[]") for link in links}
    for table in Path("/proc/net").glob("tcp*"):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if row[3] == "0A" and row[9] in held:
                words = np.frombuffer(bytes.fromhex(row[1].partition(":")[0]), ">u4")
                address = ipaddress.ip_address(words.astype("=u4").tobytes())
                yield getattr(address, "ipv4_mapped", None) or address


@needs_private_ray
@pytest.mark.parametrize(
    "how", ["close", pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_a_private_ray_is_quiet_stays_on_loopback_and_ends_with_its_user(tmp_path, how):
    family, memory = Family(), set(Path("/dev/shm").glob("plasma*"))
    with family.script(tmp_path, SCRIPT) as script:
        folder = Path(script.stdout.readline().strip())
        assert folder.match("/tmp/racecar-*")
        assert script.stdout.readline() == "True\n"
        assert len(family.named("ray::Actor")) == 2
        assert not family.named("dashboard.py")
        assert {address.is_loopback for address in listening_addresses(family.living())} == {True}
        if how == "close":
            print(file=script.stdin, flush=True)
            assert script.stdout.readline() == "closed\n"
            wait_until(lambda: family.living() == [script.pid])
        else:
            os.killpg(script.pid, how)
            wait_until(lambda: not family.living())
    if how == signal.SIGKILL:
        with scratch_folder(folder.parent):  # as the next job would
            pass
    assert not folder.exists()
    assert set(Path("/dev/shm").glob("plasma*")) <= memory
