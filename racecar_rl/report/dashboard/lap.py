"""One lap by a run's newest checkpoint, as the page replays it: a plan, poses on it, and camera frames."""

import base64
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from racecar_rl.errors import InputError
from racecar_rl.evaluation.results import LapResult
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.sim.appearance import BOT_COLOUR, BOX_RGB, BOX_SIZES, CAR_RGB
from racecar_rl.sim.car import LENGTH, WIDTH
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Shape, Simulator
from racecar_rl.store.run import Run
from racecar_rl.track.track import Track
from racecar_rl.training.job import TrainingJob
from racecar_rl.video.lens import Lens
from racecar_rl.video.track_picture import plan_of

MAX_SECONDS = 90
PLAN_WIDTH, PLAN_HEIGHTS = 960, (480, 720)


def drive_lap(run: Run, simulator: Simulator) -> dict[str, Any]:
    """From the start line of its first track, by training's rules. The run's own reward is never loaded."""
    name, checkpoint = run.load_chosen("last")
    if checkpoint.model.manifest.checkpoint == 0 and name != run.choose("last"):
        raise InputError("Every checkpoint that was trained is damaged, so there is no policy to drive.")
    job, manifest = TrainingJob.stored_in(run), checkpoint.model.manifest
    policy, tracks = checked_policy(checkpoint.model, run.store.where(f"model/{name}")), job.tracks[:1]
    rules = replace(job.rules, start_offset=0.0, max_steps=MAX_SECONDS * STEP_HZ, transfer=False)
    env = RaceEnv(simulator, "lap", tracks, rules, 1, [CarSpec(manifest.metadata.car, policy.sensors)])
    (trial,) = play(env, [policy], BuiltinReward("progress", tracks), 1, filmed=True)

    plan, lens = _plan(tracks[0].reversed() if rules.reverse else tracks[0])
    rows = trial.rows[:, 0]
    result = LapResult.of(Lap(rows), 1)
    return {
        "checkpoint": manifest.checkpoint,
        "steps": manifest.steps,
        "status": result.status,
        "complete": result.complete,
        "seconds": result.seconds,
        "hz": STEP_HZ,
        "plan": _address("jpeg", cv2.imencode(".jpg", plan[..., ::-1])[1].tobytes()),
        "car": _body(rows, (LENGTH, WIDTH), CAR_RGB["Red"], lens),
        "objects": [
            _body(poses, (LENGTH, WIDTH), CAR_RGB[BOT_COLOUR], lens)
            if shape == Shape.CAR
            else _body(poses, BOX_SIZES[shape][:2], BOX_RGB, lens)
            for poses, shape in zip(trial.objects.T, rules.shapes, strict=True)
        ],
        "speed": rows["measured_speed"].round(2).tolist(),
        "steering": np.degrees(rows["measured_steering"]).round().tolist(),
        "progress": rows["progress"].round().tolist(),
        "camera": [_address("png", png) for (png,) in trial.views if png],
    }


def _plan(track: Track) -> tuple[np.ndarray, Lens]:
    width, height = np.ptp(np.reshape(track.field, (2, 2)), axis=0)
    return plan_of(track, (PLAN_WIDTH, int(np.clip(PLAN_WIDTH * height / width, *PLAN_HEIGHTS))))


def _body(poses: np.ndarray, size: tuple[float, ...], rgb: tuple[int, ...], lens: Lens) -> dict[str, Any]:
    """In the plan's pixels, whose rows run downwards."""
    places = lens.pixels(np.column_stack([poses["x"], poses["y"]]))
    return {
        "poses": np.column_stack([places, -np.unwrap(poses["yaw"])]).round(2).tolist(),
        "size": [metres * lens.scale for metres in size],
        "colour": f"rgb{rgb}",
    }


def _address(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
