"""Records how each tensor that can learn came about, so that a step can be worked out again.

It keeps the calls and their constants, and no results. A write in place becomes a call that
returns a new tensor, and so does its effect on each view of the same memory.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from functools import partial
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.operation import Operation, set_apart, split

next_serial = itertools.count().__next__


class Site:
    """The calls of one kind at one place."""

    def __init__(self, call: Call) -> None:
        self.call, self.sampler = call, watch.Sampler(first=1)
        self.random = False
        self.new = True  # to the check of gradients
        # For a call that is not made again just as it ran: if the gradients that come through it
        # are not those of the tape, this says what that means.
        self.blame: Callable[..., None] | None = None
        self.may_differ = False  # because the script has its own backward
        self.reference: Callable[..., None] | None = None  # checks its gradients by name
        self.has_slope = True  # to hold them against


class Node:
    """With no operation, it stands for a tensor that came about unseen, and holds its value."""

    __slots__ = ("forced", "inputs", "operation", "serial", "site")

    def __init__(self, site: Site, operation: Operation | None, inputs: Sequence[Any]) -> None:
        self.serial, self.site, self.operation = next_serial(), site, operation
        self.inputs = inputs  # each an Output, a Leaf or a constant tensor
        self.forced: dict[int, Any] = {}  # gradients that the script's hooks have put in


class Output(NamedTuple):
    node: Node
    number: int


class Leaf:
    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor


class _Memory:
    """What a tensor and its views share."""

    def __init__(self, whole: Any, source: Output | None) -> None:
        self.whole, self.source, self.writes = whole.detach(), source, 0


class _Known:
    __slots__ = ("learned", "memory", "reference", "source", "writes")

    def __init__(self, tensor: Any) -> None:
        self.reference = weakref.ref(tensor, partial(_known.pop, id(tensor)))
        self.source: Output | None = None
        self.learned = False  # as Paddle had it, so that a later `stop_gradient` can be told
        self.memory: _Memory | None = None
        self.writes = 0


class _Thread(threading.local):
    through = False  # in a PyLayer's forward, where Paddle keeps no graph and we do


_known: dict[int, _Known] = {}
thread = _Thread()
_sites: dict[Any, Site] = {}


def is_on() -> bool:
    return bool(thread.through or paddle.is_grad_enabled())


def _of(tensor: Any) -> _Known:
    return _known.get(id(tensor)) or _known.setdefault(id(tensor), _Known(tensor))


def _layout(tensor: Any) -> tuple[int, list[int], list[int]]:
    return tensor.data_ptr() // tensor.element_size(), list(tensor.shape), tensor.get_strides()


def _positions(whole: Any, part: Any) -> Any:
    """Of a view's elements among those of the whole, given the two layouts."""

    def addresses(start: int, shape: list[int], strides: list[int]) -> Any:
        steps = np.ix_(*(np.arange(n) * stride for n, stride in zip(shape, strides)))
        return np.ravel(start + sum(steps))

    every = addresses(*whole)
    order = np.argsort(every, kind="stable")
    return paddle.to_tensor(order[np.searchsorted(every, addresses(*part), sorter=order)])


def _read(whole: Any, layouts: Any) -> Any:
    return paddle.gather(whole.flatten(), _positions(*layouts)).reshape(layouts[1][1])


def _write(whole: Any, part: Any, layouts: Any) -> Any:
    return paddle.scatter(whole.flatten(), _positions(*layouts), part.flatten()).reshape(
        whole.shape
    )


def _same(value: Any) -> Any:
    return value.clone()


def _made_by(site: Site, function: Any, sources: Sequence[Any], *more: Any) -> Output:
    template = split([paddle.Tensor() for _ in sources])[0]
    return Output(Node(site, Operation(function, ([*template, *more], {})), sources), 0)


def _blame_the_view(call: Call, detail: str, *given: Any, **more: Any) -> None:
    call.traits.add("through a view")
    remedy = "Write to the tensor itself, as in y[n, k:] = 0, or make a new one with paddle.where."
    detail = f"the backward pass misses this write to memory that a view shares\n{detail}"
    call.report("wrong", detail, *given, remedy=remedy, **more)


def _site_of_writes(site: Site) -> Site:
    own = site_of(site.call, "write")
    own.blame = partial(_blame_the_view, site.call)
    return own


