"""Finding where a reward file waits for a step that never comes."""

import ast
import operator
import re
from collections.abc import Callable

_READS_STEPS = re.compile(r"((int|float)\()?[\w.]+(\['steps'\]|\.get\('steps'(, \w+)?\))\)?")
_COMPARISONS: dict[type, Callable[[float, float], bool]] = {
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
}


def awaited_step(source: str, first_step: int) -> tuple[int, int] | None:
    """The line of a test such as `steps == 1` that only a step before `first_step` passes, and that step."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {"steps"} | {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and _READS_STEPS.fullmatch(ast.unparse(node.value))
    }
    for node in nodes:
        match node:
            case ast.Compare(left, [sign], [ast.Constant(int() | float() as limit)]):
                passes, subject = _COMPARISONS.get(type(sign)), ast.unparse(left)
                if passes and (subject in names or _READS_STEPS.fullmatch(subject)):
                    passing = [step for step in range(first_step + 1) if passes(step, limit)]
                    if passing and first_step not in passing:
                        return node.lineno, passing[-1]
    return None
