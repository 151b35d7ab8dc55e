"""Gathers the definitions that some code needs into one stand-alone text."""

from __future__ import annotations

import ast
import base64
import copy
import functools
import importlib.util
import io
import re
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from rnnbench.support.errors import UsageError

_LONGEST = 5000  # characters of one constant, written out in numbers
_OUTSIDE = {"numpy", "paddle", "torch", "jax", "onnx", "onnxruntime", *sys.stdlib_module_names}
_API = "rnnbench_workloads.paddle_api"
_STAND_INS = {
    (_API, "paddle"): "import paddle",
    (_API, "fixed"): "from rnnbench_kernels import nn as fixed",
    ("rnnbench_workloads.declare", "Unsupported"): "from unittest import SkipTest as Unsupported",
}
_GUARDS = ("paddle_api.modern", "paddle_api.require", "paddle_api.taking")


def literal(value: Any, packed: bool = False) -> str:
    """Raises TypeError for what is not plain data."""
    if isinstance(value, np.ndarray) and (packed or value.size > _LONGEST):
        np.save(file := io.BytesIO(), value)
        return f"np.load(io.BytesIO(base64.b64decode({base64.b64encode(file.getvalue())!r})))"
    if isinstance(value, np.ndarray):
        numbers = re.sub(r"\bnan\b|\binf\b", r"np.\g<0>", str(value.astype(str).tolist()))
        return f"np.array({numbers.replace(chr(39), '')}, '{value.dtype}')"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k!r}: {literal(v, packed)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        inner = ", ".join(literal(own, packed) for own in value)
        return f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(value) == 1)})"
    if isinstance(value, str | int | float | None):
        return repr(value)
    raise TypeError(f"{value!r} is no plain data")


def constant(name: str, value: Any) -> str:
    """A dict gets a line for each entry."""
    packed = len(literal(value)) > _LONGEST

    def line(start: str, own: Any, end: str = "") -> str:
        text = f"{start}{literal(own, packed)}{end}"
        # Only after a number or a bracket, and so not within quotes.
        return text if packed else re.sub(r"(.{80,}?[\d\])],) ", r"\1\n        ", text)

    if not isinstance(value, dict):
        return line(f"{name} = ", value)
    return "\n".join(
        [f"{name} = {{", *(line(f"    {k!r}: ", v, ",") for k, v in value.items()), "}"]
    )


@functools.cache
def _statements(module: str) -> list[ast.stmt]:
    """Read from its file, as some modules import Paddle, which the harness never does."""
    spec = getattr(sys.modules.get(module), "__spec__", None) or importlib.util.find_spec(module)
    assert spec and spec.origin
    return ast.parse(Path(spec.origin).read_bytes()).body


@functools.cache
def _definitions(module: str, name: str) -> list[ast.stmt]:
    return [statement for statement in _statements(module) if name in _bound(statement)]


