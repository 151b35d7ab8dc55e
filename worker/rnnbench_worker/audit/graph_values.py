"""Checks the calls that built a graph: what each gives there, against the same call made eagerly.

The eager call is watched like any other, so a fault that both modes have is found too.
"""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, operators, tensors, values, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.operation import filled, split

VARIABLES = paddle.static.Variable, *filter(None, [getattr(paddle.pir, "Value", None)])
_HOMES = "paddle.tensor.", "paddle.nn.functional."
_ARITHMETIC = re.compile(r"__(getitem|neg|r?(add|sub|mul|truediv|floordiv|mod|pow|matmul))__")


class _Built(NamedTuple):
    program: Any
    call: Call
    function: Callable[..., Any]
    template: Any
    inputs: list[Any]
    outputs: list[Any]

    def __call__(self, given: Sequence[Any]) -> Any:
        args, kwargs = filled(self.template, given)
        return self.function(*args, **kwargs)


_built: list[_Built] = []


def _watcher(name: str, function: Any, /, *args: Any, **kwargs: Any) -> watch.Watching:
    if paddle.in_dynamic_mode():
        return
    template, inputs = split((args, kwargs), VARIABLES)
    result = yield watch.WHOLE
    if inputs and watch.due(name):
        program, outputs = paddle.static.default_main_program(), split(result, VARIABLES)[1]
        _built.append(
            _Built(program, operators.new_call(name), function, template, inputs, outputs)
        )


def _method(name: str, variable: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(variable, name)(*args, **kwargs)


def _computes(name: str, function: Any) -> bool:
    """Whether it is one of Paddle's that returns values, and changes none."""
    own = inspect.isfunction(function) and function.__module__.startswith(_HOMES)
    return bool(_ARITHMETIC.fullmatch(name)) or (own and not re.search(r"^_|_$|empty", name))


@functools.lru_cache(None)
def start() -> None:
    for owner in (paddle, paddle.nn.functional, paddle.linalg, *VARIABLES):
        for name, function in list(vars(owner).items()):
            if _computes(name, function):
                again = functools.partial(_method, name) if owner in VARIABLES else function
                watch.patch(owner, name, functools.partial(_watcher, name, again))


def _eagerly(built: _Built, given: list[Any]) -> tuple[list[Any], list[dict[str, Any]]]:
    """Its results, unless they are random, and the faults that the watchers found in them."""
    with paddle.base.dygraph.guard(), calls.held_back() as said:
        state, operands = paddle.get_rng_state(), list(map(paddle.to_tensor, given))
        with watch.muted(False):
            result = built(operands)
        found = [] if operators.has_drawn(state) else [t.numpy() for t in split(result)[1]]
    return found, [event for event in said if event.get("verdict") == "wrong"]


def _in_a_graph_of_its_own(built: _Built, given: list[Any]) -> list[Any]:
    program, feed = paddle.static.Program(), {f"x{n}": own for n, own in enumerate(given)}
    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = zip(feed, built.inputs)
        result = built([paddle.static.data(name, own.shape, own.dtype) for name, own in inputs])
    return list(paddle.static.Executor().run(program, feed, split(result, VARIABLES)[1]))


def _difference(got: list[Any], want: list[Any]) -> str:
    slacks = (tensors.FLOOR + 1e-4 * tensors.typical(own) for own in want)
    with np.errstate(all="ignore"):
        found = map(values.first_difference, *(map(np.atleast_1d, o) for o in (got, want)), slacks)
        return next(filter(None, found), [""])[0]


def _judge(built: _Built, given: list[Any], got: list[Any]) -> None:
    try:
        want, faults = _eagerly(built, given)
    except Exception:  # it is for graphs alone, so the graph's plainest run must do
        return
    # A variable is fetched as it is at the end, and a loop may have written to it since the call.
    difference = _difference(got, want) and _difference(_in_a_graph_of_its_own(built, given), want)
    if faults and difference:
        built.call.unchecked("it gives another result eagerly, but that one is wrong")
    elif faults:
        built.call.traits.update(faults[0]["traits"])
        built.call.report("wrong", faults[0]["detail"])
    elif difference:
        built.call.traits.add("graph")
        built.call.report("wrong", f"against the same call made eagerly, its result: {difference}")
    elif want:
        built.call.report("pass", "values, against the same calls made eagerly")


def _can_be_fetched(variable: Any, program: Any) -> bool:
    """One inside a loop or a branch cannot, and nor can an array of tensors."""
    if isinstance(variable, paddle.static.Variable):
        return variable.block.idx == 0 and str(variable.type).endswith("_TENSOR")
    return bool(variable.is_dense_tensor_type() and variable.block == program.global_block())


def check(program: Any, fetch: Callable[[list[Any]], list[Any]]) -> None:
    chosen = [
        built
        for built in _built
        if built.program is program
        and all(_can_be_fetched(own, program) for own in (*built.inputs, *built.outputs))
    ]
    variables = {id(own): own for built in chosen for own in (*built.inputs, *built.outputs)}
    found = dict(zip(variables, fetch(list(variables.values()))))
    for built in chosen:
        with built.call.checking():
            _judge(built, *([found[id(v)] for v in own] for own in (built.inputs, built.outputs)))
