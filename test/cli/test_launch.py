import pytest

from racecar_rl.errors import InputError
from support.commands import in_process


def leading_node(*words):
    (node,) = (node for node in in_process("launch", *words, "--plan")["nodes"] if node["leads"])
    return node["parameters"]


@pytest.mark.parametrize(
    ("file", "first", "second"),
    [
        ("training.launch.py", "seed:=1", "seed:=2"),
        ("training.launch.py", "reward:=centre-line", "reward:=lap-time"),
        ("evaluation.launch.py", "trials:=2", "trials:="),
        ("simulator.launch.py", "track:=oval", "track:=harbour"),
    ],
)
def test_a_repeated_single_argument_is_refused(file, first, second):
    with pytest.raises(InputError, match=f"{first.partition(':=')[0]} is given more than once"):
        leading_node(file, first, second)


def test_a_repeated_list_keeps_every_item():
    words = "race_type:=OBJECT_AVOIDANCE obstacle_positions:=0.2,1 obstacle_positions:=0.6,-1"
    assert leading_node("evaluation.launch.py", *words.split())["obstacle_positions"] == "0.2,1;0.6,-1"
    words = "models:=pretrained models:=pretrained"
    assert leading_node("evaluation.launch.py", *words.split())["models"] == "pretrained,pretrained"
