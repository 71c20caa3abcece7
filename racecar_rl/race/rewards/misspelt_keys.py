"""Finding where a reward file asks `params` for a key that is nearly right."""

import ast
from collections.abc import Iterator

from racecar_rl.errors import did_you_mean
from racecar_rl.race.rewards.params import KEYS


def misspelt_keys(source: str) -> Iterator[tuple[int, str]]:
    """Each line and key. `params.get` hides such a mistake, and so does a branch that is seldom taken."""
    nodes = list(ast.walk(ast.parse(source)))
    names, known, reads = {"params"}, set(KEYS), []
    for node in nodes:
        match node:
            case ast.FunctionDef("reward_function", ast.arguments(args=[ast.arg(name), *_])):
                names.add(name)
            case ast.Subscript(_, ast.Constant(str() as key), ast.Store()):  # files add keys of their own
                known.add(key)
            case ast.Subscript(ast.Name(name), ast.Constant(str() as key)):
                reads.append((node.lineno, name, key))
            case ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str() as key), *_]):
                reads.append((node.lineno, name, key))
    for line, name, key in sorted(set(reads)):
        if name in names and key not in known and did_you_mean(key, KEYS):
            yield line, key
