"""Follows each parameter through the run, for training that cannot work however right its numbers."""

from __future__ import annotations

import weakref
from collections import defaultdict
from typing import Any, Callable, Iterable, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, layers, tape, tensors, watch
from rnnbench_worker.audit.calls import Call

_Parameter = paddle.base.framework.EagerParamBase
_MISSING = (
    "Assign it to an attribute of the model, or keep it in an nn.LayerList or nn.LayerDict, "
    "in __init__. If it is meant to stay as it is, set its stop_gradient."
)
_CUT = "Stay in Paddle, as with paddle.stack or paddle.concat. If the cut is meant, call .detach()."


class _History:
    def __init__(self, parameter: Any) -> None:
        self.parameter = weakref.ref(parameter)
        self.label = layers.label(parameter)
        self.used: Call | None = None
        self.missing_from: Any = None  # a weak reference to the model that uses it, and lacks it
        self.has_optimiser = self.stepped = self.learns = False
        self.waiting: tuple[Call, int, float] | None = None  # since that step, with that sum
        self.left_at: Call | None = None  # what it made went to NumPy there
        self.came_back = False


_histories: dict[int, _History] = {}
_left: list[_History] = []  # since the last backward pass
_if_spoiled: list[tuple[Sequence[Any], Callable[[], None]]] = []
count_step: Callable[[], None] = lambda: None  # noqa: E731


def _of(parameters: Iterable[Any]) -> list[_History]:
    found = []
    for parameter in parameters:
        if isinstance(parameter, _Parameter):
            own = _histories.get(id(parameter))
            if not own or own.parameter() is not parameter:
                own = _histories[id(parameter)] = _History(parameter)
            found.append(own)
    return found


def _names(histories: Iterable[_History]) -> str:
    return layers.listed(sorted(own.label for own in histories))


def used(leaves: Sequence[Any], call: Call, *inner: Any) -> None:
    new = [own for own in _of(leaves) if not own.used]
    running = layers.running(*inner) if new else []
    registered = set(map(id, running[-1].parameters())) if running else set()
    for own in new:
        own.used, own.label = call, layers.label(own.parameter())
        if running and id(own.parameter()) not in registered:
            own.missing_from = weakref.ref(running[-1])


def given_to_optimiser(parameters: Iterable[Any], stepped: bool = False) -> None:
    for own in _of(parameters):
        own.has_optimiser, own.stepped = True, own.stepped or stepped


def _sum(parameter: Any) -> float:
    return float(parameter.detach().astype("float32").sum()) if parameter._is_initialized() else 0


def _report_missing(histories: Sequence[_History]) -> None:
    by_place: dict[Any, list[_History]] = defaultdict(list)
    for own in histories:
        model = own.missing_from and own.missing_from()
        if model is not None and any(other.has_optimiser for other in _of(model.parameters())):
            by_place[layers.made_at(own.parameter()), layers.label(model)].append(own)
    for (made_at, model_name), together in by_place.items():
        first: Any = together[0].used
        detail = f"{model_name} uses {_names(together)}, but its parameters() lack them: they are neither trained nor saved"
        Call("parameters", model_name, first.places, made_at).report(
            "wrong", detail, remedy=_MISSING
        )
        for own in together:
            own.stepped = True  # no more need be said


def _changed_by_hand() -> bool:
    changed = []
    for own in list(_histories.values()):
        parameter = own.parameter()
        if own.waiting and not own.stepped and parameter is not None:
            call, _, before = own.waiting
            now = _sum(parameter)
            if now != before and now == now:
                changed.append(call)
                own.waiting = call, 2**62, now
    if changed and watch.due("by hand"):
        own_rule = (
            "the script changes its weights by a rule of its own, for which there is no reference"
        )
        Call("update", "the update", changed[0].places).unchecked(own_rule)
    return bool(changed)


def before_backward() -> None:
    _left.clear()
    _report_spoiled()
    if _changed_by_hand() and not any(own.stepped for own in list(_histories.values())):
        count_step()


def after_backward(leaves: Sequence[Any], call: Call) -> None:
    new = [own for own in _of(leaves) if not own.learns and tensors.has_gradient(own.parameter())]
    for own in new:
        own.learns, own.waiting = True, (call, calls.steps, _sum(own.parameter()))
    _report_missing([own for own in new if not own.has_optimiser])


def leaves_paddle(tensor: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """A watcher of `numpy` and `item`."""
    if not tensor.stop_gradient and not tensor.is_leaf and tape.is_on() and watch.due("numpy"):
        _note_leaving([tensor])
    yield from ()


def _note_leaving(given: Sequence[Any]) -> None:
    call = Call("parameters", "the way to the loss")
    for own in _of(tape.Graph(map(tape.source_of, given)).leaves.values()):
        if not own.learns:
            own.left_at = own.left_at or call
            _left.append(own)


def enters_paddle(data: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """A watcher of `to_tensor`, which keeps no gradient even of tensors."""
    if not paddle.in_dynamic_mode():
        return
    given = (
        []
        if isinstance(data, np.ndarray)
        else tensors.flat(data[:4] if isinstance(data, (list, tuple)) else data)
    )
    if any(not tensor.stop_gradient for tensor in given) and tape.is_on():
        _note_leaving(given)
    if (yield watch.WHOLE).dtype in tensors.REALS:
        for own in _left:
            own.came_back = True


def if_spoiled(leaves: Sequence[Any], call: Call, detail: str, remedy: str | None) -> None:
    """A script may well skip a step whose gradients are not finite."""
    detail = f"{detail}, and it reaches the weights"
    _if_spoiled.append((leaves, lambda: call.report("wrong", detail, remedy=remedy)))
    _report_spoiled(keep=True)


def are_spoiled(leaves: Sequence[Any]) -> bool:
    """And have been reported."""
    return any(id(leaf) in _spoiled for leaf in leaves)


_spoiled: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def mark_spoiled(leaves: Sequence[Any]) -> None:
    _spoiled.update({id(leaf): leaf for leaf in leaves})


def _report_spoiled(keep: bool = False) -> None:
    for leaves, report in _if_spoiled[:]:
        if not all(map(tensors.is_finite, leaves)):
            mark_spoiled(leaves)
            report()
        elif keep or not all(
            tensors.is_finite(own)
            for own in map(tensors.stored_gradient, leaves)
            if own is not None
        ):
            continue
        _if_spoiled.remove((leaves, report))


def finish() -> None:
    _report_spoiled()
    _changed_by_hand()
    idle, cut = defaultdict(list), defaultdict(list)
    for own in _histories.values():
        if own.waiting and not own.stepped and own.waiting[1] < calls.steps:
            idle[own.waiting[0]].append(own)
        elif own.left_at and own.has_optimiser and not own.learns and calls.steps:
            cut[own.left_at, own.came_back].append(own)
    for call, together in idle.items():
        Call("parameters", "what is not trained", call.places).unchecked(
            f"{_names(together)} get gradients, and no optimiser steps them. If that is meant, set their stop_gradient"
        )
    for (call, came_back), together in cut.items():
        detail = (
            f"{_names(together)} never get a gradient: what they compute leaves Paddle's graph here"
        )
        call.report("wrong" if came_back else "unsupported", detail, remedy=_CUT)
