"""Checks a call of a recurrent layer, cell or wrapper against the float64 reference."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import numpy as np
import paddle

from rnnbench_worker.audit import calls, copies, probes, reruns, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.probes import Seen
from rnnbench_worker.audit.structure import Structure, cell_kind, cells_of, is_stock
from rnnbench_worker.audit.tensors import Unchecked
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.models import layer as spec
from rnnbench_workloads.reference.arrays import widen

_MOST_PRODUCTS = 5e8  # in the reference's forward pass. A larger call is cut down to some sequences
_NUDGE = 2e-6  # some 16 rounding steps
hooked: dict[int, Any] = {}  # parameters whose gradients the script's own hooks may change


def _chosen(lengths: Any, steps: int, weights: Arrays) -> Any:
    """The sequences to check: all, or some of each length, with the first and the last."""
    count = max(int(_MOST_PRODUCTS / steps / sum(w.size for w in weights.values())), 2)
    by_length = np.argsort(lengths)[np.linspace(0, len(lengths) - 1, count).round().astype(int)]
    return np.unique([0, *by_length, len(lengths) - 1])


def _sensitivity(answer: Any, values: Arrays, want: Arrays) -> Arrays:
    """How far rounding can move each result, as it does in a chaotic layer or at a ReLU's kink."""
    rng = np.random.RandomState(0)
    noise = {k: _NUDGE * v * rng.randn(*v.shape) for k, v in values.items() if k != "lengths"}
    nudged = [
        answer({**values, **{k: values[k] + s * n for k, n in noise.items()}}) for s in (1, -1)
    ]
    moved = {
        name: np.maximum(*(abs(other[name] - want[name]) for other in nudged)) for name in want
    }
    return {name: 4 * distance + 4 * tensors.typical(distance) for name, distance in moved.items()}


