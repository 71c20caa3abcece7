import pandas as pd
import pytest

from racecar_rl.errors import InputError
from racecar_rl.experiments.search_space import marked_constants, with_values
from racecar_rl.store.lookup import find_model
from support.commands import in_process, train

SOURCE = """\
from helper import pace
é, NOTE = 1, "# tune: 1 to 2"
WEIGHT = -1.5  # tune: -2 to 3
def reward_function(params):
    power: int = 2  # Tune: 1 to 4, log
    return 10 + WEIGHT * pace(params) ** power  # tune this later
"""


def test_marked_constants_are_found_and_replaced():
    constants = marked_constants(SOURCE, "reward.py")
    ranges = {
        name: (each.distribution.low, each.distribution.high, each.distribution.log)
        for name, each in constants.items()
    }
    assert ranges == {"WEIGHT (line 3)": (-2, 3, False), "power (line 5)": (1, 4, True)}
    changed = with_values(SOURCE, constants, dict(zip(constants, (0.123456, 3), strict=True)))
    assert changed == SOURCE.replace("-1.5", "0.1235").replace("int = 2", "int = 3")


@pytest.mark.parametrize(
    "line", ["A = 1  # tune: 3 to 1", "A = b  # tune: 1 to 2", "# tune: 1 to 2", "A = 1  # tune: 1-2"]
)
def test_a_wrong_mark_is_refused(line):
    with pytest.raises(InputError, match=r"reward\.py, line 2"):
        marked_constants(f"b = 0\n{line}\n", "reward.py")


def test_the_winners_own_files_make_it_again(tmp_path):
    (tmp_path / "reward.py").write_text(SOURCE, "utf-8")
    (tmp_path / "helper.py").write_text("def pace(params):\n    return params['speed']")
    given = (
        "--reward",
        tmp_path / "reward.py",
        "--lr",
        0.002,
        "--track",
        "oval",
        "--cars",
        16,
        "--no-compile-reward",
    )
    result = in_process("tune", *given, "--seconds", 2, "--jobs", 2, "--out", tmp_path / "out")
    trials = pd.read_csv(tmp_path / "out/trials.csv")
    assert (
        len(trials) == result["trials"] >= 2
        and trials["WEIGHT (line 3)"].nunique() > 1
        and "lr" not in trials
    )
    assert f"WEIGHT = {result['values']['WEIGHT (line 3)']}  #" in (
        tmp_path / "out/best/reward_function.py"
    ).read_text("utf-8")
    train(tmp_path / "again", "--params", tmp_path / "out/best/training_params.yaml")
    winner, again = (
        find_model(str(tmp_path / run), "last").checkpoint.model for run in ("out/best", "again")
    )
    assert winner == again
