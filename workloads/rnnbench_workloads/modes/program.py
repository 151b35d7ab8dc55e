"""A program as text, the means to write one, and the way in which a worker runs it."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import sys
import tempfile
import textwrap
import types
import uuid
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays

# The lines of a checkpoint. A new model must have the names of the one that was saved.
SAME_NAMES = "with paddle.utils.unique_name.guard():"
SAVE = "saved = [through_a_file(part.state_dict()) for part in (model, optimizer)]"
RESTORE = "model.set_state_dict(saved[0])\noptimizer.set_state_dict(saved[1])"


class Code(str):
    """Text that is written into a call as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def call(function: str, *given: object, **named: object) -> Code:
    arguments = [*map(repr, given), *(f"{name}={value!r}" for name, value in named.items())]
    return Code(f"{function}({', '.join(arguments)})")


def block(heading: str, *lines: str) -> str:
    """Empty lines are left out, so that one may depend on an option."""
    return heading + "\n" + textwrap.indent("\n".join(filter(None, lines)), "    ")


def layer_class(made: Sequence[str], arguments: str, forward: Sequence[str]) -> str:
    start = block("def __init__(self):", "super().__init__()", *made)
    return block(
        "class Model(paddle.nn.Layer):", start, block(f"def forward(self, {arguments}):", *forward)
    )


def settings(o: Mapping[str, Any]) -> list[str]:
    """The first lines of `run`."""
    wide = [call("paddle.set_default_dtype", o["dtype"])] if o["dtype"] != "float32" else []
    return [*wide, *["use_onednn()"] * bool(o.get("onednn"))]


def input_spec(name: str, array: Any, open_axes: Sequence[int]) -> Code:
    shape = [None if axis in open_axes else size for axis, size in enumerate(array.shape)]
    return call("paddle.static.InputSpec", shape, array.dtype.name, name)


def paddle_calls(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each function of Paddle that `text` calls, with the arguments that it names."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Call):
            parts: list[str] = []
            inner = node.func
            while isinstance(inner, ast.Attribute):
                parts, inner = [inner.attr, *parts], inner.value
            if isinstance(inner, ast.Name) and inner.id == "paddle":
                yield ".".join(parts), [word.arg for word in node.keywords if word.arg]


@contextlib.contextmanager
def as_module(text: str, names: Mapping[str, Any]) -> Iterator[Any]:
    """With a file, because `to_static` reads the source of what it converts."""
    module = types.ModuleType("program_" + uuid.uuid4().hex)
    vars(module).update(names)
    sys.modules[module.__name__] = module
    try:
        with tempfile.TemporaryDirectory() as folder:
            module.__file__ = os.path.join(folder, module.__name__ + ".py")
            with open(module.__file__, "w") as file:
                file.write(text)
            exec(compile(text, module.__file__, "exec"), vars(module))
            yield module
    finally:
        del sys.modules[module.__name__]


class Program(NamedTuple):
    text: str  # defines `run()`, which returns the arrays to compare
    names: Mapping[str, Any]  # the arrays and the helpers that it uses
    needs: Sequence[str] = ()  # what Paddle must have, besides all that the text calls

    def edited(self, pattern: str, new: str, **names: Any) -> Program:
        text, count = re.subn(pattern, new, self.text)
        assert count, f"{pattern} is not in the program"
        return self._replace(text=text, names={**self.names, **names})

    def __call__(self) -> Arrays:
        paddle = paddle_api.modern()
        for name, arguments in (*paddle_calls(self.text), *((own, ()) for own in self.needs)):
            paddle_api.taking(name, arguments)
        ours = {"fixed": paddle_api.kernels()} if re.search(r"\bfixed\.", self.text) else {}
        names = {**self.names, **ours, "paddle": paddle}
        with paddle_api.restoring(), as_module(self.text, names) as module:
            found: Arrays = module.run()
        return found