def _bound(node: ast.AST) -> set[str]:
    """The names that a statement defines, or that a function has of its own."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {own.asname or own.name.partition(".")[0] for own in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
        return {ast.unparse(node).partition("[")[0]}
    return {node.arg} if isinstance(node, ast.arg) else _bound_inside(node)


def _bound_inside(node: ast.AST) -> set[str]:
    return {name for child in ast.iter_child_nodes(node) for name in _bound(child)}


def _locals(function: ast.AST) -> set[str]:
    names = (
        n for n in ast.walk(function) if not isinstance(n, ast.Subscript) and n is not function
    )
    kinds = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef | ast.Name | ast.arg
    return {name for node in names if isinstance(node, kinds) for name in _bound(node)}


class _Plain(ast.NodeTransformer):
    """Drops annotations, docstrings and guards, and takes along each global that is used."""

    def __init__(self, excerpt: Excerpt, module: str) -> None:
        self._excerpt, self._module, self._own = excerpt, module, set[str]()

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        outer, self._own = self._own, self._own | _locals(node)
        if isinstance(node, ast.FunctionDef):
            node.returns = None
        self.generic_visit(node)
        self._own = outer
        node.body = node.body or [ast.Pass()]
        return node

    visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        self.generic_visit(node)
        node.body = node.body or [ast.Pass()]
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in _GUARDS:
            self._excerpt.needs.update(ast.literal_eval(name) for name in node.value.args[:1])
            return None
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value and self._own:
            return self.generic_visit(ast.Assign([node.target], node.value, lineno=0))
        node.annotation = ast.Name("object")  # which makes a named tuple's field
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id not in self._own:
            found = self._excerpt.take(self._module, node.value.id)
            if "." in found:  # a module of ours
                name = self._excerpt.take(found, node.attr)
                if name in self._own:
                    self._excerpt.add(f"{node.value.id}_{name} = {name}")
                return ast.Name(f"{node.value.id}_{name}" if name in self._own else name)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        own = node.id in self._own
        return node if own else ast.Name(self._excerpt.take(self._module, node.id))


class Excerpt:
    def __init__(self, *reserved: str) -> None:
        self.imports = {"import numpy as np", "import paddle"}
        self.needs: set[str] = set()  # what the guards asked of Paddle
        self._parts: list[ast.stmt | str] = []
        self._names: dict[tuple[str, str], str] = {("", name): name for name in reserved}

    def take(self, module: str, name: str) -> str:
        """Return what it is called in the text, or the full name of a module of ours."""
        if (module, name) in _STAND_INS:
            self.imports.add(_STAND_INS[module, name])
            return name
        if (module, name) in self._names:
            return self._names[module, name]
        own = _definitions(module, name)
        if not own or isinstance(own[0], ast.Import | ast.ImportFrom):
            return self._imported(module, own[0], name) if own else name  # type: ignore[arg-type]
        shown = name
        while shown in self._names.values():
            shown += "_"
        self._names[module, name] = shown
        try:
            text = constant(shown, vars(sys.modules[module])[name])
            if "b64decode" not in text:  # or the code that makes it is far shorter
                self._parts.append(text)
                return shown
        except (KeyError, TypeError):
            pass
        for statement in own:
            plain = _Plain(self, module).visit(copy.deepcopy(statement))
            plain.name = shown
            self._parts.append(plain)
        return shown

    def _imported(self, module: str, statement: ast.Import | ast.ImportFrom, name: str) -> str:
        statement = copy.copy(statement)
        statement.names = [a for a in statement.names if (a.asname or a.name.split(".")[0]) == name]
        original, origin = statement.names[0].name, getattr(statement, "module", None) or ""
        if level := getattr(statement, "level", 0):
            origin = importlib.util.resolve_name(
                "." * level + origin, sys.modules[module].__package__
            )
        if not origin or origin.partition(".")[0] in _OUTSIDE:
            self.imports.add(ast.unparse(statement))
            return name
        defined = _definitions(origin, original)
        return self.take(origin, original) if defined else f"{origin}.{original}"

    def expression(self, value: Any) -> str:
        """Source that gives `value`, with all that it needs taken along."""
        if isinstance(value, functools.partial):
            self.imports.add("from functools import partial")
            named = (f"{name}={self.expression(own)}" for name, own in value.keywords.items())
            return (
                f"partial({', '.join([*map(self.expression, (value.func, *value.args)), *named])})"
            )
        if isinstance(value, ModuleType):
            self.imports.add("import " + value.__name__.replace("numpy", "numpy as np"))
            return value.__name__
        if not isinstance(value, FunctionType | type):
            return literal(value)
        if "<locals>" in value.__qualname__:
            raise UsageError(f"{value.__name__} is a closure: define it at the top of its file")
        if value.__name__ != "<lambda>":
            return self.take(value.__module__, value.__name__)
        nodes = (node for own in _statements(value.__module__) for node in ast.walk(own))
        line = value.__code__.co_firstlineno  # type: ignore[union-attr]
        found = [node for node in nodes if isinstance(node, ast.Lambda) and node.lineno == line]
        if len(found) != 1:
            raise UsageError(
                f"line {line} of this case has several lambdas: give each its own line"
            )
        return f"({ast.unparse(_Plain(self, value.__module__).visit(copy.deepcopy(found[0])))})"

    def add(self, text: str) -> None:
        self._parts.append(text)

    def text(self) -> str:
        """Without the methods that nothing calls."""
        while True:
            shown = "\n\n\n".join(p if isinstance(p, str) else ast.unparse(p) for p in self._parts)
            unused = [
                (part, method)
                for part in self._parts
                if isinstance(part, ast.ClassDef)
                for method in part.body
                if isinstance(method, ast.FunctionDef)
                and not (method.name.startswith("__") or method.name == "forward")
                and not re.search(rf"\.{method.name}\b", shown)
            ]
            if not unused:
                return shown
            for part, method in unused:
                part.body = [own for own in part.body if own is not method] or [ast.Pass()]
