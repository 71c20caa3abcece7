"""Rewrites a loaded reward function, and all that it calls, as Python that numba can compile.

Nested functions and methods become plain functions. `params` becomes a named tuple. What the file keeps
between calls becomes the fields of a record, one for each car. Its lists of numbers become tables that are
passed in, and its other values become constants. Anything else raises Untranslatable.
"""

import ast
import builtins
import copy
import inspect
import linecache
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.race.rewards.params import KEYS

_LIBRARIES = {"math.": math, "np.": np, "np.linalg.": np.linalg, "": builtins}
_MAY_HAVE_NO_VALUE = ("math.sqrt", "math.acos", "math.asin", "math.log")
"""Python raises an error where numba would give NaN."""
_CHANGING = {"append", "extend", "insert", "pop", "remove", "reverse", "sort", "clear", "setdefault"}
_OWN_FORMS = {"math.dist": "_distance", "math.hypot": "_hypot"}
"""numba lacks the first, and its second is ten times slower than a square root."""
_LONG_LITERAL = 12
_MISSING = object()


class Untranslatable(Exception):
    """Holds the place, as a file and a line, and the cause."""


class Variable(NamedTuple):
    """A global, or an attribute or item of an object that the file made as it was imported."""

    owner: Any
    path: tuple[Any, ...]
    """The module's name, and each step from there. The last is the variable's own name or key."""

    @property
    def value(self) -> Any:
        if isinstance(self.owner, dict):
            return self.owner.get(self.path[-1], _MISSING)
        return getattr(self.owner, self.path[-1], _MISSING)

    @property
    def identity(self) -> tuple[int, Any]:
        return id(vars(self.owner) if isinstance(self.owner, ModuleType) else self.owner), self.path[-1]


@dataclass(eq=False)
class _Scope:
    """One function. Each of its local names gets its number, so that none can hide another function's."""

    node: ast.FunctionDef
    function: FunctionType
    number: int
    outer: "_Scope | None" = None
    known: dict[str, "Variable | _Scope"] = field(default_factory=dict)
    """The local names whose values are fixed: self, imports and nested functions."""
    names: set[str] = field(default_factory=set)

    def owner_of(self, name: str) -> "_Scope | None":
        return self if name in self.names or name in self.known else self.outer and self.outer.owner_of(name)

    def captured(self) -> list[str]:
        """The variables of enclosing functions that it, or a nested function that it calls, reads."""
        found, waiting, seen = set[str](), [self], {self}
        while waiting:
            scope = waiting.pop()
            for name in {node.id for node in ast.walk(scope.node) if isinstance(node, ast.Name)}:
                if not (owner := scope.owner_of(name)):
                    continue
                if isinstance(called := owner.known.get(name), _Scope) and called not in seen:
                    seen.add(called)
                    waiting.append(called)
                elif called is None and self.outer and self.outer.owner_of(name) is owner:
                    found.add(f"{name}_{owner.number}")
        return sorted(found)


