import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from parallel import pool_jobs as jobs

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.transport import JobFailed, WorkerLost


@pytest.fixture(params=[1, 3])
def pool(request):
    with Pool(request.param) as pool:
        yield pool


def process_ids(pool):
    return [pid for _, pid, _ in pool.run_each(jobs.identify, [()] * pool.size)]


def is_running(pid):
    """An orphan stays a zombie where nothing collects it."""
    try:
        os.kill(pid, 0)
        return not Path("/proc").is_dir() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_run_each_gives_every_worker_its_own_arguments(pool):
    ids, pids, tags = zip(*pool.run_each(jobs.identify, [(tag,) for tag in "abc"[: pool.size]]), strict=True)
    assert ids == tuple(range(pool.size))
    assert tags == tuple("abc"[: pool.size])
    assert len(set(pids)) == pool.size
    assert (os.getpid() in pids) == (pool.size == 1)
    with pytest.raises(ValueError, match="tuples of arguments"):
        pool.run_each(jobs.identify, [()] * 4)


def test_state_is_private_and_lasts(pool):
    assert pool.run_map(jobs.count, [()]) == [1]
    assert pool.run_each(jobs.count, [()] * pool.size) == [2, 1, 1][: pool.size]


def test_run_map_keeps_the_order(pool):
    assert pool.run_map(jobs.square_after, [(n, 0.02 * (n % 3 == 0)) for n in range(10)]) == [
        n * n for n in range(10)
    ]
    assert pool.run_map(jobs.square_after, []) == []


def test_run_imap_unordered_does_not_wait_for_a_slow_job():
    with Pool(2) as pool:
        results = pool.run_imap_unordered(jobs.square_after, [(1, 600), (2, 0), (3, 0)])
        assert [next(results), next(results)] == [4, 9]


def test_an_abandoned_call_leaves_nothing_for_the_next(pool):
    next(pool.run_imap_unordered(jobs.square_after, [(n, 0.01) for n in range(9)]))
    assert pool.run_map(jobs.square_after, [(10, 0), (11, 0), (12, 0)]) == [100, 121, 144]


def test_run_collect_overshoots_by_less_than_one_job_a_worker(pool):
    totals = []
    items = pool.run_collect(jobs.episode, 100, (7,), totals.append)
    assert 100 <= 7 * len(items) < 100 + 7 * pool.size
    assert len(set(items)) == len(items)
    assert totals == list(range(7, 7 * len(items) + 1, 7))


def test_an_exception_brings_its_traceback_and_spares_the_pool(pool):
    with pytest.raises(JobFailed, match=r"(?s)Worker 0 .*pool_jobs.py.*1 / divisor.*ZeroDivisionError"):
        pool.run_map(jobs.divide, [(0,), (1,), (2,)])
    assert pool.run_map(jobs.divide, [(4,), (5,)]) == [0.25, 0.2]


@pytest.mark.parametrize(
    ("job", "arguments", "timeout", "message"),
    [
        (jobs.die_if, [(False,), (True,)], 60, "Worker 1 ended with exit status 7"),
        (jobs.square_after, [(1, 0), (1, 600)], 0.3, "Worker 1 did not finish its job within 0.3 s"),
    ],
)
def test_a_lost_worker_is_named_and_ends_the_pool(job, arguments, timeout, message):
    pool = Pool(2)
    pids, pool.timeout = process_ids(pool), timeout
    with pytest.raises(WorkerLost, match=message):
        pool.run_each(job, arguments)
    assert not any(map(is_running, pids))
    with pytest.raises(RacecarError, match="closed"):
        process_ids(pool)


def test_an_idle_worker_that_is_killed_is_noticed_while_another_works():
    with Pool(2) as pool:
        os.kill(process_ids(pool)[1], signal.SIGKILL)
        with pytest.raises(WorkerLost, match="Worker 1 ended with signal 9"):
            pool.run_map(jobs.square_after, [(1, 600)])


@pytest.mark.parametrize("direction", ["job", "reply"])
def test_a_worker_stopped_in_mid_message_holds_the_caller_only_until_the_time_out(direction, monkeypatch):
    """The messages are too big for the socket, so they are written only as they are read."""
    with Pool(2) as pool:
        pids = process_ids(pool)
        with pytest.raises(WorkerLost, match="Worker 1 stopped in the middle of a message"):
            if direction == "job":
                pool.timeout = 0.2
                os.kill(pids[1], signal.SIGSTOP)
                pool.submit(1, jobs.identify, bytes(2**23))
            # The job's time is used up before its reply is read. A second allowance would hang this test.
            pool.timeout = 3600
            pool.submit(1, lambda _: bytes(2**23))
            select.select([pool._transport._children[1].socket], [], [])
            os.kill(pids[1], signal.SIGSTOP)
            late = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
            monkeypatch.setattr("racecar_rl.parallel.processes.time", late)
            pool.next_result()
        pool.timeout = None
        pool.replace(1)
        assert process_ids(pool)[1] != pids[1]


def test_a_late_caller_still_gets_a_large_reply():
    with Pool(2) as pool:
        process_ids(pool)
        pool.timeout = 0.2
        pool.submit(0, lambda _: bytes(2**23))
        time.sleep(0.4)
        assert pool.next_result() == (0, bytes(2**23))


def test_a_job_that_kills_every_worker_uses_up_the_restarts(caplog):
    with pytest.raises(WorkerLost, match="Worker 1"):
        Pool(2, restarts=2).run_each(jobs.die_if, [(False,), (True,)])
    assert caplog.text.count("Worker 1 ended with exit status 7. Restarting it.") == 2


def test_workers_ignore_ctrl_c_and_end_on_close():
    with Pool(2) as pool:
        pids = process_ids(pool)
        os.kill(pids[0], signal.SIGINT)
        assert process_ids(pool) == pids
    pool.close()
    assert not any(map(is_running, pids))


def test_workers_have_one_maths_thread_no_gpu_and_no_heavy_imports():
    with Pool(2) as pool:
        ((threads, gpus, heavy),) = pool.run_map(jobs.surroundings, [()])
    assert threads <= {1}
    assert (gpus, heavy) == ("", set())


UNGUARDED_MAIN = """
import sys
from parallel import pool_jobs as jobs
from racecar_rl.parallel.pool import Pool

pool = Pool(2)
print(*(pid for _, pid, _ in pool.run_each(jobs.identify, [(), ()])), flush=True)
pool.run_map(jobs.hold_the_interpreter, [()])
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(tmp_path, how):
    script = tmp_path / "main.py"
    script.write_text(f"import signal; signal.signal(2, signal.default_int_handler){UNGUARDED_MAIN}")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], env=environment, text=True, **pipes) as parent:
        pids = list(map(int, parent.stdout.readline().split()))
        assert parent.stderr.readline() == "busy\n"
        parent.send_signal(how)
        parent.wait()
    deadline = time.monotonic() + 240
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    survivors = list(filter(is_running, pids))
    for pid in survivors:
        os.kill(pid, signal.SIGKILL)
    assert len(pids) == 2
    assert not survivors


def test_usable_cores_obey_a_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr("racecar_rl.parallel.cores._QUOTA", quota := tmp_path / "cpu.max")
    for text, cores in [("max 100000", 8), ("250000 100000", 3), ("1600000 100000", 8)]:
        quota.write_text(text)
        assert usable_cores() == cores


def test_waiting_for_no_job_is_refused():
    with Pool(1) as pool, pytest.raises(ValueError, match="No job has been submitted"):
        pool.next_result()
