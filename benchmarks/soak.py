"""Trains with two workers into S3 while a studio is in use, and kills one of them every few minutes.

    python benchmarks/soak.py --minutes 60

It needs the test tools, Chromium, and SeaweedFS' `weed` on PATH. After each kill, it checks that all that was
stored is still there. Before each, it prints the memory, open files and disk use.
"""

import argparse
import contextlib
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support import s3
from support.commands import RACECAR, environment, started, wait_until
from support.studio import DRAFT, Client, classroom

REWARD = """
from select import select

def reward_function(params):
    select([], [], [], {pause})
    return 1 - params["distance_from_center"] / params["track_width"]
"""
VICTIMS = "a worker", "the trainer", "the studio", "a worker of the studio"


def family(process: subprocess.Popen) -> list[psutil.Process]:
    return [own := psutil.Process(process.pid), *own.children(recursive=True)]


def usage(process: subprocess.Popen) -> str:
    memory = files = 0
    for each in family(process):
        with contextlib.suppress(psutil.Error):
            memory, files = memory + each.memory_info().rss, files + each.num_fds()
    return f"{memory / 2**20:5.0f} MB, {files:3} files"


def megabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20


def kill_a_worker(process: subprocess.Popen) -> None:
    [each for each in family(process)[0].children() if "parallel.serve" in " ".join(each.cmdline())][
        -1
    ].kill()


def stored_steps(server: s3.S3Server, run: str) -> tuple[int, float]:
    """Those of the newest checkpoint, and the megabytes of the run."""
    files = server.files(run)
    newest = files.get("model/.coach_checkpoint", b"").decode()
    if ranking := files.get("model/deepracer_checkpoints.json"):
        assert f"model/{json.loads(ranking)['best_checkpoint']['name']}" in files, "The best model is lost."
    return int(newest.rpartition("-")[2].removesuffix(".ckpt") or 0), sum(map(len, files.values())) / 2**20


def soak(folder: Path, server: s3.S3Server, minutes: float, period: float, pause: float) -> None:
    (reward := folder / "reward.py").write_text(REWARD.format(pause=pause))
    (scratch := folder / "tmp").mkdir()
    run, (port,) = f"s3://{server.new_bucket()}/run", s3.free_ports(1)
    variables = environment(AWS_ACCESS_KEY_ID=s3.KEY, AWS_SECRET_ACCESS_KEY=s3.SECRET, TMPDIR=str(scratch))
    command = [
        *RACECAR,
        "train",
        "--out",
        run,
        "--s3-endpoint-url",
        server.url,
        "--resume",
        "--reward",
        reward,
    ]
    command += ["--workers", 2, "--steps", 10**8, "--worker-restarts", 100]
    with contextlib.ExitStack() as stack, (folder / "log").open("w") as log:

        def start_trainer() -> subprocess.Popen:
            return stack.enter_context(started(command, variables, stderr=log))

        trainer, studio = (
            start_trainer(),
            stack.enter_context(classroom(folder / "class", port=port, env=variables)),
        )
        student = Client(studio.url, studio.join("Ada").key)
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium")
        )
        (page := browser.new_page()).goto(f"{studio.url}#key={student.key}")
        began, steps, models = time.monotonic(), 0, []
        for victim in itertools.islice(itertools.cycle(VICTIMS), round(60 * minutes / period)):
            page.wait_for_timeout(1000 * (period - (time.monotonic() - began) % period))
            assert trainer.poll() is None, (folder / "log").read_text()[-2000:]
            before, (steps, size) = steps, stored_steps(server, run)
            assert steps >= before, "A checkpoint is lost."
            print(
                f"{(time.monotonic() - began) / 60:3.0f} min {steps:10,} steps | trainer {usage(trainer)}, "
                f"{size:5.1f} MB in S3 | studio {usage(studio.process)}, "
                f"{megabytes_in(studio.folder):5.1f} MB "
                f"for {len(models)} models | {megabytes_in(scratch):.1f} MB temporary | killing {victim}",
                flush=True,
            )
            job = student("POST", "models", DRAFT)
            wait_until(lambda job=job: student("GET", f"jobs/{job['id']}")["state"] != "waiting")
            if victim == "the trainer":
                trainer.kill()
                trainer.wait()
                trainer = start_trainer()
            elif victim == "the studio":
                studio.process.kill()
                studio.process.wait()
                studio = stack.enter_context(classroom(studio.folder, port=port, env=variables))
            else:
                kill_a_worker(trainer if victim == "a worker" else studio.process)
            models.insert(0, student.finished(job))
            assert models[0]["state"] == "done" and student("GET", "desk")["models"] == models, (
                "A model is lost."
            )
        page.get_by_role("button", name=f"model-{len(models)}", exact=True).wait_for()
        print(f"Nothing was lost in {len(models)} kills, and the open page shows the last model.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--period", type=float, default=180, help="Seconds between kills.")
    parser.add_argument(
        "--pause", type=float, default=0.0, help="Seconds that the reward sleeps, to spare the CPU."
    )
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (store := Path(folder, "s3")).mkdir()
        (server := s3.S3Server(store)).start()
        try:
            soak(Path(folder), server, asked.minutes, asked.period, asked.pause)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
