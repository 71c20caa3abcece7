"""Empties a run for --overwrite. Only the names that training and racing write are deleted."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from racecar_rl.errors import InputError
from racecar_rl.settings.record import REWARD, SETTINGS, Record, is_record, parse_record
from racecar_rl.settings.storage import S3
from racecar_rl.store.code import is_own_reward_copy
from racecar_rl.store.evaluation_log import RESULTS
from racecar_rl.store.run import Run

_TRACE = r"\d+-iteration\.csv"
_VIDEO = r"mp4/camera-(pip|45degree|topview)/\d+-video\.mp4"
_WRITTEN = re.compile(
    "|".join(
        (
            r"training_params\.yaml|ip/hyperparameters\.json|reward_output\.log|reward_failure\.json",
            r"model/(\d+_Step-\d+\.ckpt|inference\.ckpt|set-aside/\d+/[^/]+)",
            r"model/(\.ready|\.finished|\.coach_checkpoint|deepracer_checkpoints\.json|model_metadata\.json)",
            r"metrics/(TrainingMetrics(_\d+)?\.json|progress\.csv|learning_curve\.csv|best_model\.json)",
            r"metrics/(data|model|policy)_\d+/(progress\.csv|log\.txt)",
            r"tensorboard/events\.out\.tfevents\.racecar_rl",
            r"profile/\w+_\d+\.prof|profile/training_worker\.prof",
            r"replay/\d+-\d+\.npz",
            r"rollouts/(training|evaluation)/\d+_Steps-\d+_[0-9a-f]+\.npz",
            rf"(\d+/)?training-simtrace/{_TRACE}",
            _VIDEO,
            rf"metrics/evaluation/evaluation-\d{{14}}\.json|{RESULTS}/\d{{14}}\.json",
            rf"evaluation-\d{{14}}/(evaluation-simtrace/{_TRACE}|evaluation_params\.yaml|{_VIDEO})",
        )
    )
)


def clear_run(run: Run) -> None:
    """The settings stay until new ones replace them, since they mark the folder as a run."""
    if not (run.checkpoints() or _has_our_settings(run)):
        raise InputError(f"{run.store.location} is not empty, and is not a run. Choose another --out.")
    record, copies = readable_record(run), set[str]()
    if record:
        copies.update(record.track_keys(), record.opponent_keys().values())
        copies.update(key for code in record.code.values() for each in code.versions for key in each.files())
    if is_own_reward_copy(run, record):
        copies.add(REWARD)
    ours = [key for key in run.store.list() if key in copies or _WRITTEN.fullmatch(key)]
    for key in ours:
        run.store.delete(key)
    if not run.store.location.startswith(S3):
        for folder in sorted(
            {folder for key in ours for folder in PurePosixPath(key).parents[:-1]}, reverse=True
        ):
            with suppress(OSError):  # it still holds a file of the user's
                Path(run.store.location, folder).rmdir()


def readable_record(run: Run) -> Record | None:
    """Without one, nothing shows which tracks and code are the run's own copies."""
    with suppress(InputError):
        return parse_record(run.get_json(SETTINGS), run.store.location)
    return None


def _has_our_settings(run: Run) -> bool:
    with suppress(InputError):
        return is_record(run.get_json(SETTINGS))
    return False
