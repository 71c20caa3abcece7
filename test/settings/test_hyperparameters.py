import json

import pytest

from racecar_rl.algorithms.sac.options import SAC_DEFAULTS
from racecar_rl.errors import InputError
from racecar_rl.settings.hyperparameters import hyperparameters_json
from racecar_rl.settings.resolve import resolve_training
from support.data import shared_files


@pytest.fixture
def resolve(write):
    return lambda data, **flags: resolve_training({"hyperparameters": write("h.json", data), **flags})


def test_flags_beat_the_file_which_beats_deepracers_defaults(resolve):
    resolved = resolve({"lr": "0.01", "batch_size": 32}, batch_size=128)
    assert (resolved.settings.batch_size, resolved.settings.lr, resolved.settings.epochs) == (128, 0.01, 10)
    origins = [resolved.origins[name] for name in ("batch_size", "lr", "epochs", "seed")]
    assert origins == ["flag", "h.json: lr", "DeepRacer's default", "default"]


def test_sac_has_defaults_of_its_own(resolve):
    assert SAC_DEFAULTS.items() <= resolve_training({"algorithm": "sac"}).settings.model_dump().items()
    settings = resolve({}, algorithm="sac").settings
    assert (settings.episodes_per_iteration, settings.batch_size) == (1, 64)


@pytest.mark.parametrize(("written", "limit"), [(1000, 1000), (100000, None)])
def test_a_huge_episode_limit_is_no_limit(resolve, written, limit):
    assert resolve({"term_cond_max_episodes": written}).settings.max_episodes == limit


def test_asking_for_cars_lifts_the_files_quota(resolve):
    assert resolve({"num_episodes_between_training": 30}).settings.episodes_per_iteration == 30
    assert resolve({"num_episodes_between_training": 30}, cars=64).settings.episodes_per_iteration is None


def test_idle_unknown_and_slow_values_are_each_named_once(resolve):
    idle, unknown, slow = resolve(
        {"stack_size": 1, "sac_alpha": 0.3, "epsilon_steps": 5, "num_epoch": 3}
    ).notes
    assert idle == "h.json: stack_size, sac_alpha, epsilon_steps have no effect."
    assert unknown.endswith("Did you mean num_epochs?")
    assert "--hyperparameters none" in slow


def test_exploration_follows_the_algorithm(resolve):
    assert resolve({"exploration_type": "E-Greedy", "epsilon_steps": 5}).settings.epsilon_steps == 5
    assert "exploration_type has no effect" in resolve({"exploration_type": "any"}, algorithm="sac").notes[0]
    with pytest.raises(InputError, match=r"h\.json: exploration_type \(additive_noise\) is SAC's"):
        resolve({"exploration_type": "additive_noise"})


def test_another_kind_of_file_is_refused(resolve):
    with pytest.raises(InputError, match="none of the keys"):
        resolve({"action_space": [1]})


@pytest.mark.parametrize("path", shared_files("configs/hyperparameters/*.json"))
def test_real_files_keep_their_values(path):
    is_sac = "sac" in path.stem
    resolved = resolve_training({"hyperparameters": path, "algorithm": "sac" if is_sac else "ppo"})
    written, ours = json.loads(path.read_text()), hyperparameters_json(resolved.settings)
    assert len(ours) == (12 if is_sac else 13)
    assert all(key in resolved.notes[0] for key in written if ours.get(key) != written[key])
    assert not any("unknown" in note for note in resolved.notes)
