"""Runs a step once, on traced values, to learn its program.

That is done at every call, so a trace cannot go stale. What the step computes from other tensors
alone, Paddle does then and there, with its own gradients.

Paddle's functions refuse traced values. So as each Python function is entered, those that it can
reach by name are swapped for ours, until the trace is over.
"""

from __future__ import annotations

import functools
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, NamedTuple

import paddle
from paddle.utils import flatten, pack_sequence_as

from rnnbench_kernels._step import arithmetic, hoisted, shapes, sums  # noqa: F401
from rnnbench_kernels._step.effects import Guard
from rnnbench_kernels._step.program import COPY, PADDED, PER_SEQUENCE, Untraceable, View
from rnnbench_kernels._step.traced import OPERATORS, Trace, Traced

_MODULES = vars(paddle), vars(paddle.nn.functional)
_SYMBOLS = [name for name in OPERATORS if name.startswith("__") and name[2] != "r"]
_one_at_a_time = threading.RLock()


def _unwatched(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(*given: Any, **named: Any) -> Any:
        watcher = sys.getprofile()
        sys.setprofile(None)
        try:
            return function(*given, **named)
        finally:
            sys.setprofile(watcher)

    return run


for _name, _function in OPERATORS.items():
    setattr(Traced, _name, _unwatched(_function))


def _either(original: Any, name: str) -> Any:
    """Ours if an argument is traced."""
    ours = getattr(Traced, name)

    def dispatch(*given: Any, **named: Any) -> Any:
        for own in (*given, *named.values()):
            if type(own) is Traced or (type(own) in (list, tuple) and Traced in map(type, own)):
                return ours(*given, **named)
        return original(*given, **named)

    return dispatch


_SWAPS = {
    id(module[name]): (module[name], _either(module[name], name))
    for module in _MODULES
    for name in OPERATORS
    if callable(module.get(name))
}
_METHODS = {
    name: (method, _either(method, name))
    for name in OPERATORS
    if (method := vars(paddle.Tensor).get(name))
}


@functools.lru_cache(maxsize=4096)
def _operators_named(code: CodeType) -> list[str]:
    return [name for name in code.co_names if name in OPERATORS]


class _Watcher:
    """Python's profiling hook, while a step is traced."""

    def __init__(self) -> None:
        self.guard = Guard()
        self._names: list[tuple[dict[str, Any], str, Any]] = []
        self._methods: dict[str, Any] = {}

    def _swap(self, scope: dict[str, Any], names: Any) -> None:
        for name in names:
            if swap := _SWAPS.get(id(scope.get(name))):
                self._names.append((scope, name, swap[0]))
                scope[name] = swap[1]

    def swap_methods(self, names: list[str]) -> None:
        for name in names:
            if name in _METHODS and name not in self._methods:
                self._methods[name] = vars(paddle.Tensor)[name]
                setattr(paddle.Tensor, name, _METHODS[name][1])

    def restore(self) -> None:
        for scope, name, original in self._names:
            scope[name] = original
        for name, method in self._methods.items():
            setattr(paddle.Tensor, name, method)

    def __call__(self, frame: FrameType, event: str, function: Any) -> None:
        if frame.f_globals is _OWN or event not in ("call", "c_call"):
            return
        if event == "c_call":
            return self.guard.calling(frame, function)
        self.guard.entering(frame)
        code = frame.f_code
        self._swap(frame.f_globals, code.co_names)
        if named := _operators_named(code):
            self.swap_methods(named)
            for module in _MODULES:
                self._swap(module, named)
        if code.co_varnames[:1] == ("self",) and code.co_name[0] != "_":
            self._swap(getattr(frame.f_locals.get("self"), "__dict__", {}), code.co_names)


_OWN = globals()


def _watched(step: Callable[..., Any], x: Any, memory: Any) -> Any:
    watcher, profiler, refusal = _Watcher(), sys.getprofile(), ""
    with _one_at_a_time:
        watcher.swap_methods(_SYMBOLS)
        sys.setprofile(watcher)
        try:
            answer = step(x, memory)
        except Exception as error:  # if it is the step's own mistake, the plain loop will raise it
            words = str(error).strip().partition("\n")[0]
            known = isinstance(error, Untraceable)
            refusal = words if known else f"it does what is not traced: {words}"
        finally:
            sys.setprofile(profiler if callable(profiler) else None)
            getattr(profiler, "enable", int)()  # cProfile's
            watcher.restore()
    if refusal:
        watcher.guard.undo()
        raise Untraceable(refusal)
    # The answer may be a list that the step has built, and must not count as outliving it.
    answer = paddle.utils.map_structure(lambda own: own, answer)
    if watcher.guard.undo():
        raise Untraceable("it adds to a list that outlives it")
    return answer


class Step(NamedTuple):
    trace: Trace
    states: list[View]  # of each memory, which starts as a copy of the caller's
    outputs: list[View]
    form: Any  # the outputs as the step nests them


def trace_step(trace: Trace, step: Callable[..., Any], inputs: Any, memory: Any) -> Step:
    if any(own.dtype != trace.dtype for own in flatten(memory)):
        raise Untraceable("its memories differ in type")
    states = [trace.hold(own, PER_SEQUENCE, own.shape[1:]) for own in flatten(memory)]
    before = [Traced(trace, trace.compute(COPY, state), trace.dtype) for state in states]
    x = pack_sequence_as(inputs, [trace.input(own) for own in flatten(inputs)])
    answer = _watched(step, x, pack_sequence_as(memory, before))
    if not isinstance(answer, (tuple, list)) or len(answer) != 2:
        raise Untraceable("it returns no pair")
    outputs, after = map(flatten, answer)
    for own in (*outputs, *after):
        fits = isinstance(own, (Traced, paddle.Tensor)) and list(own.shape[:1]) == [trace.batch]
        if not fits or own.dtype != trace.dtype:
            raise Untraceable("it returns something other than floats for each sequence")
    if [list(own.shape) for own in after] != [own.shape for own in before]:
        raise Untraceable("its memory changes shape")
    places = [trace.new(tuple(own.shape[1:]), PADDED) for own in outputs]
    for place, own in zip((*places, *states), (*outputs, *after)):
        trace.write(place, COPY, trace.view(own, len(own.shape)))
    return Step(trace, states, places, answer[0])
