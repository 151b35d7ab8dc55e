"""Checks a function under `to_static` against the same function, run eagerly in a copy.

The copy sends back its outputs and its part of the tape, so the step's gradients are checked as
if the function had never been converted.
"""

from __future__ import annotations

import inspect
import io
import pickle
from functools import partial
from typing import Any, NamedTuple

import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator, StaticFunction

from rnnbench_worker.audit import (
    calls,
    copies,
    exports,
    gradients,
    layers,
    operators,
    parameters,
    tape,
    tensors,
    watch,
)
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.operation import split, swapped

_FORK = 500  # its effort, in checks of tiny calls
_CALL = StaticFunction.__call__


class _Eager(NamedTuple):
    outputs: list[Any]
    nodes: list[tape.Node]  # first, so that a long chain of them is pickled without recursion
    sources: list[Any]
    random: bool


def _shared(arguments: Any) -> dict[int, Any]:
    """What a copy has at the same address, and so can name without sending it."""
    found = [*operators.functions, *tape.latest(), *split(arguments)[1], *layers.every.values()]
    every = list(layers.every.values())
    swapped(every, found.append, {})
    return {id(own): own for own in (*found, *map(type, every))}


def _run_eagerly(converted: Any, args: Any, kwargs: Any, shared: dict[int, Any]) -> bytes:
    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            if isinstance(value, paddle.base.core.Place) or type(value).__name__ == "CPUPlace":
                return "place"
            if id(value) in shared:
                return (id(value),)
            if isinstance(value, paddle.Tensor):
                return [value.numpy() if value._is_initialized() else None]
            return None

    paddle.jit.enable_to_static(False)
    state, first = paddle.get_rng_state(), tape.next_serial()
    with watch.muted(False):
        outputs = tensors.flat(_CALL(converted, *args, **kwargs))
    sources = [tape.source_of(output) if tape.is_on() else None for output in outputs]
    nodes = [node for node in tape.Graph(sources).nodes if node.serial > first]
    stream = io.BytesIO()
    arrays = [output.numpy() for output in outputs]
    Pickler(stream, 4).dump(_Eager(arrays, nodes, sources, operators.has_drawn(state)))
    return stream.getvalue()


def _eager(converted: Any, args: Any, kwargs: Any) -> _Eager:
    shared = _shared((args, kwargs))

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            if isinstance(key, list):
                return paddle.Tensor() if key[0] is None else paddle.to_tensor(key[0])
            return paddle.CPUPlace() if key == "place" else shared[key[0]]

    try:
        sent = copies.aside(partial(_run_eagerly, converted, args, kwargs, shared))
    except copies.Raised as error:
        raise Unchecked(f"it does not run eagerly: {str(error)[:200]}") from None
    found: _Eager = Unpickler(io.BytesIO(sent)).load()
    for node in found.nodes:
        node.serial, node.site.new = tape.next_serial(), False
        watch.spend(1)
    return found


def _graph_traits(converted: Any) -> set[str]:
    """Of the graphs that it has made, where it was converted whole."""
    made = converted._program_cache._caches.values()
    text = "".join(str(program.main_program) for program, _ in made)
    words = {"loop": "while", "collects": "array_write", "writes": "set_value"}
    words["branch"] = "pd_op.if"
    return {trait for trait, word in words.items() if word in text}


def _new_call(converted: Any, model: Any) -> Call:
    function = inspect.unwrap(converted._dygraph_function)
    call = Call("converted", function.__name__)
    if isinstance(model, paddle.nn.Layer):
        call = layers.call_of("converted", model)
        call.subject += "." + function.__name__
        own = {
            "sparse": any(getattr(part, "_sparse", False) for part in model.sublayers()),
            "accumulating": any(tensors.has_gradient(weight) for weight in model.parameters()),
        }
        call.traits.update(name for name, holds in own.items() if holds)
    call.traits.update([] if converted._is_train_mode() else ["converted in eval mode"])
    code = getattr(function, "__code__", None)
    if code and calls.is_users(code.co_filename):
        call.places.insert(0, (code.co_filename, code.co_firstlineno))
    return call


def _compare(call: Call, outputs: list[Any], eager: _Eager) -> None:
    tensors.require_full_precision(outputs)
    if len(outputs) != len(eager.outputs):
        raise Unchecked("it returns other tensors when run eagerly")
    got, want = (
        {f"output {n + 1}": value for n, value in enumerate(own)}
        for own in ([output.numpy() for output in outputs], eager.outputs)
    )
    found = tensors.differences(got, want)
    if found and eager.random:
        raise Unchecked("it draws random numbers, and not the same ones when run eagerly")
    call.judge(found, "outputs, against an eager run")


def watcher(converted: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    if not (ProgramTranslator().enable_to_static and paddle.in_dynamic_mode()):
        return
    model = getattr(converted, "class_instance", None) or getattr(
        converted, "_class_instance", None
    )
    exports.note_call(converted if model is None else model, args)
    weights = model.parameters() if isinstance(model, paddle.nn.Layer) else []
    given = tensors.flat([args, kwargs])
    switches = [own for own in (*args, *kwargs.values()) if isinstance(own, (bool, str))]
    kind = (
        *(converted._is_train_mode(), tape.is_on(), *switches),
        *(tensor.stop_gradient for tensor in (*given, *weights)),
        *(tensors.is_ragged(tensor) for tensor in given),
    )
    due = watch.due(
        ("converted", kind),
        tuple(tuple(tensor.shape) for tensor in given),
        while_there_is_time=True,
    )
    if not (due or (gradients.wants_every_call and tape.is_on())):
        with watch.unpatched():
            result = yield watch.WHOLE
        for output in (own for own in tensors.flat(result) if not own.stop_gradient):
            tape.link(output, tape.unseen(output, gradients.SKIPPED))
        return
    call, eager = _new_call(converted, model), None
    watch.spend(_FORK, weights)
    with call.checking():
        eager = _eager(converted, args, kwargs)
    gathered = [weight for weight in weights if tensors.has_gradient(weight)]
    with call.running(), watch.unpatched():
        outputs = tensors.flat((yield watch.WHOLE))
    if lost := [f"grad {layers.label(p)}" for p in gathered if not tensors.has_gradient(p)]:
        call.report(
            "wrong", f"the call drops what was gathered in {layers.listed(lost)}", lost, error=1.0
        )
    call.traits |= _graph_traits(converted)
    site, sources = tape.site_of(call, kind), []
    site.call, site.blame = call, partial(call.report, "wrong")
    if eager:
        with call.checking():
            _compare(call, outputs, eager)
            drew = any(node.operation and node.operation.random for node in eager.nodes)
            if drew and paddle.__version__.startswith("2."):  # its pickles lack the generator
                raise Unchecked("its gradients: this Paddle cannot repeat the random numbers in it")
            sources = eager.sources
    parameters.used(list(tape.Graph(sources).leaves.values()), call, model)
    for n, output in enumerate(outputs):
        if sources and sources[n]:
            tape.mark(output, sources[n], site)
        elif not output.stop_gradient:
            tape.link(output, None if sources else tape.unseen(output, site))
            tape.mark(output, output.detach(), site) if sources else None


def conversion(*args: Any, **kwargs: Any) -> watch.Watching:
    """`to_static` keeps the `forward` that it finds."""
    with watch.unpatched():
        yield watch.WHOLE
