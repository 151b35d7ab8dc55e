"""Checks the calls that built a graph: each on its own operands, both in a graph and eagerly.

The eager call is watched like any other, so a fault that both modes have is found too.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, operators, tensors, values, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.operation import filled, split
from rnnbench_workloads.declare import Arrays

VARIABLES = paddle.static.Variable, *filter(None, [getattr(paddle.pir, "Value", None)])
_HOMES = "paddle.tensor.", "paddle.nn.functional.", "paddle.base.dygraph.generated_"
_GRADIENT = "the gradient of operand {}"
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
        program, outputs = paddle.static.default_main_program(), tensors.flat(result, VARIABLES)
        _built.append(
            _Built(program, operators.new_call(name), function, template, inputs, outputs)
        )


def _method(name: str, variable: Any, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(variable, name)(*args, **kwargs)


def _computes(name: str, function: Any) -> bool:
    """Whether it is one of Paddle's that returns values, and changes none."""
    if _ARITHMETIC.fullmatch(name):
        return True
    if not (inspect.isfunction(function) and str(function.__module__).startswith(_HOMES)):
        return False
    warns = "is deprecated since" in str(function.__doc__)  # it would name our line as its caller
    return not (warns or re.search(r"^_|_$|empty", name))


@functools.lru_cache(None)
def start() -> None:
    """Layers and scripts may have imported a function by its name."""
    layers = (m for name, m in list(sys.modules.items()) if name.startswith("paddle.nn.layer."))
    modules = paddle, paddle.nn.functional, paddle.linalg, sys.modules["__main__"], *layers
    for owner in (*modules, *VARIABLES):
        for name, function in list(vars(owner).items()):
            if _computes(name, function):
                again = functools.partial(_method, name) if owner in VARIABLES else function
                watch.patch(owner, name, functools.partial(_watcher, name, again))


def _eagerly(built: _Built, given: list[Any]) -> tuple[Arrays, dict[int, Any]]:
    """Its results and gradients, unless it is random; and the gradients that it was given."""
    rng, state = np.random.default_rng(0), paddle.get_rng_state()
    operands = [
        paddle.to_tensor(own, stop_gradient=variable.stop_gradient or own.dtype.kind != "f")
        for own, variable in zip(given, built.inputs)
    ]
    with watch.muted(False):
        outputs = tensors.flat(built(operands))
    if operators.has_drawn(state):
        return {}, {}
    found = {f"result {n + 1}": own.numpy() for n, own in enumerate(outputs)}
    above = {
        n: tensors.noise(own.shape, rng).astype(own.numpy().dtype)
        for n, own in enumerate(outputs)
        if own.dtype in tensors.REALS and not (own.stop_gradient or built.outputs[n].stop_gradient)
    }
    with watch.muted(False):
        tensors.backward(
            outputs,
            [tensors.like(above[n], own) if n in above else None for n, own in enumerate(outputs)],
        )
    for n, gradient in enumerate(map(tensors.gradient, operands)):
        if gradient and gradient.rows is not None:
            return {}, {}  # a graph cannot give a sparse one back
        if gradient:
            found[_GRADIENT.format(n + 1)] = gradient.values
    return found, above


def _in_a_graph(built: _Built, given: list[Any], above: dict[int, Any], names: list[str]) -> Arrays:
    """One of its own: in the script's, a variable's gradient is a sum over all its uses."""
    program, feed = paddle.static.Program(), {f"x{n}": own for n, own in enumerate(given)}
    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = [paddle.static.data(k, v.shape, v.dtype) for k, v in zip(feed, built.inputs)]
        learning = {k: v for n, v in enumerate(inputs) if (k := _GRADIENT.format(n + 1)) in names}
        for variable in learning.values():
            variable.stop_gradient = False
        outputs = tensors.flat(built(inputs), VARIABLES)
        fetch = {f"result {n + 1}": own for n, own in enumerate(outputs)}
        if learning:
            loss = sum((outputs[n] * paddle.assign(own)).sum() for n, own in above.items())
            fetch.update(zip(learning, paddle.static.gradients([loss], list(learning.values()))))
    fetch = {name: variable for name, variable in fetch.items() if variable is not None}
    return dict(zip(fetch, paddle.static.Executor().run(program, feed, list(fetch.values()))))


def _difference(name: str, got: Any, want: Any) -> str:
    slack = tensors.FLOOR + 1e-4 * tensors.typical(want)
    with np.errstate(all="ignore"):
        found = values.first_difference(np.atleast_1d(got), np.atleast_1d(want), slack)
    return f"{name}, against the same call made eagerly: {found[0]}" if found else ""


def _judge(built: _Built, given: list[Any], results: list[Any]) -> None:
    with paddle.base.dygraph.guard(), calls.held_back() as said:
        want, above = _eagerly(built, given)
    got = _in_a_graph(built, given, above, list(want)) if want else {}
    if not want or any(map(_difference, got, got.values(), results)):
        return  # a variable is fetched as it is at the end, and something has written to one
    faults = [event for event in said if event.get("verdict") == "wrong"]
    differences = (_difference(name, got.get(name, 0 * own), own) for name, own in want.items())
    detail = "\n".join(filter(None, differences))
    if faults and detail:
        built.call.unchecked("it gives another result eagerly, but that one is wrong")
    elif faults:
        built.call.traits.update(faults[0]["traits"])
        built.call.report("wrong", faults[0]["detail"].partition("\n")[0])
    elif detail:
        built.call.traits.add("graph")
        built.call.report("wrong", detail)
    else:
        built.call.report("pass", "values and gradients, against the same calls made eagerly")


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
