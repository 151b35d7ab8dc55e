"""Watches a static graph: its `minimize`, each of its runs, and where it stops a gradient."""

from __future__ import annotations

from typing import Any, Generator

import numpy as np
import paddle

from rnnbench_worker.audit import calls, graph_values, layers, parameters, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.copies import Copy
from rnnbench_worker.audit.graph_training import (
    STEPS,
    Step,
    Training,
    cut_programs,
    traits_of,
    turn_passes_off,
)

_trainings: list[Training] = []


def minimize_watcher(
    optimizer: Any,
    loss: Any,
    startup_program: Any = None,
    parameters: Any = None,
    no_grad_set: Any = None,
) -> watch.Watching:
    earlier = [own for own in _trainings if own.program is loss.block.program]
    for own in earlier:
        own.finish()
        own.call.unchecked("its graph has several optimisers")
    if not earlier:
        _trainings.append(Training(optimizer, loss, startup_program, parameters, no_grad_set))
    yield watch.WHOLE


def _watch_fetches(call: Call, program: Any, feed: Any, fetch: Any, scope: Any) -> watch.Watching:
    def examine(got: list[Any]) -> None:
        turn_passes_off()
        want = paddle.static.Executor(paddle.CPUPlace()).run(program, feed, fetch, scope=scope)
        got_named, want_named = (
            {f"fetch {n + 1}": v for n, v in enumerate(own)} for own in (got, want)
        )
        call.judge(
            tensors.differences(got_named, want_named),
            "what it fetches, against a run with no passes",
        )

    copy, result = Copy(call, examine), None
    try:
        with call.running():
            result = yield watch.WHOLE
    finally:
        if result and all(isinstance(value, np.ndarray) for value in result):
            copy.finish(result)
        else:
            copy.dismiss()


def run_watcher(
    executor: Any,
    program: Any = None,
    feed: Any = None,
    fetch_list: Any = None,
    *_: Any,
    **more: Any,
) -> Generator[Any, Any, bool]:
    """Returns whether the run was a step of training."""
    program = getattr(program, "_program", program) or paddle.static.default_main_program()
    scope = more.get("scope") or paddle.static.global_scope()
    trained = yield from _watch_run(executor, program, feed, fetch_list, scope)
    for own in _trainings:
        if program is own.program:
            own.note_step(scope)
        if (program is own.startup or program is own.program) and len(own.steps) < STEPS:
            with paddle.static.scope_guard(scope):
                own.note_state()
    return trained


def _watch_run(
    executor: Any, program: Any, feed: Any, fetch_list: Any, scope: Any
) -> Generator[Any, Any, bool]:
    training = next((own for own in _trainings if own.program is program), None)
    fed = feed[0] if isinstance(feed, list) else feed or {}
    arrays = {name: np.array(value) for name, value in fed.items()} if training else {}
    kind = tuple((own.any(), own.ndim == 1 and len(np.unique(own)) > 1) for own in arrays.values())
    recorded = bool(training and training.copy and training.wants(kind))
    checked = bool(fetch_list) and watch.due("graph", id(program))
    if not (recorded or checked):
        yield watch.WHOLE
        return training is not None
    call = Call("graph", "Executor.run")
    call.traits = traits_of(program)
    if (
        not executor.place
        or "cpu" not in str(executor.place).lower()
        or "py_reader" in str(program)
    ):
        call.unchecked("it is not on the CPU, or is fed by a reader")
        recorded = checked = False
    with paddle.static.scope_guard(scope):
        before = training.values() if training and recorded else {}
        loaded = training.loaded_state() if training and recorded else {}
    if checked:
        yield from _watch_fetches(call, program, feed, fetch_list, scope)
    else:
        yield watch.WHOLE
    if training and recorded:
        with paddle.static.scope_guard(scope):
            after = training.values()
        rate = float(training.optimizer.get_lr())
        step = Step(calls.steps, arrays, rate, before, after, loaded)
        training.steps = [*training.steps, step][:STEPS]
        training.by_kind.setdefault(kind, step)
    return training is not None


def _note_cut(value: Any) -> None:
    places = (place for place in calls.stack() if not calls.is_scaffolding(place[0]))
    if not (value.stop_gradient or value.persistable) and "/paddle/" not in next(places)[0]:
        cut_programs.append(value.block.program)


def _detached(value: Any) -> watch.Watching:
    _note_cut(value)
    yield


def watch_cuts() -> None:
    """A gradient that the script stops differs from the loss's slope, and rightly."""
    for kind in graph_values.VARIABLES:
        own = vars(kind).get("stop_gradient")

        def assign(value: Any, stop: bool, own: Any = own) -> None:
            if stop:
                _note_cut(value)
            own.fset(value, stop)

        if own:
            watch.replace(kind, "stop_gradient", property(own.fget, assign))
        if hasattr(kind, "detach"):
            watch.patch(kind, "detach", _detached)


def finish() -> None:
    given = {name for training in _trainings for name in training.given}
    for training in _trainings:
        idle = [p.name for p in training.trainable if p.name not in given]
        if idle and training.steps:
            reason = f"no optimiser steps {layers.listed(idle)}. {parameters.IF_MEANT}"
            Call("parameters", training.call.subject, training.call.places).unchecked(reason)
        training.finish()
