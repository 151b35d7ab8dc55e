"""Compares one step of an optimiser with what its settings call for."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping
from weakref import WeakKeyDictionary

import numpy as np

from rnnbench_worker.audit import layers, tables
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.expected_updates import OWN_RULE, ExpectedUpdates
from rnnbench_worker.audit.tensors import Gradient
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.reference.optimisers import DEFAULT_SETTINGS

expected: WeakKeyDictionary[Any, ExpectedUpdates] = WeakKeyDictionary()


def _traits(own: ExpectedUpdates, settings: Mapping[str, Any], sparse: bool) -> set[str]:
    found = {
        own.name: True,
        type(settings.get("grad_clip")).__name__: settings.get("grad_clip") is not None,
        "sparse": sparse,
        "tensor betas": any(hasattr(settings.get(name), "numpy") for name in ("beta1", "beta2")),
        "rescaled": settings.get("rescale_grad", 1) != 1,
    }
    return {name for name, holds in found.items() if holds}


class Step:
    """Made before the step. Each table gets a result of its own, and the rest share one."""

    def __init__(self, call: Call, optimizer: Any, traits: Iterable[str] = ()) -> None:
        self.call, self._optimizer, self._traits = call, optimizer, set(traits)
        call.traits |= self._traits
        self._expected: list[tuple[Call, Any, Any, Any, Any]] = []

    def expect(
        self, gradient_of: Callable[[Any], Gradient | None], value_of: Any, parameters: Any = None
    ) -> None:
        own = expected.get(self._optimizer)
        if own is None:
            raise Unchecked(OWN_RULE)
        own.require_stock(self._optimizer)
        for group, settings in own.groups(self._optimizer, parameters):
            gradients = {id(p): gradient_of(p) for p in group if not p.stop_gradient}
            if not all(np.isfinite(g.values).all() for g in gradients.values() if g):
                raise Unchecked("its gradients are not finite")
            sparse = {key for key, g in gradients.items() if g and g.rows is not None}
            self.call.traits |= _traits(own, settings, bool(sparse))
            for parameter, rows, before, update in own.expect(
                self._optimizer, group, settings, gradients, value_of
            ):
                call = self.call
                if id(parameter) in sparse or id(parameter) in tables.lookups:
                    call = self._of_table(parameter, own, settings)
                    call.traits = self._traits | _traits(own, settings, id(parameter) in sparse)
                call.traits.update(["lost regularizer"] if own.lost_regularizer(parameter) else [])
                self._expected.append((call, parameter, rows, before, update))

    def _of_table(self, weight: Any, own: ExpectedUpdates, settings: Mapping[str, Any]) -> Call:
        lookup = tables.lookups.get(id(weight))
        table = lookup.call if lookup else Call("table", layers.label(weight), ())
        subject = f"{table.subject} under {type(self._optimizer).__name__}"
        call = Call("update", subject, table.places[:1] + self.call.places, table.made_at)
        if lookup:
            names = [k for k in (*DEFAULT_SETTINGS[own.name], "lazy_mode") if k in settings]
            clip = settings.get("grad_clip")
            call.replay = {
                **lookup.options,
                **{"form": "table", "rows": weight.shape[0], "width": weight.shape[1]},
                **{"optimizer": own.name, "rate": float(self._optimizer.get_lr())},
                "settings": {name: np.array(settings[name]).tolist() for name in names},
                "own_decay": own.own_decay(weight, settings),
                "regularizer": own.regularizer(weight, settings),
                "clip": clip
                and [type(clip).__name__, getattr(clip, "clip_norm", None) or clip.max],
            }
        return call

    def judge(self, value_of: Any) -> None:
        found: dict[Call, list[Any]] = {}
        for call, parameter, rows, before, update in self._expected:
            name = "update of " + layers.label(parameter)
            made = np.asarray(np.asarray(value_of(parameter))[rows] - before)
            found.setdefault(call, []).extend(mismatches({name: made}, {name: update}))
        for call, wrong in found.items():
            count = sum(own is call for own, *_ in self._expected)
            call.judge(wrong, f"the updates of {count} parameters" if count > 1 else "the update")
