"""Watches every operator: each call goes on the tape, and some have their values checked."""

from __future__ import annotations

import contextlib
import re
import sys
import types
from functools import partial
from typing import Any, Callable, Hashable, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import (
    calls,
    layers,
    parameters,
    references,
    tape,
    tensors,
    values,
    watch,
)
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.operation import Operation, split
from rnnbench_worker.audit.tape import Site

_METHODS = re.compile(
    r"__(?!init|new)\w+__|clone|contiguous|_copy_to|copy_|_new_shared_tensor|_tensor_use_gpudnn"
)
# Their operands give only a shape, or their results are none of the script's numbers.
_NO_VALUES = re.compile(r"(empty|full)_like|shape\w*|numel|print|coalesce_tensor_?|share_data_?")
# Running one of these again would need the other ranks, or do something twice.
_UNREPEATABLE = re.compile(
    r"c_\w+|all_(gather|reduce|to_all)_?|(broadcast|reduce|reduce_scatter)_?|(send|recv)_v2|barrier"
    r"|sync_\w+|mp_\w+|global_\w+|\w*run_\w+|py_func"
)
_NO_SLOPE = re.compile(r"fake_\w+|spectral_norm|cholesky|eigh|eigvalsh")
_MOST_INDICES = 4096  # that are looked at in every call
_Parameter = paddle.base.framework.EagerParamBase

_sites: dict[Hashable, Site] = {}
functions: list[Any] = []  # every one that a node may hold


def _places() -> list[Hashable]:
    """The caller's, and the user's own."""
    frame: Any = sys._getframe(4)
    while frame.f_back and calls.is_scaffolding(frame.f_code.co_filename):
        frame = frame.f_back
    caller = frame
    while frame.f_back and not calls.is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return [(f.f_code.co_filename, f.f_code.co_firstlineno, f.f_lasti) for f in (caller, frame)]


def _kind(tensor: Any, shape: tuple[int, ...]) -> Hashable:
    """A weight's shape stays, where a batch's may change for ever."""
    form = shape if isinstance(tensor, _Parameter) else len(shape)
    return form, tensor.dtype, tensor.stop_gradient, tensor.is_contiguous()


def new_call(name: str) -> Call:
    inside = layers.running()
    subject = name.strip("_").replace("getitem", "indexing").replace("setitem", "assignment")
    call = Call("operator", subject)
    call.traits.add(subject)
    if inside:
        call.subject += f" in {layers.label(inside[0])}"
        call.made_at = layers.made_at(inside[0])
    return call


def _leave_gradient_unchecked(call: Call, link: Any) -> None:
    call.unchecked("by design its gradient is not its slope, and there is no reference for it")


def _new_site(name: str, args: Any) -> Site:
    site = Site(new_call(name))
    switched_on = name in ("warpctc", "gumbel_softmax") and any(own is True for own in args)
    if switched_on or _NO_SLOPE.fullmatch(name):
        site.reference = partial(_leave_gradient_unchecked, site.call)
        site.has_slope = False
    return site


def has_drawn(state: Any) -> bool:
    then, now = (
        re.sub(r"0x\w+", "", str([*map(str, own)])) for own in (state, paddle.get_rng_state())
    )
    return then != now


def follow(
    function: Any,
    arguments: Any,
    kind: Hashable,
    new_site: Callable[[], Site],
    new_check: Callable[[Site, Operation, Sequence[Any]], Any],
    written: int | None = None,
) -> watch.Watching:
    """`new_check` is called before a call that is due. What it returns is given the outputs."""
    template, given = split(arguments)
    present = [tensor for tensor in given if tensor._is_initialized()]
    if not present or (written is not None and not given[written]._is_initialized()):
        return  # it makes a tensor from nothing
    shapes = tuple([tuple(tensor.shape) for tensor in present])
    key = *_places(), kind, tape.is_on(), tuple(map(_kind, present, shapes))
    site = _sites.get(key) or _sites.setdefault(key, new_site())
    due, check = site.sampler.due(shapes, while_there_is_time=True), None
    operation = Operation(function, template, written)
    operation.strided = [own._is_initialized() and not own.is_contiguous() for own in given]
    state = paddle.get_rng_state() if due or site.random else None
    inputs = tape.inputs_of(given, written) if tape.is_on() else None
    if inputs and not (written is not None and isinstance(inputs[written], tape.Leaf)):
        parameters.used([own.tensor for own in inputs if isinstance(own, tape.Leaf)], site.call)
    if due:
        watch.spend(1, given)
        with site.call.checking():
            check = new_check(site, operation, given)
    with site.call.running() if due else contextlib.nullcontext():
        outputs = operation.outputs(given, (yield watch.WHOLE))
    site.random |= due and has_drawn(state)
    operation.random = state if site.random else None
    if tape.is_on():
        tape.record(site, operation, given, inputs, outputs)
    if check:
        with site.call.checking(), paddle.no_grad():
            check(outputs)


def _data_kind(name: str, given: Sequence[Any]) -> Hashable:
    """What a fault may hang on: indices that repeat or count from the end, scores far apart."""
    if name in references.OF_SCORES:
        return references.has_large_gap(given[0])
    if name not in references.BY_INDEX:
        return None
    indices = (t for t in given[1:] if t.dtype in (paddle.int32, paddle.int64))
    small = (tensor.numpy() for tensor in indices if 1 < tensor.size <= _MOST_INDICES)
    return tuple((len(np.unique(own)) < own.size, bool(own.min() < 0)) for own in small)


def _watcher(name: str, function: Any, /, *args: Any, **kwargs: Any) -> watch.Watching:
    if not paddle.in_dynamic_mode():
        return
    in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
    written = None if not in_place else 1 if name == "assign_out_" and args[0] is not args[1] else 0
    looked_at = name in references.OF_SCORES or name in references.BY_INDEX
    data = _data_kind(name, tensors.flat(args)) if looked_at else None
    yield from follow(
        function,
        (args, kwargs),
        (name, data, tuple([own for own in args if type(own) is bool])),
        partial(_new_site, name, args),
        partial(values.prepare, name),
        written,
    )


def _unrepeatable(name: str, /, *args: Any, **kwargs: Any) -> watch.Watching:
    if paddle.in_dynamic_mode() and watch.due(name):
        new_call(name).unchecked("it cannot be run again")
    yield watch.WHOLE


def _wrapped(name: str, function: Any) -> Any:
    functions.append(function)
    if _UNREPEATABLE.fullmatch(name):
        return watch.watched(function, partial(_unrepeatable, name))
    return watch.watched(function, partial(_watcher, name, function))


class _Operators(types.ModuleType):
    """Whatever a library puts in an operator's place is checked as that operator."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, _wrapped(name, value) if callable(value) else value)


def start() -> None:
    paddle._C_ops.__class__ = _Operators
    wrappers = {
        id(function): _wrapped(name, function)
        for module in (paddle._C_ops, paddle._legacy_C_ops)
        for name, function in vars(module).items()
        if isinstance(function, types.BuiltinFunctionType) and not _NO_VALUES.fullmatch(name)
    }
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "paddle" and "libpaddle" not in name:
            own = vars(module)
            own.update({k: wrappers[id(v)] for k, v in own.items() if id(v) in wrappers})
    for name, method in list(vars(paddle.Tensor).items()):
        native = isinstance(method, types.MethodDescriptorType) and _METHODS.fullmatch(name)
        if native or name in ("__getitem__", "__setitem__"):
            watch.replace(paddle.Tensor, name, _wrapped(name, method))
