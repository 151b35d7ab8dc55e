"""Finds the call in which a step first left the finite numbers."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any, Callable, Sequence
from weakref import WeakValueDictionary

import numpy as np
import paddle

from rnnbench_worker.audit import calls, layers, tensors
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.chain import Chain
from rnnbench_worker.audit.tape import Leaf, Node, Output

_FORWARD = (
    "Keep its operands in range, as with a small epsilon or a clip, or lower the learning rate."
)
_BACKWARD = "Keep its operand off the point where its slope is infinite, as with a small epsilon."
_DATA = "Clean the data. A mask that is multiplied in does not remove a NaN."

_pending: list[tuple[Sequence[Any], Callable[[], None]]] = []
_spoiled: WeakValueDictionary[int, Any] = WeakValueDictionary()
_made: dict[int, Call] = {}  # by step: the first call that made a NaN of its data


def _has_nan(tensor: Any) -> bool:
    return (
        tensor.dtype in tensors.REALS
        and tensor._is_initialized()
        and bool(paddle.isnan(tensor).any())
    )


def _is_infinite(tensor: Any) -> bool:
    return tensor._is_initialized() and not tensors.is_finite(tensor)


def note_data(call: Call, operands: Sequence[Any], result: Any) -> None:
    """The tape has no calls on data alone, so these are noted as their values are checked."""
    arrays = (own for own in operands if own is not None)
    if np.isnan(result).any() and not any(np.isnan(own).any() for own in arrays):
        _made.setdefault(calls.steps, call)


def _in_data(call: Call) -> tuple[Call, str, str]:
    if calls.steps in _made:
        return _made[calls.steps], "a NaN first arises here", _FORWARD
    return call, "the data that it is given are not finite", _DATA


def _in_forward(chain: Chain, source: Output) -> tuple[Call, str, str]:
    """Follows a NaN back, and then the infinity that made it, unless that is a mask."""
    node = source.node
    while True:
        test = _has_nan if any(_has_nan(chain.value(own)) for own in node.inputs) else _is_infinite
        bad = [own for own in node.inputs if test(chain.value(own))]
        made = [own for own in bad if type(own) is Output]
        if not made or (
            test is _is_infinite and _has_nan(chain.value(source)) and _is_masked(chain, made[0])
        ):
            break
        source, node = made[0], made[0].node
    if bad and type(bad[0]) is Leaf:
        return node.site.call, f"{layers.label(bad[0].tensor)} is not finite", _FORWARD
    if bad and not made:
        return _in_data(node.site.call)
    word = "a NaN" if _has_nan(chain.value(source)) else "an infinity"
    return node.site.call, f"{word} first arises here", _FORWARD


def _is_masked(chain: Chain, source: Any) -> bool:
    """Whether its infinity comes from a constant."""
    while type(source) is Output:
        node: Node = source.node
        bad = [own for own in node.inputs if _is_infinite(chain.value(own))]
        if not bad:
            return "inf" in repr(node.operation and node.operation.template)
        source = bad[0]
    return type(source) is not Leaf


def origin(
    chain: Chain, roots: Sequence[Any], cotangents: Sequence[Any]
) -> tuple[Call, str, str] | None:
    """The call, what happens in it, and the remedy."""
    for root in roots:
        if type(root) is Output and _is_infinite(chain.value(root)):
            return _in_forward(chain, root)
    for link in chain.backward(roots, cotangents):
        if any(own is not None and not tensors.is_finite(own) for own in link.gradients):
            for source, value in zip(link.node.inputs, link.values):
                if _has_nan(value) and type(source) is Output:
                    return _in_forward(chain, source)
            if link.node.site.reference:
                with contextlib.suppress(Unchecked):
                    link.node.site.reference(link)
            if link.node.site.call.found_fault:
                return link.node.site.call, "", ""
            if any(map(_has_nan, link.values)):
                return _in_data(link.node.site.call)
            return link.node.site.call, "its gradient is the first that is not finite", _BACKWARD
    return None


def note(leaves: Sequence[Any], found: tuple[Call, str, str | None]) -> None:
    """It counts once it reaches the weights, since a script may well skip such a step."""
    call, what, remedy = found
    if call.found_fault:
        _spoiled.update({id(leaf): leaf for leaf in leaves})
        return
    own = Call("nan", call.subject, call.places, call.made_at)
    detail = f"{what}, at step {calls.steps + 1}, and it reaches the weights"
    _pending.append((leaves, partial(own.report, "wrong", detail, remedy=remedy)))
    report()


def are_reported(leaves: Sequence[Any]) -> bool:
    return any(id(leaf) in _spoiled for leaf in leaves)


def report() -> None:
    waiting, _pending[:] = _pending[:], []
    for leaves, say in waiting:
        if not all(map(tensors.is_finite, leaves)):
            _spoiled.update({id(leaf): leaf for leaf in leaves})
            say()
        elif not tensors.have_finite_gradients(leaves):
            _pending.append((leaves, say))
