import runpy
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.errors import InputError
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.option import describe
from racecar_rl.settings.resolve import resolve_evaluation, resolve_training
from racecar_rl.settings.training import TrainingSettings

ROOT = Path(__file__).parents[2]
JOBS = [(TrainingSettings, resolve_training), (EvaluationSettings, resolve_evaluation)]


@pytest.mark.parametrize(("job", "resolve"), JOBS)
def test_described_defaults_parse_back_to_the_defaults(job, resolve):
    """Training's car follows from the metadata, and its metric from the reward."""
    car = {"car": "deepracer"} if job is TrainingSettings else {}
    metric = {"best_model_metric": "racetime"} if job is TrainingSettings else {}
    assert resolve({}).settings == job(**car, **metric)
    assert resolve({option.name: option.default for option in describe(job)}).settings == job(**car)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("race_type", "head-to bot", "HEAD_TO_BOT"),
        ("loss_type", "Mean_Squared_Error", "mean squared error"),
        ("track", "oval, harbour", ("oval", "harbour")),
        ("track", ["a,b"], ("a,b",)),
        ("obstacle_positions", "0.2,-1; 0.5, +1", ((0.2, -1), (0.5, 1))),
        ("video", "TRUE", True),
        ("steps", "1e6", 1_000_000),
        ("seconds", "none", None),
        ("parent_checkpoint", 12, "12"),
        ("parent_checkpoint", "Best", "best"),
    ],
)
def test_values_are_read_as_people_type_them(name, text, value):
    resolved = resolve_training({name: text})
    assert getattr(resolved.settings, name) == value
    assert resolved.origins[name] == "flag"


@pytest.mark.parametrize(
    ("resolve", "flags", "message"),
    [
        (resolve_training, {"race_type": "time trail"}, "--race-type .*'time trail'.*mean TIME_TRIAL"),
        (resolve_training, {"secnds": 3}, "secnds. Did you mean seconds"),
        (resolve_training, {"seconds": "nan"}, "--seconds .*finite"),
        (resolve_training, {"cars": "0"}, "--cars .*greater than or equal to 1"),
        (resolve_training, {"cars": True}, "--cars .*number"),
        (resolve_training, {"cars": "2.5"}, "--cars .*integer"),
        (resolve_training, {"video": "ture"}, "--video .*true or false"),
        (resolve_training, {"obstacle_positions": "23,1"}, "less than or equal to 1"),
        (resolve_training, {"obstacle_positions": "0.2"}, "two numbers"),
        (resolve_training, {"race_type": "F1", "algorithm": "mpc"}, "it drives alone"),
        (resolve_training, {"race_type": "TIME_TRIAL", "opponent": "self"}, "needs --race-type"),
        (resolve_training, {"cars": 4096, "segment_steps": 4096}, r"--cars \(4096\) times"),
        (resolve_training, {"lane_time_min": 9}, "must not be above --lane-time-max"),
        (resolve_training, {"params": "nowhere.env"}, "nowhere.env does not exist"),
        (resolve_evaluation, {"checkpoint": "latest"}, "best, last or a number"),
        (resolve_evaluation, {"colours": "red,bleu"}, "Did you mean Blue"),
        (resolve_evaluation, {"models": ["a"] * 11}, "At most 10"),
        (resolve_evaluation, {"models": "a", "names": "x,y"}, "--names has 2"),
        (resolve_evaluation, {"continuous": True, "spread_starts": True}, "only one start"),
    ],
)
def test_a_bad_flag_is_named_with_its_cause(resolve, flags, message):
    with pytest.raises(InputError, match=message):
        resolve(flags)


def test_a_race_type_brings_objects_unless_they_are_counted():
    assert resolve_training({"race_type": "OBJECT_AVOIDANCE"}).settings.obstacles == 3
    assert resolve_evaluation({"race_type": "HEAD_TO_BOT"}).settings.bots == 3
    assert resolve_evaluation({"race_type": "HEAD_TO_BOT", "bots": 0}).settings.bots == 0


def test_paths_become_absolute_and_names_stay(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    track, reward = write("mine.csv", ""), write("reward.py", "")
    parent = write("old/model/1_Step-9.ckpt", "").parents[1]
    flags = {"track": "mine.csv,oval", "reward": "reward.py", "from": "old", "out": "new"}
    settings = resolve_training(flags).settings
    assert settings.track == (str(track), "oval")
    assert (settings.reward, settings.parent, settings.out) == (
        str(reward),
        str(parent),
        str(tmp_path / "new"),
    )
    monkeypatch.chdir(ROOT)
    assert resolve_training(settings.model_dump(mode="json", by_alias=True)).settings == settings


def test_a_command_gets_only_the_flags_that_were_given():
    received = []

    @click.command(cls=GroupedCommand)
    @with_options(TrainingSettings, skip=["seed"])
    @click.option("--json", is_flag=True)
    def train(flags, json):
        received.append((flags, json))

    CliRunner().invoke(train, "--track a --track b --no-video --from old --cars 8 --json")
    assert received == [({"track": ("a", "b"), "video": False, "from": "old", "cars": "8"}, True)]
    text = CliRunner().invoke(train, "--help").output
    assert "Obstacles and bots:" in text
    assert "--seed" not in text


def test_the_reference_page_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "document_options.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "Run python -m tools.document_options"


def test_resolving_flags_imports_no_file_parser():
    code = "import sys, racecar_rl.settings.resolve as r; r.resolve_training({}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"yaml", "dotenv", "torch", "numba"} & set(modules)