def site_of(call: Call, kind: Any = None) -> Site:
    return _sites.setdefault((call.subject, tuple(call.places), kind), Site(call))


def unseen(tensor: Any, site: Site | None = None) -> Output:
    site = site or site_of(Call("gradient", "a tensor that is used here"))
    return Output(Node(site, None, [tensor.detach()]), 0)


def source_of(tensor: Any) -> Output | Leaf | None:
    """None for a constant."""
    known, stopped = _known.get(id(tensor)), tensor.stop_gradient
    if known:
        memory = known.memory
        behind = memory and known.writes != memory.writes
        if behind and memory and memory.source and tensor._is_shared_buffer_with(memory.whole):
            layouts = _layout(memory.whole), _layout(tensor)
            read = _made_by(memory.source.node.site, _read, [memory.source], layouts)
            known.source, known.writes = read, memory.writes
        if known.source and not (stopped and known.learned):
            return known.source if known.source.node.inputs else unseen(tensor)
    if stopped or tensor.dtype not in tensors.CONTINUOUS:
        return None
    return Leaf(tensor) if tensor.is_leaf else unseen(tensor)


def link(tensor: Any, source: Output | None) -> None:
    known = _of(tensor)
    known.source, known.learned = source, not tensor.stop_gradient


def mark(tensor: Any, source: Any, site: Site) -> None:
    """Have the tensor's gradient pass through a node of that site."""
    link(tensor, _made_by(site, _same, [source]))


def inputs_of(given: Sequence[Any], written: int | None) -> list[Any] | None:
    """Before a call. None if nothing in it can learn."""
    sources = [source_of(tensor) for tensor in given]
    if not any(sources):
        return None
    return [own or set_apart(t, n == written) for n, (own, t) in enumerate(zip(sources, given))]


def _note_write(target: Any, site: Site) -> None:
    known = _of(target)
    memory = known.memory
    if memory and not target._is_shared_buffer_with(memory.whole):
        known.memory = None
    elif memory and known.source and target.size:
        # What a constant held where it was written no longer matters.
        whole = memory.source or memory.whole.clone()
        layouts = _layout(memory.whole), _layout(target)
        memory.source = _made_by(_site_of_writes(site), _write, [whole, known.source], layouts)
        known.writes = memory.writes = memory.writes + 1


def _note_view(view: Any, base: Any, source: Any) -> None:
    if not isinstance(source, Leaf):
        known = _of(base)
        if not known.memory:
            known.memory = _Memory(base, source if isinstance(source, Output) else None)
            known.writes = 0
        _of(view).memory, _of(view).writes = known.memory, known.memory.writes


def record(
    site: Site, operation: Operation, given: Sequence[Any], inputs: Any, outputs: Sequence[Any]
) -> None:
    node = inputs and Node(site, operation, inputs)
    for number, output in enumerate(outputs):
        if output.dtype not in tensors.CONTINUOUS or not output._is_initialized():
            continue
        is_written = number == 0 and operation.written is not None
        # An operand that is handed back stays what it was, as does a weight that is initialised.
        if (
            (output.is_leaf and not output.stop_gradient)
            if is_written
            else id(output) in map(id, given)
        ):
            continue
        if node:
            link(output, Output(node, number))
        if is_written:
            _note_write(output, site)
        elif output._is_shared_buffer_with(given[0]):
            _note_view(output, given[0], inputs and inputs[0])


class Graph:
    """All that some tensors came from."""

    def __init__(self, sources: Iterable[Any]) -> None:
        self.leaves: dict[int, Any] = {}
        found, waiting = set(), list(sources)
        while waiting:
            source = waiting.pop()
            if type(source) is Leaf:
                self.leaves[id(source.tensor)] = source.tensor
            elif type(source) is Output and source.node not in found:
                found.add(source.node)
                waiting += source.node.inputs
        self.nodes = sorted(found, key=lambda node: node.serial)

    def release(self) -> None:
        """A sum of losses would otherwise keep every batch."""
        for node in self.nodes:
            node.inputs, node.operation = (), None
            node.forced.clear()


def latest() -> list[Node]:
    """Those that a tensor still stands for."""
    known = list(_known.values())
    sources = [own.source for own in known] + [own.memory.source for own in known if own.memory]
    return [source.node for source in sources if source]
