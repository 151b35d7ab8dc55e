"""Follows each parameter through the run, to find those that are used and never trained."""

from __future__ import annotations

import weakref
from collections import defaultdict
from typing import Any, Iterable, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, layers, steps, tape, tensors, watch
from rnnbench_worker.audit.calls import Call

_Parameter = paddle.base.framework.EagerParamBase
IF_MEANT = "If they are meant to stay as they are, set their stop_gradient."
_MISSING = (
    "are not in its parameters(), so they are neither trained nor saved",
    f"In __init__, keep the layer in an attribute, an nn.LayerList or an nn.LayerDict. {IF_MEANT}",
)
_LATE = (
    "were made after its optimiser, which never steps them",
    f"Make the optimiser again, once the model is complete. {IF_MEANT}",
)
_CUT = "Stay in Paddle, as with paddle.stack or paddle.exp. If the cut is meant, call .detach()."
_BY_HAND = "the script changes its weights by a rule of its own, for which there is no reference"


class _History:
    def __init__(self, parameter: Any) -> None:
        self.parameter, self.made_at = weakref.ref(parameter), layers.made_at(parameter)
        self.label, self.model_name = layers.label(parameter), ""
        self.used: Call | None = None
        self.others: Sequence[_History] = ()  # of the model that uses it
        self.optimised_at = 0  # by `layers.tick`
        self.born = layers.born(parameter)
        self.stepped = self.changed_by_hand = False
        self.first_gradient: tuple[Call, int] | None = None  # and the step
        self.sum = 0.0
        self.came_back = False  # from NumPy, or from a Python number


_histories: dict[int, _History] = {}
_waiting: list[_History] = []  # have had a gradient, and no optimiser's step
_cut_at: dict[_History, Call] = {}  # where it left Paddle, before a backward pass
_left: list[tuple[_History, Call]] = []  # since the last backward pass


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
    return layers.listed(sorted({own.label for own in histories}))


def used(leaves: Iterable[Any], call: Call, *inner: Any) -> None:
    new = [own for own in _of(leaves) if not own.used]
    running = layers.running(*inner) if new else []
    others = _of(running[-1].parameters()) if running else []
    for own in new:
        own.used, own.label, own.others = call, layers.label(own.parameter()), others
        own.model_name = layers.label(running[-1]) if running else ""


def given_to_optimiser(parameters: Iterable[Any], stepped: bool = False) -> None:
    for own in _of(parameters):
        own.optimised_at, own.stepped = own.optimised_at or layers.tick(), own.stepped or stepped


def _sum(parameter: Any) -> float:
    return float(np.nan_to_num(float(parameter.detach().astype("float32").sum())))


def _have_changed() -> list[_History]:
    """Of those that wait, since this was last asked."""
    _waiting[:], changed = [own for own in _waiting if not own.stepped], []
    for own in _waiting[:]:
        parameter = own.parameter()
        if parameter is not None and (now := _sum(parameter)) != own.sum:
            own.sum, own.changed_by_hand = now, True
            changed.append(own)
    return changed


def before_backward() -> None:
    for own, call in _left:
        _cut_at.setdefault(own, call)
    _left.clear()
    changed = _have_changed()
    if changed and not any(own.optimised_at for own in list(_histories.values())):
        steps.count()


def after_backward(leaves: Sequence[Any], call: Call) -> None:
    for own in _of(leaves):
        if not own.first_gradient and tensors.has_gradient(own.parameter()):
            own.first_gradient, own.sum = (call, calls.steps), _sum(own.parameter())
            _waiting.append(own)


def _note_leaving(given: Sequence[Any]) -> None:
    call, in_a_model = Call("parameters", "a conversion"), bool(layers.running())
    for own in _of(tape.Graph(map(tape.source_of, given)).leaves.values()):
        if not own.first_gradient:
            own.came_back |= in_a_model  # which has no other use for it
            own.label = layers.label(own.parameter())
            _left.append((own, call))


def leaves_paddle(tensor: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """A watcher of `numpy` and `item`, on which `float` and `tolist` are built too."""
    learns = not tensor.stop_gradient and tape.is_on()
    # A whole weight is read to be saved or shown.
    if learns and (tensor.size == 1 or not tensor.is_leaf) and watch.due("numpy"):
        _note_leaving([tensor])
    yield from ()


def enters_paddle(data: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    """A watcher of `to_tensor`, which keeps no gradient even of tensors."""
    if not paddle.in_dynamic_mode():
        return
    given = tensors.flat(data[:4] if isinstance(data, (list, tuple)) else data)
    if any(not tensor.stop_gradient for tensor in given) and tape.is_on():
        _note_leaving(given)
    if (yield watch.WHOLE).dtype in tensors.REALS:
        for own, _ in _left:
            own.came_back = True


def _mistake(own: _History) -> tuple[str, str] | None:
    """What keeps it from the optimiser that trains the rest of its model."""
    since = [other.optimised_at for other in own.others if other.optimised_at]
    if own.optimised_at or not since:
        return None
    return _MISSING if own not in own.others else _LATE if own.born > max(since) else None


def _report_untrained() -> None:
    groups: dict[Any, list[_History]] = defaultdict(list)
    for own in _waiting:
        assert own.first_gradient
        backward, step = own.first_gradient
        if own.changed_by_hand:
            Call("update", "the update", backward.places).unchecked(_BY_HAND)
        elif step < calls.steps:
            mistake = _mistake(own)
            place = (own.used or backward) if mistake else backward
            made_at = own.made_at if mistake else None
            groups[mistake, own.model_name, tuple(place.places), made_at].append(own)
    for (mistake, model, places, made_at), together in groups.items():
        call, names = Call("parameters", model or "the model", places, made_at), _names(together)
        if mistake:
            call.report("wrong", f"it uses {names}. They {mistake[0]}", remedy=mistake[1])
        else:
            call.unchecked(f"{names} get gradients, and no optimiser steps them. {IF_MEANT}")


def finish() -> None:
    _have_changed()
    _report_untrained()
    cut = defaultdict(list)
    for own, left_at in _cut_at.items():
        if own.optimised_at and not own.first_gradient and calls.steps:
            cut[left_at, own.came_back].append(own)
    for (call, came_back), together in cut.items():
        detail = f"{_names(together)} never get a gradient: the way to the loss is cut here"
        call.report("wrong" if came_back else "unsupported", detail, remedy=_CUT)
