"""Checks the script's own code, which has no reference, against a plainer way to run it.

A converted function is run eagerly, and a wrapper round a custom cell as a Python loop.
"""

from __future__ import annotations

import inspect
import os
import sys
from functools import partial
from typing import Any, Callable

import paddle
from paddle.utils import map_structure

from rnnbench_worker.audit import calls, copies, probes, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.probes import Seen
from rnnbench_worker.audit.structure import cells_of
from rnnbench_worker.audit.tensors import Unchecked
from rnnbench_workloads.declare import Arrays

_Run = Callable[[Any], Any]
_SHARED_STORES = {  # of the graphs that `to_static` makes without `full_graph`
    "paddle.jit.sot.opcode_translator.executor.executor_cache": "OpcodeExecutorCache",
    "paddle.jit.sot.symbolic.compile_cache": "CompileSIRCache",
}
_set_aside: dict[tuple[int, int], Any] = {}


def renew(converted: Any) -> None:
    """In a copy, where a graph that has run before would wait for threads that are gone."""
    stores = [(converted, "_program_cache")]
    for module, name in _SHARED_STORES.items():
        if module in sys.modules:
            stores.append((getattr(sys.modules[module], name)(), "cache"))
    for owner, name in stores:
        if (os.getpid(), id(owner)) not in _set_aside:
            # Kept, since freeing it would wait for them too.
            old = _set_aside[os.getpid(), id(owner)] = getattr(owner, name)
            setattr(owner, name, type(old)())


def gradients() -> Arrays:
    """Of every parameter that has one."""
    found: Arrays = {}
    for parameter in tensors.every_parameter():
        if tensors.gradient(parameter):
            found[f"grad {watch.label(parameter)}\0{id(parameter)}"] = tensors.dense_gradient(
                parameter
            )
    return found


def differences(got: Arrays, want: Arrays) -> list[Any]:
    """No gradient is the same as one of zeros."""
    zeros = {name: 0 * value for name, value in {**got, **want}.items() if "\0" in name}
    found = tensors.differences({**zeros, **got}, {**zeros, **want})
    return [mismatch._replace(tensor=mismatch.tensor.partition("\0")[0]) for mismatch in found]


def _results(run: _Run, arguments: Any, seen: Seen) -> Arrays:
    fresh, leaves = tensors.detached(arguments)
    outputs = tensors.flat(run(fresh))
    found = {f"output {n + 1}": output.numpy() for n, output in enumerate(outputs)}
    if seen.trained:
        tensors.backward(outputs, seen.cotangents)
        wanted = ((n, leaf) for n, leaf in enumerate(leaves) if not leaf.stop_gradient)
        found.update({f"grad input {n + 1}": tensors.dense_gradient(leaf) for n, leaf in wanted})
        found.update(gradients())
    if watch.is_ours():
        probes.finish()
    return found


def _turn_dropout_off() -> None:
    for layer in tensors.every(paddle.nn.Layer):
        name = "p" if "Dropout" in type(layer).__name__ else "dropout"
        if isinstance(getattr(layer, name, None), float):
            setattr(layer, name, 0.0)
    for converted in tensors.every(paddle.jit.dy2static.program_translator.StaticFunction):
        renew(converted)
        converted._program_cache.clear()


def _examine(call: Call, own: _Run, plain: _Run, arguments: Any, seen: Seen) -> None:
    def result_of(run: _Run) -> Arrays:
        found, call.traits = copies.aside(lambda: (_results(run, arguments, seen), call.traits))
        return dict(found)

    def reseeded(fresh: Any) -> Any:
        paddle.seed(1)
        return plain(fresh)

    def watched(fresh: Any) -> Any:
        watch.adopt()  # the calls in a converted function can be seen only here
        return plain(fresh)

    tensors.hold_everything()
    for note in ("", ", with its dropout off"):
        got = result_of(own)
        if not note:
            got.update({f"output {n + 1}": output for n, output in enumerate(seen.outputs)})
        try:
            want = result_of(watched if call.kind == "converted" and not note else plain)
        except copies.Raised as error:
            raise Unchecked(f"it does not run eagerly: {str(error)[:200]}") from None
        found = differences(got, want)
        if not found or not differences(result_of(reseeded), want):
            return call.judge(found, seen.checked + note)
        _turn_dropout_off()
    raise Unchecked("it draws random numbers, and not the same ones when run plainly")


