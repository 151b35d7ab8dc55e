"""Checks a whole forward pass, by letting copies go on with the script as far as `backward`.

That shows whether the loss depends on a parameter that got no gradient, and whether `recompute`
changed any gradient.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Callable

import numpy as np
import paddle

from rnnbench_worker.audit import copies, probes, reruns, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.copies import Copy
from rnnbench_worker.audit.tensors import Unchecked

_MOST_LAYERS = 12  # that are tried one by one
_STEPS = 4  # in which a parameter must get no gradient, since a script may train parts in turn
_TRIES = 8  # passes that are kept for an optimiser that has yet to step

_current: Pass | None = None
_open: list[Pass] = []
_wanted = _TRIES
at_backward: list[Callable[[Any, Any], None]] = []  # in a copy that has gone on with the script


def _rerun(prepare: Callable[[], None], read: Callable[[Any, Any], Any]) -> Any:
    """`read` is given the loss, and a function that runs the backward pass."""

    def go_on() -> None:
        prepare()
        at_backward.append(lambda loss, backward: copies.answer(read(loss, backward)))
        raise copies.Resumed

    return copies.aside(go_on)


def _loss_with(nudged: list[Any], sign: int) -> Any:
    def nudge() -> None:
        rng = np.random.RandomState(0)
        for parameter in nudged:
            value = parameter.numpy()
            change = 0.05 * (tensors.typical(value) or 1) * rng.standard_normal(value.shape)
            parameter.set_value((value + sign * change).astype(value.dtype))

    return _rerun(nudge, lambda loss, backward: loss.numpy().astype(float).sum())


def _effect(parameters: list[Any]) -> float:
    """On the loss, as a share of it. Taking both sides leaves out what is of second order."""
    up, down = (_loss_with(parameters, sign) for sign in (1, -1))
    return float(abs(up - down) / (abs(up) + abs(down) + 1e-30))


def _examine_suspects(call: Call, suspects: set[int]) -> None:
    if _loss_with([], 0) != _loss_with([], 0):
        raise Unchecked("some parameters get no gradient, and the loss differs from run to run")
    parameters = [p for p in tensors.every_parameter() if id(p) in suspects]
    layers = defaultdict(list)
    for parameter in sorted(parameters, key=watch.label):
        layers[watch.label(parameter).rpartition(".")[0]].append(parameter)
    tried = list(layers.values())[:_MOST_LAYERS] if _effect(parameters) > 1e-6 else []
    names = [watch.label(p) for own in tried if _effect(own) > 1e-6 for p in own]
    if not names:
        return call.report(
            "pass", f"{len(suspects)} get no gradient, and the loss does not depend on them"
        )
    detail = f"the loss depends on {', '.join(names)}, yet they get no gradient"
    return call.report("wrong", detail, names)


def _examine_recompute(call: Call) -> None:
    def plainly() -> None:
        def call_it(function: Any, *args: Any, **kwargs: Any) -> Any:
            own = ("preserve_rng_state", "use_reentrant", "offload_indices")
            return function(*args, **{k: v for k, v in kwargs.items() if k not in own})

        paddle.distributed.fleet.recompute.recompute = call_it

    def read(loss: Any, backward: Any) -> Any:
        backward()
        return {"loss": loss.numpy(), **reruns.gradients()}

    got, want = _rerun(lambda: None, read), _rerun(plainly, read)
    call.judge(reruns.differences(got, want), "gradients, against those without recompute")


class Pass:
    """From a model's call to the optimisers' steps."""

    def __init__(self) -> None:
        self.suspects: set[int] = set()
        self.tracked: dict[int, bool] = {}  # by parameter: whether it was used outside `no_grad`
        self.recomputed: Call | None = None
        self.converted: list[Any] = []
        self.steps = 0
        self.call = Call("gradient", "")
        self.copy = Copy(self.call, self._examine)

    def _examine(self, message: tuple[set[int], Call, Call | None]) -> None:
        suspects, call, recomputed = message
        tensors.hold_everything()
        vars(self.call).update(vars(call))
        if recomputed:
            with copies.reporting(recomputed):
                _examine_recompute(recomputed)
        if suspects and not (recomputed and recomputed.found_fault):
            _examine_suspects(self.call, suspects)

    def finish(self) -> None:
        _open.remove(self)
        suspects = self.suspects - probes.explained.keys()
        if suspects or self.recomputed:
            self.call.traits.update(*map(reruns.graph_traits, self.converted))
            self.copy.finish((suspects, self.call, self.recomputed))
        else:
            self.copy.dismiss()


def want_one() -> None:
    global _wanted
    _wanted = _TRIES


def model_called(model: Any) -> None:
    global _current, _wanted
    if _current and _current.steps:
        _current = None
    if _current or not _wanted or not paddle.is_grad_enabled() or copies.inside():
        return
    if not tensors.obstacle(model.parameters() if isinstance(model, paddle.nn.Layer) else []):
        _wanted -= 1
        _current = Pass()
        _open.append(_current)


def layer_called(layer: Any) -> None:
    if _current:
        for parameter in layer._parameters.values():
            key = id(parameter)
            _current.tracked[key] = _current.tracked.get(key, False) or paddle.is_grad_enabled()


def converted_called(converted: Any) -> None:
    if _current and paddle.is_grad_enabled() and converted not in _current.converted:
        _current.converted.append(converted)
        note("converted" if converted._is_train_mode() else "converted in eval mode")


def note(trait: str) -> None:
    if _current:
        _current.call.traits.add(trait)


def recompute_watcher(function: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    if _current and not _current.recomputed and watch.due("recomputed"):
        name = watch.label(function) if isinstance(function, paddle.nn.Layer) else "recompute"
        _current.recomputed = Call("recomputed", name)
        fixed = all(tensor.stop_gradient for tensor in tensors.flat(args))
        _current.recomputed.traits.add("fixed input" if fixed else "learning input")
    yield


def _lacks_gradient(parameter: Any) -> bool:
    gradient = tensors.gradient(parameter)
    return not (gradient and gradient.values.any())


def stepping(name: str, parameters: list[Any], first: bool) -> None:
    """Before an optimiser's step."""
    for own in _open:
        own.suspects -= {
            id(p) for p in parameters if id(p) in own.suspects and not _lacks_gradient(p)
        }
        own.steps += 1
    if first and not tensors.obstacle(parameters):
        call = Call("gradient", f"what {name} trains")
        # What the script runs only under `no_grad`, it means not to train.
        meant = (p for p in parameters if not _current or _current.tracked.get(id(p), True))
        lacking = {id(p) for p in meant if _lacks_gradient(p)}
        if not lacking:
            call.report("pass", "each gets a gradient")
        elif not _current:
            call.unchecked(f"{len(lacking)} get no gradient, and no layer's call led to the loss")
        else:
            _current.suspects |= lacking
            _current.call.subject, _current.call.places = call.subject, call.places
    for own in [own for own in _open if own.steps >= _STEPS]:
        own.finish()


def finish() -> None:
    for own in list(_open):
        own.finish()
