"""A reward function becomes a file that computes the same."""

import math
import runpy
from statistics import fmean as mean

import numpy as np
import pytest

from racecar_rl.errors import InputError
from racecar_rl.settings.keywords import flags_of

LINE = np.array([[0.5, 1.5]])
WEIGHTS = {"speed": np.float64(2.0).item()}
HANDLE = object()


def distance(x, scale=WEIGHTS):
    return math.hypot(*(LINE[0] - x)) * scale["speed"] if x < 5 else distance(x - 1)


def in_a_module(params):
    return mean([distance(params["x"]), 1.0])


def with_a_closure(bonus):
    def inner(params):
        return sum(bonus * k for k in range(3)) + params["x"]

    return inner


@pytest.mark.parametrize(
    "function",
    [
        in_a_module,
        with_a_closure(np.float32(1.5)),
        lambda params: np.sin(params["x"]),
    ],
)
def test_the_file_gives_the_functions_values(function):
    written = runpy.run_path(str(flags_of({"reward": function})["reward"]))["reward_function"]
    assert [written({"x": x}) for x in (1, 7)] == [function({"x": x}) for x in (1, 7)]


def test_what_cannot_be_written_out_is_named():
    with pytest.raises(InputError, match="uses HANDLE"):
        flags_of({"reward": lambda params: id(HANDLE)})
