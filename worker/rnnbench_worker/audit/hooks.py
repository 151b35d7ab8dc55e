"""Where a gradient is not Paddle's own work alone: in hooks, in a PyLayer, and between ranks."""

from __future__ import annotations

import contextlib
import sys
import threading
from functools import partial
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, layers, tape, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.tensors import Gradient

_OWN_BACKWARD = "a gradient through it is not the loss's slope, which is right only if you mean it"


class _Thread(threading.local):
    arrived: dict[int, list[Gradient]] | None = None  # by leaf, in a pass that is being checked
    outside: tuple[bool, ...] = ()  # `tape.thread.through`, before each `no_grad` that is open


_thread = _Thread()
_REGISTER = paddle.Tensor.register_hook
_ENTER, _EXIT = paddle.no_grad.__enter__, paddle.no_grad.__exit__


def _note_arrival(key: int, gradient: Any) -> None:
    if _thread.arrived is not None and key not in _thread.arrived:
        _thread.arrived[key] = list(filter(None, [tensors.as_gradient(gradient)]))


def _on_leaf(key: int, hook: Any, gradient: Any) -> Any:
    _note_arrival(key, gradient)
    return hook(gradient)


def _on_the_way(source: tape.Output, hook: Any, gradient: Any) -> Any:
    if _thread.arrived is None or not gradient._is_initialized():
        return hook(gradient)
    arrived = gradient.clone()
    result = hook(gradient)
    leaves = gradient if result is None else result
    if not np.array_equal(arrived.numpy(), leaves.numpy()):
        source.node.forced[source.number] = leaves.detach().clone()
    return result


def _register_hook(tensor: Any, hook: Any) -> Any:
    """What a hook does is the script's choice, so it is taken as given."""
    source = None
    if not watch.is_muted():
        with watch.muted():
            source = tape.source_of(tensor)
    if isinstance(source, tape.Output):
        hook = partial(_on_the_way, source, hook)
    elif source:
        hook = partial(_on_leaf, id(tensor), hook)
    return _REGISTER(tensor, hook)


def _among_ranks() -> bool:
    return bool(paddle.distributed.is_initialized() and paddle.distributed.get_world_size() > 1)


@contextlib.contextmanager
def listening(leaves: Sequence[Any]) -> Iterator[dict[int, list[Gradient]]]:
    """Yields the gradients that reach leaves, where hooks or other ranks then change them."""
    shared = leaves if _among_ranks() else ()
    handles = [_REGISTER(leaf, partial(_note_arrival, id(leaf))) for leaf in shared]
    _thread.arrived = {}
    try:
        yield _thread.arrived
    finally:
        _thread.arrived = None
        for handle in handles:
            handle.remove()


def log_exchange(
    leaves: Sequence[Any],
    before: Mapping[int, list[Gradient]],
    arrived: Mapping[int, list[Gradient]],
) -> None:
    """The harness has all the ranks' logs, and sees whether they ended with their mean."""

    def projected(leaf: Any, terms: Sequence[Gradient]) -> float:
        weights = tensors.noise(leaf.shape, np.random.default_rng(0))
        return sum(
            float(np.sum(g.values * (weights if g.rows is None else weights[g.rows])))
            for g in terms
        )

    if _among_ranks() and not calls.steps:
        shares = {
            f"{layers.label(leaf)} ({leaf.name})": [
                projected(leaf, [*before.get(id(leaf), ()), *arrived.get(id(leaf), ())]),
                projected(leaf, list(filter(None, [tensors.gradient(leaf)]))),
            ]
            for leaf in leaves
        }
        Call("gradient", "the ranks' exchange").write("exchange", projections=shares)


def _leave_unchecked(call: Call, *given: Any, **more: Any) -> None:
    call.unchecked(_OWN_BACKWARD)


def _pylayer(kind: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    if not (paddle.in_dynamic_mode() and tape.is_on()):
        return
    outer, tape.thread.through = tape.thread.through, True
    try:
        outputs = tensors.flat((yield))
    finally:
        tape.thread.through = outer
    if "Recompute" in kind.__name__ and kind.__module__.startswith("paddle."):
        site = tape.site_of(Call("recomputed", "recompute"))
        fixed = all(tensor.stop_gradient for tensor in tensors.flat(args))
        site.call.traits.add("fixed input" if fixed else "learning input")
        site.blame = partial(site.call.report, "wrong")
    else:
        site = tape.site_of(Call("gradient", kind.__name__))
        site.blame, site.may_differ = partial(_leave_unchecked, site.call), True
    for output in outputs:
        source = tape.source_of(output)
        if isinstance(source, tape.Output) and not source.node.operation:
            tape.link(output, tape.unseen(output, site))
        elif source:
            tape.mark(output, source, site)


def _enter_no_grad(manager: Any) -> Any:
    """In a PyLayer this is the script's own cut, unless `recompute` makes it."""
    _thread.outside += (tape.thread.through,)
    tape.thread.through &= "/fleet/recompute/" in sys._getframe(1).f_code.co_filename
    return _ENTER(manager)


def _exit_no_grad(manager: Any, *error: Any) -> Any:
    *others, tape.thread.through = _thread.outside or (False,)
    _thread.outside = tuple(others)
    return _EXIT(manager, *error)


def start() -> None:
    native = vars(paddle.base.core.eager.PyLayer)["apply"]
    watch.replace(paddle.autograd.PyLayer, "apply", classmethod(watch.watched(native, _pylayer)))
    watch.replace(paddle.Tensor, "register_hook", _register_hook)
    paddle.no_grad.__enter__, paddle.no_grad.__exit__ = _enter_no_grad, _exit_no_grad