class _Examination:
    """Made before the script's call, and run in a copy."""

    def __init__(self, call: Call, layer: Any, forward: Any, arguments: list[Any]) -> None:
        self.call, self.layer, self.forward, self.arguments = call, layer, forward, arguments
        self.structure = Structure(layer)
        self.x, self.states = arguments[0], tensors.flat(arguments[1])
        given = arguments[2] if len(arguments) > 2 else None
        self.lengths = None if given is None else np.array(given).ravel()
        self.dropout = self.structure.layers > 1 and layer.training and bool(layer.dropout)

    def values(self) -> Arrays:
        structure = self.structure
        x = structure.to_time_major(self.x.numpy())
        states = {k: np.zeros(shape) for k, shape in structure.state_shapes(x.shape[1]).items()}
        if self.states:
            states = structure.stacked([state.numpy() for state in self.states])
        lengths = np.full(x.shape[1], len(x)) if self.lengths is None else self.lengths
        weights = {name: weight.numpy() for name, weight in structure.weights.items()}
        first = {name + "0": state for name, state in states.items()}
        return widen({"x": x, "lengths": lengths, **first, **weights})

    def named(self, outputs: list[Any]) -> Arrays:
        first = self.structure.to_time_major(outputs[0])
        return {"out": first, **self.structure.stacked(outputs[1:])}

    def again(self, cotangents: Arrays) -> Arrays:
        """The outputs, and what the backward pass adds to each gradient."""
        structure, weights = self.structure, self.structure.weights
        if self.dropout:
            self.layer.dropout = 0.0
        arguments, (x, *states) = tensors.detached(self.arguments[:2])
        learning = {k: w for k, w in weights.items() if not (w.stop_gradient or id(w) in hooked)}
        for weight in learning.values():
            weight.retain_grads()  # `weight_norm` makes a weight that is no leaf
        before = {name: tensors.dense_gradient(weight) for name, weight in learning.items()}
        outputs = tensors.flat(self.forward(self.layer, *arguments, *self.arguments[2:]))
        found = self.named([output.numpy() for output in outputs])
        if not cotangents:
            return found
        above = [structure.from_time_major(cotangents["out"]), *structure.unstacked(cotangents)]
        used = [own.astype(found["out"].dtype) if own.any() else None for own in above]
        tensors.backward(outputs, used)
        for name, weight in learning.items():
            found["grad " + name] = tensors.dense_gradient(weight) - before[name]
            found["earlier " + name] = before[name]
        if not x.stop_gradient:
            found["grad x"] = structure.to_time_major(tensors.dense_gradient(x))
        if states and len(set(map(id, states))) == len(states):  # else a gradient is a sum
            each = structure.stacked([tensors.dense_gradient(state) for state in states])
            wanted = structure.stacked([np.array(not state.stop_gradient) for state in states])
            found.update({f"grad {k}0": v for k, v in each.items() if wanted[k].all()})
        return found

    def dropout_fault(self, out: Any, without: Any, live: Any) -> str:
        """Its masks cannot be read, so this tells only that there are some, and new each time."""
        share, units = self.layer.dropout, live.sum() * self.structure.emitted

        def run() -> Any:
            return self.forward(self.layer, *self.arguments)[0].numpy()

        if units * min(share, 1 - share) < 20 or not without.any():  # chance could do it
            return ""
        if np.array_equal(out, without):
            return f"its dropout of {share} drops nothing"
        same = copies.aside(lambda: np.array_equal(run(), run()))
        return "its dropout drops the same units in every call" if same else ""

    def answer(self, values: Arrays) -> Arrays:
        each = spec.answer(self.structure.options, values, train="d_out" in values)
        weights = self.structure.weights if "d_out" in values else {}
        tied = {k: [j for j in weights if weights[j] is weights[k]] for k in weights}
        return {**each, **{"grad " + k: sum(each["grad " + j] for j in tied[k]) for k in tied}}

    def note_traits(self, values: Arrays, live: Any) -> None:
        own = {
            "ragged": not live.all(),
            "initial state": values["h0"].any(),
            "nan in padding": not np.isfinite(values["x"]).all(),
        }
        self.call.traits.update(name for name, holds in own.items() if holds)

    def describe(self, values: Arrays, trained: bool) -> None:
        structure, (steps, batch, _) = self.structure, values["x"].shape
        copied = (
            "form",
            "cell",
            "width",
            "hidden",
            "emitted",
            "layers",
            "directions",
            "time_major",
        )
        self.call.replay = {
            **{name: getattr(structure, name) for name in copied},
            **{
                "steps": steps,
                "batch": batch,
                "train": trained,
                "states": bool(values["h0"].any()),
            },
            "lengths": None if self.lengths is None else self.lengths.tolist(),
            "dtype": self.x.numpy().dtype.name,
            **({"options": structure.arguments} if structure.arguments else {}),
        }
        if calls.keeps_data:
            self.call.replay["data"] = os.path.join(calls.folder, f"{os.getpid()}.npz")
            np.savez(self.call.replay["data"], **values)

    def __call__(self, seen: Seen) -> None:
        values, got = self.values(), self.named(seen.outputs)
        live = (np.arange(len(values["x"]))[:, None] < values["lengths"])[..., None]
        self.note_traits(values, live)
        if not all(
            np.isfinite(v).all() for v in {**values, "x": np.where(live, values["x"], 0)}.values()
        ):
            raise Unchecked("its inputs or weights are not finite")
        self.describe(values, seen.trained)
        weights = {name: values[name] for name in self.structure.weights}
        chosen = _chosen(values["lengths"], len(live), weights)
        cotangents = {}
        if seen.trained:
            every = zip(seen.outputs, seen.cotangents)
            cotangents = self.named([np.zeros_like(y) if d is None else d for y, d in every])
            kept = np.isin(np.arange(live.shape[1]), chosen)[:, None]
            cotangents = {name: above * kept for name, above in cotangents.items()}
        # A wrapper promises nothing of padded steps, and a script that masks them needs nothing.
        masked = self.structure.form == "wrapper" or (
            seen.trained and not (cotangents["out"] * ~live).any()
        )
        if masked and seen.trained:
            cotangents["out"] = cotangents["out"] * live
        if seen.trained or self.dropout:
            again = copies.aside(partial(self.again, cotangents))
            amiss = self.dropout_fault(got["out"], again["out"], live) if self.dropout else ""
            if amiss:
                return self.call.report("wrong", amiss, ["out"])
            got = again if self.dropout else {**again, **got}
        got["out"] = np.where(live, got["out"], 0) if masked else got["out"]
        return self.compare(
            got, {**values, **{"d_" + k: v for k, v in cotangents.items()}}, chosen, seen
        )

    def compare(self, got: Arrays, values: Arrays, chosen: Any, seen: Seen) -> None:
        def cut(arrays: Arrays) -> Arrays:
            whole = ("weight_", "bias_")
            return {
                name: array
                if any(word in name for word in whole)
                else array.take(chosen, min(1, array.ndim - 1))
                for name, array in arrays.items()
            }

        batch, got, values = len(values["lengths"]), cut(got), widen(cut(values))
        want = {name: value for name, value in self.answer(values).items() if name in got}
        # Taking away a gradient that was there before leaves its rounding.
        slack = {
            k: 4e-7 * abs(got.get(k.replace("grad ", "earlier "), 0)) for k in want if "grad" in k
        }
        found = tensors.differences(got, want, slack)
        if found:
            loose = _sensitivity(self.answer, values, want)
            found = tensors.differences(got, want, {k: loose[k] + slack.get(k, 0) for k in want})
            if not found and any(
                tensors.typical(loose[k]) > 0.1 * tensors.typical(want[k]) > 0 for k in ("out", "h")
            ):
                raise Unchecked("rounding alone changes its results by over 10%")
        notes = [
            seen.checked,
            f"on {len(chosen)} of {batch} sequences" if len(chosen) < batch else "",
            "with its dropout off" if self.dropout else "",
        ]
        self.call.judge(found, ", ".join(filter(None, notes)))


