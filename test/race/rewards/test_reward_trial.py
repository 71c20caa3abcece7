from pathlib import Path

import pytest

from racecar_rl.errors import InputError
from racecar_rl.race.rewards.choose import builtin_name, make_reward, try_reward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.trial import awaited_step
from racecar_rl.race.rewards.trial_drive import drive_trial
from racecar_rl.race.rules import Rules
from racecar_rl.settings.metadata import DEFAULT_METADATA, DEFAULT_SAC_METADATA
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.training import TrainingSettings
from support.commands import in_process

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))
REWARD_EXAMPLES = [path for path in EXAMPLES if "def reward_function" in path.read_text()]


@pytest.fixture
def trial(save, oval):
    def trial(source, **flags):
        resolved = resolve_training(
            {"reward": str(source if isinstance(source, Path) else save(source)), **flags}
        )
        rules = Rules(objects=resolved.settings, alternate=resolved.settings.alternate, start_advance=0.3)
        return try_reward(resolved.settings, resolved.metadata, [oval], rules)

    return trial


@pytest.mark.parametrize("name", ["centre-line", "Center-Line", "CENTER_LINE", "centerline"])
def test_built_in_names_in_any_spelling(name, oval, drive):
    settings = TrainingSettings(reward=name)
    assert make_reward(settings, [oval], Rules())(drive()).max() == 1.0
    assert try_reward(settings, DEFAULT_METADATA, [oval], Rules()) is None


def test_a_wrong_name_gets_a_close_match(save, oval):
    with pytest.raises(InputError, match="Did you mean progress"):
        builtin_name("progres")
    with pytest.raises(InputError, match=r"Did you mean reward\.py"):
        make_reward(TrainingSettings(reward=str(save("").with_name("rewrd.py"))), [oval], Rules())


def test_the_trial_drives_only_the_models_actions(oval):
    def actions(metadata):
        rows = drive_trial(metadata, [oval], Rules()).rows.ravel()
        return set(zip(rows["steering_deg"].tolist(), rows["speed"].tolist(), strict=True))

    assert actions(DEFAULT_METADATA) == set(DEFAULT_METADATA.actions.choices)
    assert all(abs(angle) <= 30 and 1 <= speed <= 2 for angle, speed in actions(DEFAULT_SAC_METADATA))


@pytest.mark.parametrize("race_type", ["OBJECT_AVOIDANCE", "HEAD_TO_BOT"])
def test_each_situation_is_met_and_reported(trial, race_type):
    source = """
    def reward_function(p):
        return 4 if p["progress"] == 100 else 3 if p["is_crashed"] else 2 * p["is_offtrack"]
    """
    result = trial(source, race_type=race_type)
    means = {name: spread.mean for name, spread in result.situations.items()}
    assert means == {
        "on the track": 0,
        "over a border": 0,
        "off the track": 2,
        "crashed": 3,
        "lap complete": 4,
    }
    assert (result.overall.min, result.overall.max) == (0, 4)
    assert result.microseconds_per_call > 0


def test_a_constant_reward_is_pointed_out(trial):
    assert "constant reward 1 " in trial("def reward_function(params): return 1").notes[0]


@pytest.mark.parametrize("step", [1, 0])
def test_a_file_that_crashes_without_an_earlier_step(trial, step):
    source = f"""
    def reward_function(params):
        global start
        if params["steps"] == {step}:
            start = params["x"]
        return params["x"] - start
    """
    with pytest.raises(RewardError, match=f"(?s)line 5: NameError.*--first-step {step}"):
        trial(source)
    assert not any("--first-step" in note for note in trial(source, first_step=step).notes)


def test_a_file_that_silently_never_sets_up(trial):
    source = """
    def reward_function(params):
        n = params["steps"]
        return 0 if n == 1 else params["speed"]
    """
    note = trial(source).notes[0]
    assert "line 3 waits for step 1" in note
    assert "--first-step 1" in note


@pytest.mark.parametrize(
    ("test", "step"),
    [
        ("steps < 2", 1),
        ("int(p['steps']) <= 1.0", 1),
        ("p.get('steps') == 0", 0),
        ("steps <= 2", None),
        ("steps % 100 == 0", None),
        ("steps > 0", None),
        ("self.bad_steps == 1", None),
    ],
)
def test_which_comparisons_wait_for_an_earlier_step(test, step):
    assert awaited_step(test, first_step=2) == (None if step is None else (1, step))


def test_reading_objects_in_a_time_trial_is_explained(trial):
    source = "def reward_function(p): return p['objects_location'][p['closest_objects'][1]][0]"
    with pytest.raises(RewardError, match=r"(?s)IndexError.*empty in a time trial.*OBJECT_AVOIDANCE"):
        trial(source)
    assert trial(source, race_type="OBJECT_AVOIDANCE")


@pytest.mark.parametrize("race_type", ["TIME_TRIAL", "OBJECT_AVOIDANCE"])
@pytest.mark.parametrize("example", REWARD_EXAMPLES, ids=lambda path: path.stem)
def test_examples_prefer_the_road(trial, example, race_type):
    situations = trial(example, race_type=race_type, alternate=True).situations
    assert situations["on the track"].mean > 0.3 > situations["off the track"].max


def notes_of(reward, *arguments):
    return " ".join(in_process("check", "--reward", reward, "--no-compile-reward", *arguments)["notes"])


@pytest.mark.parametrize(
    ("value", "is_noticed"),
    [
        ("1e-3 if params['all_wheels_on_track'] else 1.0", True),
        ("params['distance_from_center']", True),
        ("5.0 if params['is_offtrack'] else 1.0", True),
        ("params['speed']", False),
        ("params['progress'] / params['steps']", False),
    ],
)
def test_a_reward_that_pays_more_off_the_track_is_noticed(save, value, is_noticed):
    assert ("pays more" in notes_of(save(f"def reward_function(params):\n    return {value}"))) == is_noticed


def test_a_racing_line_of_another_track_is_noticed():
    (reward,) = (path for path in EXAMPLES if path.stem == "racing_line")
    assert "racing_line.py, line 11" in notes_of(reward, "--track", "harbour")
    assert not notes_of(reward, "--track", "oval")