class Translation(ast.NodeTransformer):
    def __init__(self, function: FunctionType, files: set[str]) -> None:
        """`files` are the user's. The first of `functions` takes the state, the tables and `params`."""
        self._files = files
        self.state: dict[tuple[int, Any], Variable] = {}
        self.optional: set[tuple[int, Any]] = set()
        for _ in range(2):  # the first pass finds which variables are ever assigned
            self.functions: list[tuple[str, ast.FunctionDef]] = []
            self.tables: list[Any] = []
            self.keys: set[str] = set()
            self.constants: dict[tuple[int, Any], tuple[Variable, Any]] = {}
            self._scopes: list[_Scope] = []
            self._lifted: dict[tuple[int, int], _Scope] = {}
            self._line = function.__code__.co_filename, function.__code__.co_firstlineno
            self._scope_of(Variable({"": function}, ("",)))
            for scope in self._scopes:  # which grows meanwhile
                self._scope = scope
                self._translate()

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt):
            self._line = self._scope.function.__code__.co_filename, node.lineno
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and (variable := self._variable(node)):
            if not isinstance(node.ctx, ast.Load):
                raise self._refuse(f"{ast.unparse(node)} is kept between calls, and is changed in this way")
            return self._read(variable, ast.unparse(node))
        if isinstance(node, ast.With | ast.ClassDef | ast.Nonlocal | ast.Lambda | ast.Delete):
            raise self._refuse("numba has no such statement")
        return super().visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        owner = self._scope.owner_of(node.id)
        if not owner or node.id not in owner.names:
            raise self._refuse(f"the function {node.id} is used as a value")
        return ast.Name(f"{node.id}_{owner.number}", node.ctx)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(value, ast.Constant(str() as key), ast.Load()) if key in KEYS:
                self.keys.add(key)
                return ast.Attribute(self.visit(value), key, ast.Load())
            case ast.Subscript(value, _, ast.Store()) if self._variable(value):
                raise self._refuse(f"{ast.unparse(value)} is changed, and only numbers can be kept")
        return self.generic_visit(node)

    def visit_List(self, node: ast.List) -> ast.AST:
        """A racing line that is written out would take minutes to compile."""
        try:
            rows = ast.literal_eval(node) if len(node.elts) >= _LONG_LITERAL else None
        except ValueError:
            rows = None
        return _parse("{}.copy()", self._table(rows, "this list")) if rows else self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        return self.generic_visit(ast.ListComp(node.elt, node.generators))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant(0.5)):
                return _parse("_real(math.sqrt({}))", base)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(_, [ast.Eq() | ast.NotEq() as sign], [ast.Constant(None)]):
                node.ops = [ast.Is() if isinstance(sign, ast.Eq) else ast.IsNot()]
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Attribute(value, "get"), [ast.Constant(str() as key), *_]) if key in KEYS:
                return self.visit(ast.Subscript(value, ast.Constant(key), ast.Load()))
            case ast.Call(ast.Attribute(value, method)) if method in _CHANGING and self._variable(value):
                raise self._refuse(f"{ast.unparse(value)} is changed, and only numbers can be kept")
            case ast.Call(ast.Name(name)) if (owner := self._scope.owner_of(name)) and isinstance(
                nested := owner.known.get(name), _Scope
            ):
                return self._call(nested, node)
        if (called := self._variable(node.func)) and self._is_users(called.value):
            return self._call(self._scope_of(called), node)
        self.generic_visit(node)
        return _parse("_real({})", node) if ast.unparse(node.func) in _MAY_HAVE_NO_VALUE else node

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.Constant():
                return self._nothing(node)
            case ast.Call(called) if (variable := self._variable(called)) and variable.value is print:
                return self._nothing(node)  # the one car that is heard also runs in Python
            case ast.Call(ast.Attribute(items, "update"), [], keywords) if self._variable(items):
                targets = [ast.Subscript(items, ast.Constant(each.arg), ast.Store()) for each in keywords]
                values = ast.Tuple([each.value for each in keywords], ast.Load())
                return self.visit(
                    ast.copy_location(ast.Assign([ast.Tuple([*targets], ast.Store())], values), node)
                )
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        assignment = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.visit(ast.copy_location(assignment, node))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if not self._variable(node.target):
            return self.generic_visit(node)
        value = ast.BinOp(_parse(ast.unparse(node.target)), node.op, node.value)
        return self.visit(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        has_none = any(isinstance(x, ast.Constant) and x.value is None for x in ast.walk(node.value))
        stores: list[ast.stmt] = []

        def target(part: ast.expr) -> ast.expr:
            if isinstance(part, ast.Tuple | ast.List):
                return ast.Tuple(list(map(target, part.elts)), ast.Store())
            if not (variable := self._variable(part)):
                return self.visit(part)
            if not isinstance(variable.value, int | float | None):
                raise self._refuse(
                    f"{ast.unparse(part)} is kept between calls, and does not start as a number"
                )
            self.state.setdefault(variable.identity, variable)
            if has_none or variable.value is None:
                self.optional.add(variable.identity)
            n, value = list(self.state).index(variable.identity), f"_value_{node.lineno}_{len(stores)}"
            has = f"{value} is not None" if variable.identity in self.optional else "True"
            keep = f"if {has}:\n _state.v{n} = {value}\n if _state.v{n} != {value}: raise ValueError()"
            stores.extend(ast.parse(f"_state.has{n} = {has}\n{keep}").body)
            return ast.Name(value, ast.Store())

        node.value, node.targets = self.visit(node.value), list(map(target, node.targets))
        for part in (part for store in stores for part in ast.walk(store)):
            ast.copy_location(part, node)
        return [node, *stores]

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        node.type = node.name = None
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.copy_location(ast.Raise(_parse("ValueError()"), None), node)

    def _nothing(self, node: ast.stmt) -> ast.stmt:
        return ast.copy_location(ast.Pass(), node)

    visit_Global = visit_Import = visit_ImportFrom = visit_FunctionDef = _nothing  # type: ignore[assignment]

    def _translate(self) -> None:
        scope, node = self._scope, copy.deepcopy(self._scope.node)
        own = [f"{each.arg}_{scope.number}" for each in node.args.args if each.arg not in scope.known]
        header = f"def _f{scope.number}({', '.join(['_state', '_tables', *scope.captured(), *own])}): pass"
        (function,) = ast.parse(header).body
        assert isinstance(function, ast.FunctionDef)
        function.body, function.lineno = self.generic_visit(ast.Module(node.body, [])).body, node.lineno  # type: ignore[attr-defined]
        self.functions.append((scope.function.__code__.co_filename, function))

    def _scope_of(self, called: Variable) -> _Scope:
        function = getattr(called.value, "__func__", called.value)
        instance = getattr(called.value, "__self__", None)
        if (key := (id(function), id(instance))) not in self._lifted:
            file, line = function.__code__.co_filename, function.__code__.co_firstlineno
            for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
                if (
                    isinstance(node, ast.FunctionDef)
                    and min([node.lineno, *(x.lineno for x in node.decorator_list)]) == line
                ):
                    break
            else:
                raise self._refuse(f"{function.__name__} is not a plain function")
            bound = (
                {node.args.args[0].arg: Variable(called.value, (*called.path, "__self__"))}
                if instance is not None
                else {}
            )
            self._lifted[key] = self._open(_Scope(node, function, len(self._scopes), known=dict(bound)))
        return self._lifted[key]

    def _open(self, scope: _Scope) -> _Scope:
        arguments, nodes = scope.node.args, list(_own_nodes(scope.node))
        if arguments.vararg or arguments.kwarg or arguments.kwonlyargs or scope.function.__closure__:
            raise self._refuse(f"{scope.node.name} has a closure, or takes any number of arguments")
        self._scopes.append(scope)
        scope.names = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
        scope.names -= {name for x in nodes if isinstance(x, ast.Global) for name in x.names}
        scope.names |= {each.arg for each in arguments.args}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                exec(ast.unparse(node), dict(scope.function.__globals__), imported := dict[str, Any]())
                scope.known |= {name: Variable(imported, ("", name)) for name in imported}
            elif isinstance(node, ast.FunctionDef):
                scope.known[node.name] = self._open(_Scope(node, scope.function, len(self._scopes), scope))
        return scope

    def _call(self, scope: _Scope, call: ast.Call) -> ast.expr:
        """With every argument in its place, since the function's own have other names now."""
        names = [each.arg for each in scope.node.args.args if each.arg not in scope.known]
        given = dict(zip(names, call.args, strict=False)) | {each.arg: each.value for each in call.keywords}
        defaults = dict(zip(reversed(names), reversed(scope.node.args.defaults), strict=False))
        try:
            values = [
                self.visit(given[name]) if name in given else ast.Constant(ast.literal_eval(defaults[name]))
                for name in names
            ]
        except (KeyError, ValueError):
            raise self._refuse(f"{scope.node.name} is not given each of its arguments") from None
        hidden = ", ".join(["_state", "_tables", *scope.captured()])
        return _parse(f"_f{scope.number}({hidden}{', {}' * len(values)})", *values)

    def _variable(self, node: ast.expr) -> Variable | None:
        """What the expression is, if that is the same in every call."""
        match node:
            case ast.Name(name) if owner := self._scope.owner_of(name):
                return known if isinstance(known := owner.known.get(name), Variable) else None
            case ast.Name(name):
                names = self._scope.function.__globals__
                is_builtin = name not in names and hasattr(builtins, name)
                return Variable(vars(builtins) if is_builtin else names, (names["__name__"], name))
            case ast.Attribute(value, key) | ast.Subscript(value, ast.Constant(key)):
                if not (base := self._variable(value)) or base.identity in self.state:
                    return None
                if (
                    isinstance(base.value, dict)
                    if isinstance(node, ast.Subscript)
                    else _has_attributes(base.value)
                ):
                    return Variable(base.value, (*base.path, key))
        return None

    def _read(self, variable: Variable, text: str) -> ast.expr:
        value = variable.value
        if variable.identity in self.state:
            n = list(self.state).index(variable.identity)
            return _parse(
                f"(_state.v{n} if _state.has{n} else None)"
                if variable.identity in self.optional
                else f"_state.v{n}"
            )
        name = getattr(value, "__name__", "")
        for prefix, library in _LIBRARIES.items():
            if callable(value) and getattr(library, name, None) is value:
                return _parse(_OWN_FORMS.get(prefix + name, prefix + name))
        if isinstance(value, int | float | str | list | tuple | np.ndarray | None):
            self.constants[variable.identity] = variable, copy.deepcopy(value)
            if isinstance(value, list | tuple | np.ndarray):
                return self._table(value, text)
            return _constant(value.item() if isinstance(value, np.generic) else value)
        raise self._refuse(f"{text} cannot be compiled")

    def _table(self, rows: Any, text: str) -> ast.expr:
        try:
            array = np.array(rows)
        except ValueError:
            array = np.array(None)
        if array.dtype.kind not in "bif" or not (
            isinstance(rows, np.ndarray) or (array.size and array.ndim <= 2)
        ):
            raise self._refuse(f"{text} is not a list of numbers, or of rows of one length")
        if not any(rows is table for table in self.tables):
            self.tables.append(rows)
        return _parse(f"_tables[{[table is rows for table in self.tables].index(True)}]")

    def _is_users(self, value: Any) -> bool:
        is_function = isinstance(value, FunctionType | MethodType)
        return is_function and inspect.unwrap(value).__code__.co_filename in self._files

    def _refuse(self, cause: str) -> Untranslatable:
        return Untranslatable(self._line, cause)


def _has_attributes(value: Any) -> bool:
    """Those of a list or an array are left to numba."""
    return not isinstance(value, int | float | str | list | tuple | dict | np.ndarray)


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """Without the insides of the functions that are nested in it."""
    for node in ast.iter_child_nodes(function):
        yield node
        if not isinstance(node, ast.FunctionDef):
            yield from _own_nodes(node)


def _constant(value: Any) -> ast.expr:
    """Parsed again, so that a negative number is bracketed before a power."""
    return ast.parse(ast.unparse(ast.Constant(value)), mode="eval").body


def _parse(template: str, *parts: ast.AST) -> ast.expr:
    return ast.parse(template.format(*(f"({ast.unparse(part)})" for part in parts)), mode="eval").body
