"""Stops a step before it does anything that running it only once would get wrong."""

from __future__ import annotations

import abc
import contextlib
import dis
import enum
import functools
import inspect
import os
import re
import sys
from types import CodeType, FrameType
from typing import Any

import numpy as np
import paddle

from rnnbench_kernels._step.program import Untraceable

_PLUMBING = "<frozen abc>", abc.__file__, contextlib.__file__, enum.__file__, inspect.__file__
_TRUSTED = (*paddle.__path__, os.path.dirname(os.path.dirname(__file__)), *_PLUMBING)
_STORES = re.compile(r"(STORE|DELETE)_(ATTR|GLOBAL|SUBSCR|SLICE)")
# NumPy's generators are compiled, and tell no one that they are called.
_DRAWS = {"random", *dir(np.random.Generator), *dir(np.random.RandomState)}
_DRAWS -= {"beta", "gamma", "f", "power", *dir(object)}
_PADDLES_EFFECTS = re.compile(
    r"[a-z]\w*[^_]_|set_value|increment|__setitem__|register_hook|backward|seed|\w*batch_norm"
    r"|rand\w*|gaussian|uniform|\w*normal|bernoulli|multinomial|poisson|\w*dropout|gumbel\w+|rrelu"
)
_PURE = re.compile(
    "len|isinstance|issubclass|getattr|hasattr|callable|min|max|sum|abs|pow|round|divmod|sorted|any"
    "|all|iter|reduce|get|items|keys|values|index|count|copy|__new__|setprofile"
)


@functools.lru_cache(maxsize=4096)
def _is_trusted(code: CodeType) -> bool:
    return code.co_filename.startswith(_TRUSTED) or code.co_filename.endswith("decorator.py")


@functools.lru_cache(maxsize=4096)
def _objection(code: CodeType) -> str:
    names = " ".join(own.opname for own in dis.get_instructions(code))
    if "EXC_MATCH" in names or ("POP_EXCEPT" in names and "WITH_" not in names):
        return f"{code.co_name} catches exceptions"
    for own in dis.get_instructions(code):
        outer = own.opname == "STORE_DEREF" and own.argval in code.co_freevars
        if outer or _STORES.fullmatch(own.opname):
            return f"{code.co_name} assigns to something that may outlive it"
    if code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>":
        return f"it resumes the generator {code.co_name}"
    return "it draws random numbers" if _DRAWS & set(code.co_names) else ""


@functools.lru_cache(maxsize=4096)
def _has_effect(name: str) -> bool:
    return bool(_PADDLES_EFFECTS.fullmatch(name))


class Guard:
    """Is told of each call before it runs."""

    def __init__(self) -> None:
        self._grown: dict[int, tuple[list[Any], int]] = {}

    def entering(self, frame: FrameType) -> None:
        code = frame.f_code
        if _is_trusted(code):
            return
        if objection := _objection(code):
            raise Untraceable(objection)
        # NumPy can change an array in place, and tells no one of that either.
        own = frame.f_locals
        scopes = frame.f_globals, getattr(own.get("self"), "__dict__", {})
        named = [scope.get(name) for scope in scopes for name in code.co_names]
        if np.ndarray in map(type, [*own.values(), *named]):
            raise Untraceable(f"{code.co_name} uses a NumPy array: make that a tensor beforehand")

    def calling(self, frame: FrameType, function: Any) -> None:
        """A compiled function."""
        name, owner = function.__name__, getattr(function, "__self__", None)
        if _has_effect(name):
            raise Untraceable(f"it calls {name}, which draws random numbers or changes a tensor")
        if _is_trusted(frame.f_code) or _PURE.fullmatch(name):
            return
        if type(owner) is list and name in ("append", "extend"):
            self._grown.setdefault(id(owner), (owner, len(owner)))
        elif not isinstance(owner, (str, tuple, int, float, paddle.Tensor)):
            module = function.__module__ or getattr(owner, "__name__", "")
            if module not in ("math", "_operator") and not hasattr(paddle._C_ops, name):
                raise Untraceable(f"it calls {name}, which may have an effect")

    def undo(self) -> bool:
        """Take back what was added to lists. True if any of them outlives the step."""
        outlive = False
        while self._grown:
            _, (grown, length) = self._grown.popitem()
            if sys.getrefcount(grown) > 2:  # our name for it, and the argument
                outlive = True
                del grown[length:]
        return outlive