def _traits(layer: Any, structure: Structure) -> set[str]:
    weights = structure.weights.values()
    own = {
        structure.cell: True,
        "fused": getattr(layer, "could_use_cudnn", False),
        "bidirectional": len(structure.directions) == 2,
        "projection": structure.emitted != structure.hidden,
        "reassigned": structure.reassigned,
        "frozen": any(weight.stop_gradient for weight in weights),
        "no bias": structure.form == "layer"
        and not (hasattr(layer, "bias_ih_l0") and hasattr(layer, "bias_hh_l0")),
        "eval": not layer.training,
        "ours": any(kind.__module__.startswith("rnnbench_kernels") for kind in type(layer).__mro__),
    }
    return {name for name, holds in own.items() if holds}


def _form_of(layer: Any, arguments: Any) -> Any:
    shapes = tuple(tuple(tensor.shape) for tensor in tensors.flat(arguments))
    return shapes, layer.training, paddle.is_grad_enabled()


def _watch(layer: Any, forward: Any, arguments: list[Any]) -> watch.Watching:
    if not watch.due("layer", layer, _form_of(layer, arguments)):
        with watch.muted():
            yield
        return
    examination = _Examination(Call("layer", watch.label(layer)), layer, forward, arguments)
    call, structure, lengths = examination.call, examination.structure, examination.lengths
    call.kind, call.traits = structure.form, _traits(layer, structure)
    misfit = structure.misfit(arguments[0], examination.states, lengths)
    # Only the fused operator takes what does not fit. Plain ones refuse it, or broadcast.
    obstacle = tensors.obstacle([arguments[0], *structure.weights.values()])
    if obstacle or (misfit and "fused" not in call.traits):
        return call.unchecked(obstacle or misfit)
    suspicion = (
        "" if lengths is None else f"its lengths lie from {lengths.min()} to {lengths.max()}"
    )
    with watch.muted():
        if not misfit:
            yield from probes.probing(call, examination, layer.parameters(), suspicion)
            return
        with call.running(misfit):
            yield
    call.report("wrong", f"{misfit}. Paddle does not check that, and may read other memory")


def layer_watcher(
    forward: Any, layer: Any, inputs: Any, initial_states: Any = None, sequence_length: Any = None
) -> watch.Watching:
    yield from _watch(layer, forward, [inputs, initial_states, sequence_length])


def cell_watcher(forward: Any, cell: Any, inputs: Any, states: Any = None) -> watch.Watching:
    if cell_kind(cell):
        yield from _watch(cell, forward, [inputs, states])
    else:
        custom_cell(cell)


def custom_cell(cell: Any) -> None:
    if watch.due("custom cell", cell):
        Call("cell", watch.label(cell)).unchecked("it is the script's own, and has no reference")


def wrapper_watcher(
    forward: Any,
    wrapper: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Any = None,
    **others: Any,
) -> watch.Watching:
    cells, arguments = cells_of(wrapper).values(), [inputs, initial_states, sequence_length]
    if all(map(is_stock, cells)) and len({(cell_kind(c), c.hidden_size) for c in cells}) == 1:
        yield from _watch(wrapper, forward, arguments)
    elif watch.due("wrapper", wrapper, _form_of(wrapper, arguments)):
        yield from reruns.watch_wrapper(wrapper, forward, arguments, others)
