"""Checks a backward pass, whatever is in it.

Each call's own gradient is held against its slope, or its reference. Then the gradients that the
script got are held against those that the chain rule makes of the calls'.
"""

from __future__ import annotations

import contextlib
import copy
from collections import Counter, defaultdict
from typing import Any, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import (
    hooks,
    layers,
    nans,
    parameters,
    slopes,
    tables,
    tape,
    tensors,
    watch,
)
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.chain import Chain, Link
from rnnbench_worker.audit.tape import Leaf, Output, Site
from rnnbench_worker.audit.tensors import Gradient, norm

_TOLERANCE = 2e-3  # of a gradient's norm
_OF_LARGEST = 1e-5  # one that cancels to nothing keeps the rounding of the others
_CALLS_OF_A_KIND = 3  # in one step, whose slopes are measured
_EFFORT = 4  # of checking a call's gradient, against checking its values
_SHAKY = 0.1  # a gradient that rounding moves by more than this cannot be checked
_UNSEEN = (
    "Paddle made it out of our sight, as paddle.grad does, so no gradient through it is checked"
)

SKIPPED = Site(Call("gradient", "", ()))  # stands for a converted call that was not run eagerly
wants_every_call = False  # a step is due, but such calls have kept it from being checked
_postponed: Call | None = None


def _as_gradient(call: Call) -> Call:
    own = copy.copy(call)
    own.kind = "gradient" if call.kind == "operator" else call.kind
    return own


def _check_call(link: Link) -> bool:
    """Whether its own gradient is wrong."""
    site = link.node.site
    if site.reference:
        site.reference(link)
    if site.call.found_fault or not site.has_slope:
        return site.call.found_fault
    errors = slopes.wrong_operands(link)
    if not errors:
        return False
    reached = tape.Graph(link.node.inputs[n] for n in errors).leaves.values()
    names = sorted(map(layers.label, reached))
    lines = [
        f"the gradient of operand {n + 1} is off by about {e:.0%} of its slope"
        for n, e in errors.items()
    ]
    detail = "\n".join([*lines, f"that reaches {layers.listed(names)}"])
    _as_gradient(site.call).report("wrong", detail, names, error=max(errors.values()))
    return True


def _downstream_sites(graph: tape.Graph) -> dict[int, frozenset[Site]]:
    """For each leaf: the calls between it and the loss that were not made again as they ran."""
    found: dict[Any, frozenset[Site]] = defaultdict(frozenset)
    for node in reversed(graph.nodes):
        own = found[node] | {node.site} if node.site.blame else found[node]
        for source in node.inputs if own else ():
            if type(source) in (Output, Leaf):
                found[source.node if type(source) is Output else id(source.tensor)] |= own
    return found


def _distance(shape: Sequence[int], got: list[Gradient], want: list[Gradient]) -> float:
    return norm(tensors.total(shape, got, want).values)


