"""Follows one call to its backward pass, and then has a copy check it.

The copy is given the script's own outputs, and the gradients that the script's loss sent back to
them. So a fault counts only if it reaches the script's model.
"""

from __future__ import annotations

import contextlib
import os
from functools import partial
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from rnnbench_worker.audit import tensors
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.copies import Copy, Raised
from rnnbench_worker.audit.watch import Watching

_MOST_OPEN = 48

_open: list[Probe] = []
explained: dict[int, Any] = {}  # the parameters of calls that were found wrong, by their ids


class Seen(NamedTuple):
    outputs: list[Any]
    cotangents: list[Any]  # None for an output that got none

    @property
    def trained(self) -> bool:
        return any(cotangent is not None for cotangent in self.cotangents)

    @property
    def checked(self) -> str:
        return "outputs and gradients" if self.trained else "outputs"


class Probe:
    def __init__(self, call: Call, examine: Callable[[Seen], None], weights: Sequence[Any]) -> None:
        def in_the_copy(message: tuple[Seen, bool]) -> None:
            seen, backward_raised = message
            try:
                examine(seen)
            except Raised as error:
                if not backward_raised:
                    raise
                call.traits.add("backward")
                call.report("error", f"its backward pass raises {error}")

        self.copy, self.process = Copy(call, in_the_copy), os.getpid()
        self.seen, self._weights = Seen([], []), {id(weight): weight for weight in weights}
        self._hooks: list[Any] = []

    def _keep(self, index: int, gradient: Any) -> None:
        with contextlib.suppress(Exception):  # an output that was not used may get a blank one
            values = gradient.numpy()
            if self.seen.cotangents[index] is None and np.isfinite(values).all():
                self.seen.cotangents[index] = values

    def follow(self, result: Any) -> None:
        outputs = tensors.flat(result)
        self.seen = Seen([output.numpy() for output in outputs], [None] * len(outputs))
        for index, output in enumerate(outputs):
            if not output.stop_gradient and not any(output is o for o in outputs[:index]):
                self._hooks.append(output.register_hook(partial(self._keep, index)))
        _open.append(self)
        if not self._hooks:
            self.finish()
        if len(_own()) > _MOST_OPEN:
            _own()[0].finish()

    def finish(self, backward_raised: bool = False) -> None:
        _open.remove(self)
        for hook in self._hooks:
            hook.remove()
        if self.copy.finish((self.seen, backward_raised)):
            explained.update(self._weights)


def _own() -> list[Probe]:
    return [probe for probe in _open if probe.process == os.getpid()]


def probing(
    call: Call,
    examine: Callable[[Seen], None],
    weights: Sequence[Any],
    suspicion: str = "",
    during: Any = contextlib.nullcontext,
) -> Watching:
    """For a watcher to `yield from`."""
    probe = Probe(call, examine, weights)
    try:
        with call.running(suspicion), during():
            result = yield
        probe.follow(result)
    except BaseException:
        if probe not in _open:
            probe.copy.dismiss()
        raise


def waiting() -> list[Call]:
    return [probe.copy.call for probe in _own()]


def finish(only_trained: bool = False, backward_raised: bool = False) -> None:
    for probe in _own():
        if probe.seen.trained or not only_trained:
            probe.finish(backward_raised)