def graph_traits(converted: Any) -> set[str]:
    """Of the graphs that it has made, where it was converted whole."""
    made = converted._program_cache._caches.values()
    text = "".join(str(program.main_program) for program, _ in made)
    words = {"loop": "while", "collects": "array_write"}
    return {trait for trait, word in words.items() if word in text}


def watch_converted(original: Any, converted: Any, args: Any, kwargs: Any) -> watch.Watching:
    function = inspect.unwrap(converted._dygraph_function)
    model: Any = getattr(converted, "class_instance", None) or getattr(
        converted, "_class_instance", None
    )
    layers = model.sublayers(include_self=True) if isinstance(model, paddle.nn.Layer) else []
    weights = model.parameters() if layers else []
    call = Call(
        "converted", f"{watch.label(model)}.{function.__name__}" if layers else function.__name__
    )
    code = getattr(function, "__code__", None)
    if code and calls.is_users(code.co_filename):
        call.places.insert(0, (code.co_filename, code.co_firstlineno))
    obstacle = tensors.obstacle([*tensors.flat([args, kwargs]), *weights])
    if obstacle:
        return call.unchecked(obstacle)

    def own(fresh: Any) -> Any:
        renew(converted)
        with watch.unpatched():
            result = original(converted, *fresh[0], **fresh[1])
        call.traits |= graph_traits(converted)
        return result

    def eager(fresh: Any) -> Any:
        paddle.jit.enable_to_static(False)
        return original(converted, *fresh[0], **fresh[1])

    def examine(seen: Seen) -> None:
        if not converted._is_train_mode():
            call.traits.add("converted in eval mode")
        if any(getattr(layer, "_sparse", False) for layer in layers):
            call.traits.add("sparse")
        if any(tensors.dense_gradient(weight).any() for weight in weights):
            call.traits.add("accumulating")
        _examine(call, own, eager, (args, kwargs), seen)

    yield from probes.probing(call, examine, weights, during=watch.unpatched)
    return None


def _loop(
    cell: Any, backwards: bool, axis: int, inputs: Any, state: Any, lengths: Any, others: Any
) -> Any:
    if state is None:
        state = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)

    def advance(step: int, old: Any, new: Any) -> Any:
        live = (lengths > step).reshape([-1] + [1] * (new.ndim - 1)).astype(new.dtype)
        return new * live + old * (1 - live)

    outputs = []
    for step in range(tensors.flat(inputs)[0].shape[axis])[:: -1 if backwards else 1]:
        now = map_structure(lambda x, t=step: x[:, t] if axis else x[t], inputs)
        output, new = cell(now, state, **others)
        state = new if lengths is None else map_structure(partial(advance, step), state, new)
        outputs.append(output)
    outputs = outputs[:: -1 if backwards else 1]
    return map_structure(lambda *each: paddle.stack(each, axis), *outputs), state


def watch_wrapper(wrapper: Any, forward: Any, arguments: Any, others: Any) -> watch.Watching:
    call, cells = Call("wrapper", watch.label(wrapper)), cells_of(wrapper)
    obstacle = tensors.obstacle(tensors.flat(arguments))
    if obstacle:
        return call.unchecked(obstacle)

    def by_hand(fresh: Any) -> Any:
        (inputs, states, lengths), named = fresh
        states = [states] if len(cells) == 1 else states or (None, None)
        runs = [
            _loop(cell, bool(direction), int(not wrapper.time_major), inputs, state, lengths, named)
            for (direction, cell), state in zip(cells.items(), states)
        ]
        outputs = map_structure(lambda *each: paddle.concat(each, -1), *(run[0] for run in runs))
        return outputs, [run[1] for run in runs]

    def own(fresh: Any) -> Any:
        return forward(wrapper, *fresh[0], **fresh[1])

    examine = partial(_examine, call, own, by_hand, (arguments, others))
    yield from probes.probing(call, examine, wrapper.parameters())
    return None
