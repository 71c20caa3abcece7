"""What `racecar tune` varies: the actions, the hyperparameters, and the constants marked in a reward file."""

import ast
import io
import re
import tokenize
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from racecar_rl.errors import InputError
from racecar_rl.settings.actions import ActionSpace, ContinuousActions, DiscreteActions

HYPERPARAMETERS: dict[str, BaseDistribution] = {
    "lr": FloatDistribution(5e-4, 4e-3, log=True),
    "discount_factor": FloatDistribution(0.94, 0.99),
    "entropy": FloatDistribution(0.005, 0.08, log=True),
    "gae_lambda": FloatDistribution(0.7, 0.95),
}
RANGES: dict[str, BaseDistribution] = {
    "lowest_speed": FloatDistribution(1.0, 2.2, step=0.1),
    "highest_speed": FloatDistribution(2.4, 4.0, step=0.1),
    "most_steering": IntDistribution(18, 30, step=3),
}
CHOICES: dict[str, BaseDistribution] = {
    "angles": IntDistribution(3, 7, step=2),
    "speeds": IntDistribution(2, 4),
    "slow_in_bends": CategoricalDistribution([False, True]),
}
FIRST_ACTIONS = {"lowest_speed": 1.4, "highest_speed": 3.6, "most_steering": 30}
FIRST_ACTIONS |= {"angles": 5, "speeds": 3, "slow_in_bends": True}

_MARK = re.compile(r"#\s*tune\b:?(.*)", re.IGNORECASE)
_RANGE = re.compile(r"\s*(\S+)\s+to\s+([^\s,]+)[\s,]*(log)?\s*", re.IGNORECASE)


class Constant(NamedTuple):
    """A number in a reward file, on a line such as `WEIGHT = 1.5  # tune: 0.5 to 3`."""

    value: float
    distribution: FloatDistribution | IntDistribution
    node: ast.expr


def actions_of(values: Mapping[str, Any], discrete: bool) -> ActionSpace:
    steering, speeds = (
        float(values["most_steering"]),
        (round(values["lowest_speed"], 1), round(values["highest_speed"], 1)),
    )
    if not discrete:
        return ContinuousActions((-steering, speeds[0]), (steering, speeds[1]))
    choices = [
        (round(steering * turn, 1), round(speeds[0] + (speeds[1] - speeds[0]) * pace, 2))
        for turn in np.linspace(-1, 1, values["angles"]).tolist()
        for pace in np.linspace(0, 1, values["speeds"]).tolist()
        if not values["slow_in_bends"] or abs(turn) + pace <= 1.5
    ]
    return DiscreteActions(tuple(choices))


def marked_constants(source: str, path: str) -> dict[str, Constant]:
    assignments = {
        node.end_lineno: (
            ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target),
            node.value,
        )
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
    }
    constants: dict[str, Constant] = {}
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type != tokenize.COMMENT or not (mark := _MARK.match(token.string)):
            continue
        line, between = token.start[0], _RANGE.fullmatch(mark[1])
        if not between and ":" not in mark[0][:8] and not re.match(r"\s*[-.\d]", mark[1]):
            continue  # a remark such as "tune this later"
        try:
            assert between
            name, node = assignments[line]
            value, low, high = (ast.literal_eval(x) for x in (node, between[1], between[2]))
            is_whole = all(isinstance(x, int) for x in (value, low, high))
            kind = IntDistribution if is_whole else FloatDistribution
            constant = Constant(min(max(value, low), high), kind(low, high, log=bool(between[3])), node)
        except (AssertionError, KeyError, SyntaxError, TypeError, ValueError):
            raise InputError(
                f"{path}, line {line}: a mark follows one number, and gives a rising range, as in "
                "`WEIGHT = 1.5  # tune: 0.5 to 3`. A positive range may end in `log`."
            ) from None
        constants[f"{name} (line {line})"] = constant
    return constants


def with_values(source: str, constants: Mapping[str, Constant], values: Mapping[str, Any]) -> str:
    lines = [line.encode() for line in source.split("\n")]  # a node's columns count bytes
    for name, (*_, node) in constants.items():
        line, value = lines[node.lineno - 1], values[name]
        text = repr(value if isinstance(value, int) else float(f"{value:.4g}")).encode()
        lines[node.lineno - 1] = line[: node.col_offset] + text + line[node.end_col_offset :]
    return b"\n".join(lines).decode()
