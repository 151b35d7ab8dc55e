"""Checks `RNN` and `BiRNN` around a cell of the script's own, by what they give it and get back."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any, Iterator

import paddle
from paddle.utils import map_structure

from rnnbench_worker.audit import layers, tensors, watch
from rnnbench_worker.audit.structure import cells_of
from rnnbench_workloads.declare import Arrays

_heard: dict[tuple[int, int], list[Any]] = {}  # the calls of a cell, by its thread and its id


def cell_called(cell: Any, args: Any) -> watch.Watching:
    heard = _heard.get((threading.get_ident(), id(cell)))
    if heard is not None:
        heard.append((args[:2], (yield)))


def _arrays(name: str, nested: Any) -> Arrays:
    return {f"{name} {n + 1}": own.numpy() for n, own in enumerate(tensors.flat(nested))}


def _by_hand(
    heard: Iterator[Any],
    backwards: bool,
    axis: int,
    inputs: Any,
    state: Any,
    lengths: Any,
    given: Any,
) -> Any:
    """`given` collects what the cell got in each step, and what it should have."""

    def advance(step: int, old: Any, new: Any) -> Any:
        live = (lengths > step).reshape([-1] + [1] * (new.ndim - 1))
        return paddle.where(live.expand(new.shape), new, old.astype(new.dtype))

    outputs = []
    for step in range(tensors.flat(inputs)[0].shape[axis])[:: -1 if backwards else 1]:
        arguments, (output, new) = next(heard)
        state = arguments[1] if state is None else state
        now = map_structure(lambda x, t=step: x[:, t] if axis else x[t], inputs)
        given.append((arguments, (now, state)))
        state = new if lengths is None else map_structure(partial(advance, step), state, new)
        outputs.append(output)
    outputs = outputs[:: -1 if backwards else 1]
    return map_structure(lambda *each: paddle.stack(each, axis), *outputs), state


def watcher(wrapper: Any, inputs: Any, states: Any, lengths: Any) -> watch.Watching:
    cells = cells_of(wrapper)
    ragged = lengths is not None and len(set(lengths.tolist())) > 1
    if not watch.due(("wrapper", ragged, states is None)):
        return
    keys, calls = {(threading.get_ident(), id(cell)) for cell in cells.values()}, []  # type: ignore[var-annotated]
    _heard.update(dict.fromkeys(keys, calls))
    try:
        result = yield
    finally:
        for key in keys:
            del _heard[key]
    call, heard, given = layers.call_of("wrapper", wrapper), iter(calls), []  # type: ignore[var-annotated]
    with call.checking(), paddle.no_grad():
        tensors.require_full_precision(tensors.flat(result))
        each = [states] if len(cells) == 1 else states or (None, None)
        runs = [
            _by_hand(
                heard, bool(direction), int(not wrapper.time_major), inputs, state, lengths, given
            )
            for direction, state in zip(cells, each)
        ]
        joined = map_structure(lambda *both: paddle.concat(both, -1), *(run[0] for run in runs))
        got, want = (
            {
                **_arrays("output", own),
                **_arrays("argument of the cell", [pair[n] for pair in given]),
            }
            for n, own in enumerate([result, (joined, [run[1] for run in runs])])
        )
        call.judge(tensors.differences(got, want)[:3], "how it steps its cell")
