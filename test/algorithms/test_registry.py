import json

import pytest

from racecar_rl.algorithms.model_based.options import MODEL_BASED
from racecar_rl.algorithms.registry import ALGORITHMS, OPTIONAL
from racecar_rl.errors import InputError
from racecar_rl.settings.metadata import DEFAULT_METADATA
from racecar_rl.settings.option import options_of
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.training import TrainingSettings


def test_each_algorithm_is_declared_and_its_defaults_need_no_note():
    assert options_of(TrainingSettings)["algorithm"].choices == tuple(ALGORITHMS)
    assert OPTIONAL.issubset(TrainingSettings.model_fields)
    assert not any(resolve_training({"algorithm": name}).notes for name in ALGORITHMS)


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ({"algorithm": "ppo", "horizon": 5, "distill": True, "lr": 0.1}, "--distill, --horizon have"),
        ({"algorithm": "sac", "clip_range": 0.1, "sac_alpha": 0.1}, "--clip-range has"),
        ({"algorithm": "mpc", "cars": 4, "max_kl": 0.1, "horizon": 5}, "--cars, --max-kl have"),
        ({"algorithm": "me-trpo", "hyperparameters": "unread.json"}, "--hyperparameters has"),
        ({"algorithm": "mb-mpo", "sync": "async", "updates": "3", "push": "on-request"}, "--updates has"),
    ],
)
def test_options_that_mean_nothing_to_the_algorithm_are_named_once(flags, idle):
    (note,) = resolve_training(flags).notes
    assert note.startswith(f"{idle} no effect")


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"reward": "reward.py"}, "built-in reward"),
        ({"race_type": "OBJECT_AVOIDANCE"}, "empty road"),
        ({"bots": 2}, "empty road"),
        ({"steps": 5}, "20 at least"),
        ({"model_workers": 2, "sync": "sync"}, "take turns"),
        ({"device": "cuda"}, "only PPO"),
        ({"warm_up": "policy"}, "no model to plan in"),
    ],
)
def test_what_a_model_based_learner_cannot_honour_is_refused_with_the_reason(flags, reason):
    with pytest.raises(InputError, match=reason):
        resolve_training({"algorithm": "mpc"} | flags)


def test_a_state_learner_needs_continuous_actions_and_a_student_for_further_sensors(tmp_path):
    def resolve(metadata, **flags):
        (tmp_path / "m.json").write_text(json.dumps(metadata))
        return resolve_training({"algorithm": "me-trpo", "model_metadata": tmp_path / "m.json"} | flags)

    with pytest.raises(InputError, match="me-trpo needs a continuous action_space"):
        resolve(DEFAULT_METADATA.to_json())
    for sensors in (["STEREO_CAMERAS"], ["FRONT_FACING_CAMERA", "LIDAR"]):
        metadata = MODEL_BASED.metadata.to_json() | {"sensor": sensors}
        with pytest.raises(InputError, match=r"would ignore .* --distill"):
            resolve(metadata)
        assert list(resolve(metadata, distill=True).metadata.sensors) == sensors


@pytest.mark.parametrize("flags", [{"workers": 2}, {"policy_workers": 2}, {"ray": "local"}])
def test_several_workers_run_at_once_by_default(flags):
    assert resolve_training({"algorithm": "me-trpo"} | flags).settings.sync == "async"