class _Pass:
    def __init__(self, losses: Sequence[Any], cotangents: Sequence[Any]) -> None:
        known = [n for n, loss in enumerate(losses) if tape.source_of(loss)]
        self.losses, self.above = [losses[n] for n in known], [cotangents[n] for n in known]
        self.roots = list(map(tape.source_of, self.losses))
        self.graph, self.call = tape.Graph(self.roots), Call("backward", "the backward pass")
        self.sites = {node.site for node in self.graph.nodes}
        self.leaves = [leaf for leaf in self.graph.leaves.values() if not leaf.stop_gradient]
        self.before: dict[int, list[Gradient]] = {}
        self.arrived: dict[int, list[Gradient]] = {}

    def note_earlier_gradients(self) -> None:
        for leaf in self.leaves:
            own = tensors.gradient(leaf)
            if own and own.values.any():
                self.before[id(leaf)] = [own]

    def _got(self, leaf: Any, want: list[Gradient]) -> tuple[list[Gradient], list[Gradient]]:
        """What the script has for it, and what that should be the sum of."""
        if id(leaf) in self.arrived:
            return self.arrived[id(leaf)], want
        return list(filter(None, [tensors.gradient(leaf)])), [*want, *self.before.get(id(leaf), ())]

    def _chain(self) -> Chain:
        try:
            chain = Chain(self.graph)
            again = [chain.value(root).numpy() for root in self.roots]
            same = all(
                norm(own - loss.numpy()) <= 1e-3 * norm(own) + 1e-5
                for own, loss in zip(again, self.losses)
            )
        except Exception:
            if not self._has_fault():
                raise
            same = False
        if not same and self._has_fault():
            raise Unchecked("a value that it starts from is wrong")
        if not same:
            raise Unchecked(
                "its loss comes out otherwise when worked out again, as after a write under no_grad"
            )
        return chain

    def _has_fault(self) -> bool:
        return any(site.call.found_fault for site in self.sites)

    def _errors(self, chain: Chain) -> dict[int, float]:
        """By leaf, of those whose gradients differ: the share by which they do."""
        sizes, distances = {}, {}
        for leaf in self.leaves:
            sizes[id(leaf)] = _distance(leaf.shape, chain.gradient(leaf), [])
            earlier = _distance(leaf.shape, self.before.get(id(leaf), []), [])
            distances[id(leaf)] = (
                _distance(leaf.shape, *self._got(leaf, chain.gradient(leaf))) - 1e-6 * earlier
            )
        floor = _OF_LARGEST * max(sizes.values(), default=0)
        excess = {k: distances[k] - _TOLERANCE * size - floor for k, size in sizes.items()}
        wrong = [leaf for leaf in self.leaves if not excess[id(leaf)] <= 0]
        if not wrong:
            return {}
        nudged = Chain(self.graph, tensors.NUDGE + tensors.device_rounding(wrong[0]) / 4)
        for _ in nudged.backward(self.roots, self.above):
            pass
        moved = {id(w): _distance(w.shape, nudged.gradient(w), chain.gradient(w)) for w in wrong}
        found = {
            k: distances[k] / (sizes[k] or distances[k]) for k in moved if excess[k] > 4 * moved[k]
        }
        if not found and any(moved[k] > _SHAKY * sizes[k] + floor for k in moved):
            raise Unchecked("rounding alone changes its gradients by over 10%")
        return found

    def _blame(self, chain: Chain, errors: dict[int, float]) -> None:
        downstream, blamed = _downstream_sites(self.graph), defaultdict(list)
        right = Counter(
            s for leaf in self.leaves if id(leaf) not in errors for s in downstream[id(leaf)]
        )
        for leaf in (leaf for leaf in self.leaves if id(leaf) in errors):
            meant = [site for site in downstream[id(leaf)] if site.may_differ]
            # Else the one that the fewest right gradients pass through.
            suspects = (
                meant or sorted(downstream[id(leaf)], key=lambda s: (right[s], s.call.places))[:1]
            )
            rows = tensors.total(leaf.shape, *self._got(leaf, chain.gradient(leaf)))
            if suspects or not tables.blame(leaf, rows, errors[id(leaf)]):
                for suspect in suspects or [None]:  # type: ignore[list-item]
                    blamed[suspect].append(leaf)
        for site, leaves in blamed.items():
            leaves.sort(key=lambda leaf: -errors[id(leaf)])
            names = [f"grad {layers.label(leaf)}" for leaf in leaves]
            lines = [
                f"{name}: off by {100 * errors[id(leaf)]:.3g}% overall"
                if tensors.has_gradient(leaf)
                else f"{name}: there is none, yet the loss depends on it"
                for name, leaf in zip(names, leaves)
            ]
            self.call.made_at = layers.made_at(leaves[0])
            report = site.blame if site and site.blame else self._report_wrong
            report("\n".join(lines), names, error=errors[id(leaves[0])])

    def _report_wrong(self, *given: Any, **more: Any) -> None:
        self.call.report("wrong", *given, **more)

    def check(self) -> None:
        tensors.require_full_precision([*self.losses, *self.leaves])
        chain, counts = self._chain(), Counter()  # type: ignore[var-annotated]
        sound = not self._has_fault()
        for link in chain.backward(self.roots, self.above):
            site = link.node.site
            counts[site] += 1
            watch.spend(_EFFORT, link.values)
            if counts[site] <= _CALLS_OF_A_KIND and not site.blame:
                with _as_gradient(site.call).checking():
                    tensors.require_full_precision(
                        [*link.values, *filter(lambda own: own is not None, link.cotangents)]
                    )
                    sound &= not _check_call(link)
        errors = self._errors(chain)
        if chain.unseen:
            chain.unseen[0].site.call.unchecked(_UNSEEN)
        elif errors:
            self._blame(chain, errors)
        right = sum(chain.reaches(leaf) and id(leaf) not in errors for leaf in self.leaves)
        if right and sound and not chain.unseen:
            self.call.report("pass", f"the gradients of {right} parameters")

    def is_finite(self) -> bool:
        return all(map(tensors.is_finite, self.losses)) and tensors.have_finite_gradients(
            self.leaves
        )

    def trace_nan(self) -> None:
        tensors.require_full_precision(self.losses)
        found = nans.origin(Chain(self.graph), self.roots, self.above)
        nans.note(self.leaves, found or (self.call, "its gradients are not finite", None))

    def name_the_raiser(self) -> None:
        chain = Chain(self.graph)
        try:
            for _ in chain.backward(self.roots, self.above):
                pass
        except Exception as error:
            call = copy.copy(chain.current.site.call) if chain.current else self.call
            call.traits = call.traits | {"backward"}
            call.write("raised", detail=f"its backward pass raises {type(error).__name__}: {error}")


