import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.resolve import resolve_evaluation, resolve_simulation, resolve_training
from racecar_rl.settings.training import TrainingSettings


def test_training_gets_one_name_for_each_track():
    settings = resolve_training({"track": "random:2-4,oval,random", "seed": 9}).settings
    assert settings.track == ("random:2", "random:3", "random:4", "oval", "random:9")
    assert TrainingSettings.model_validate(settings.model_dump(mode="json")) == settings


def test_painted_tracks_are_named_like_random_ones():
    settings = resolve_training({"track": "painted:2-3,painted", "seed": 9}).settings
    assert settings.track == ("painted:2", "painted:3", "painted:9")


def test_a_params_file_may_name_a_range(tmp_path):
    (path := tmp_path / "run.env").write_text("DR_WORLD_NAME=random:0-255")
    assert len(resolve_training({"params": path}).settings.track) == 256


@pytest.mark.parametrize("tracks", ["random:0-256", "random:0-255,oval", "random:0-4294967295"])
def test_too_many_tracks_are_refused_at_once(tracks):
    with pytest.raises(InputError, match="at most 256"):
        resolve_training({"track": tracks})


@pytest.mark.parametrize("resolve", [lambda flags: resolve_evaluation(flags).settings, resolve_simulation])
def test_other_jobs_take_one_track(resolve):
    assert resolve({"track": "random"}).track == "random:0"
    assert resolve({"track": "random", "seed": 5}).track == "random:5"
    assert resolve({"track": "random:7", "seed": 5}).track == "random:7"
    with pytest.raises(InputError, match="only training takes several"):
        resolve({"track": "random:0-1"})