def _is_due(own: _Pass) -> bool:
    global wants_every_call, _postponed
    new = any(site.new for site in own.sites - {SKIPPED})
    due = watch.due("backward") or new or wants_every_call
    if due:
        wants_every_call = SKIPPED in own.sites
        _postponed = own.call if wants_every_call and new else None
    return (due or watch.has_time()) and SKIPPED not in own.sites


def _watch(losses: Sequence[Any], cotangents: Sequence[Any], retained: bool) -> watch.Watching:
    own = _Pass(losses, cotangents)
    nans.report()
    parameters.before_backward()
    due = _is_due(own)
    with contextlib.ExitStack() as stack:
        if due:
            own.note_earlier_gradients()
            for site in own.sites:
                site.new = False
                own.call.traits |= site.call.traits
            own.arrived = stack.enter_context(hooks.listening(own.leaves))
            stack.enter_context(own.call.running())
        try:
            yield watch.WHOLE
        except Exception:
            with own.call.checking():
                own.name_the_raiser()
            raise
    parameters.after_backward(own.leaves, own.call)
    if not own.is_finite():
        if not nans.are_reported(own.leaves) and watch.due("not finite"):
            with own.call.checking():
                own.trace_nan()
    elif due and own.roots:
        with own.call.checking(), np.errstate(all="ignore"):
            own.check()
            hooks.log_exchange(own.leaves, own.before, own.arrived)
    if not retained:
        own.graph.release()


def tensor_watcher(
    loss: Any, grad_tensor: Any = None, retain_graph: bool = False, **others: Any
) -> watch.Watching:
    if paddle.in_dynamic_mode():
        yield from _watch([loss], [grad_tensor], retain_graph)


def autograd_watcher(
    tensors: Any, grad_tensors: Any = None, retain_graph: bool = False, *_: Any, **others: Any
) -> watch.Watching:
    losses, above = (
        own if isinstance(own, (list, tuple)) else [own] for own in (tensors, grad_tensors)
    )
    yield from _watch(losses, [None] * len(losses) if grad_tensors is None else above, retain_graph)


def finish() -> None:
    if _postponed:
        _postponed.unchecked(
            "a step of a new kind came last, with converted calls that were not run eagerly"
        )
