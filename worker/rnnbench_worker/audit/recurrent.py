"""Checks a call of a recurrent layer, cell or wrapper against the float64 reference."""

from __future__ import annotations

import os
import tempfile
from functools import partial
from typing import Any, Sequence

import numpy as np
import paddle

from rnnbench_worker.audit import calls, layers, operators, tensors, watch, wrappers
from rnnbench_worker.audit.calls import Call, Unchecked
from rnnbench_worker.audit.chain import Link
from rnnbench_worker.audit.operation import Operation, drawing_from, filled, set_apart
from rnnbench_worker.audit.structure import Structure, cell_kind, cells_of, is_stock
from rnnbench_worker.audit.tape import Site
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.models import layer as spec
from rnnbench_workloads.reference.arrays import widen

_MOST_PRODUCTS = 5e8  # in the reference's forward pass. A larger call is cut down to some sequences


def _chosen(lengths: Any, steps: int, weights: Arrays) -> Any:
    """The sequences to check: all, or some of each length, with the first and the last."""
    count = max(int(_MOST_PRODUCTS / steps / sum(w.size for w in weights.values())), 2)
    by_length = np.argsort(lengths)[np.linspace(0, len(lengths) - 1, count).round().astype(int)]
    return np.unique([0, *by_length, len(lengths) - 1])


def _sensitivity(answer: Any, values: Arrays, want: Arrays) -> Arrays:
    """How far rounding can move each result, as it does in a chaotic layer or at a ReLU's kink."""
    rng = np.random.RandomState(0)
    noise = {
        k: tensors.NUDGE * v * rng.randn(*v.shape) for k, v in values.items() if k != "lengths"
    }
    nudged = [
        answer({**values, **{k: values[k] + s * n for k, n in noise.items()}}) for s in (1, -1)
    ]
    moved = {
        name: np.maximum(*(abs(other[name] - want[name]) for other in nudged)) for name in want
    }
    return {name: 4 * distance + 4 * tensors.typical(distance) for name, distance in moved.items()}


class _Examination:
    """It works on a twin of the layer, made of `values`, which nothing of the script shares."""

    def __init__(self, call: Call, operation: Operation, values: Sequence[Any]) -> None:
        leaves = [set_apart(value) for value in values]
        (layer, *arguments), _ = filled(operation.template, leaves)
        self.call, self.layer, self.forward, self.arguments = (
            call,
            layer,
            operation.function,
            arguments,
        )
        self.leaves = leaves
        self.will_train = paddle.is_grad_enabled() and not all(own.stop_gradient for own in values)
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
        """The outputs and the gradients, with its dropout off."""
        structure, (x, *states) = self.structure, tensors.flat(self.arguments[:2])
        if self.dropout:
            self.layer.dropout = 0.0
        with paddle.set_grad_enabled(bool(cotangents)), drawing_from(paddle.get_rng_state()):
            outputs = tensors.flat(self.forward(self.layer, *self.arguments))
        found = self.named([output.numpy() for output in outputs])
        if not cotangents:
            return found
        above = [structure.from_time_major(cotangents["out"]), *structure.unstacked(cotangents)]
        used = [tensors.like(np.array(d), y) if d.any() else None for y, d in zip(outputs, above)]
        tensors.backward(outputs, used)
        for name, weight in structure.weights.items():
            if not weight.stop_gradient:
                found["grad " + name] = tensors.dense_gradient(weight)
        if not x.stop_gradient:
            found["grad x"] = structure.to_time_major(tensors.dense_gradient(x))
        if states and len(set(map(id, states))) == len(states):  # else a gradient is a sum
            each = structure.stacked([tensors.dense_gradient(state) for state in states])
            wanted = structure.stacked([np.array(not state.stop_gradient) for state in states])
            found.update({f"grad {k}0": v for k, v in each.items() if wanted[k].all()})
        return found

    def dropout_fault(self, out: Any, live: Any) -> str:
        """Its masks cannot be read, so this tells only that there are some, and new each time."""
        share, units = self.layer.dropout, live.sum() * self.structure.emitted
        with drawing_from(paddle.get_rng_state()):  # as the script's call has left it
            following = self.forward(self.layer, *self.arguments)[0].numpy()
        without = self.again({})["out"]
        if units * min(share, 1 - share) < 20 or not without.any():  # chance could do it
            return ""
        if np.array_equal(out, without):
            return f"its dropout of {share} drops nothing"
        same = np.array_equal(out, self.structure.to_time_major(following))
        return "its dropout drops the same units in every call" if same else ""

    def answer(self, values: Arrays) -> Arrays:
        each = spec.answer(self.structure.options, values, train="d_out" in values)
        weights = self.structure.weights if "d_out" in values else {}
        tied = {k: [j for j in weights if weights[j] is weights[k]] for k in weights}
        return {**each, **{"grad " + k: sum(each["grad " + j] for j in tied[k]) for k in tied}}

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
            self.call.replay["data"] = os.path.join(tempfile.mkdtemp(dir=calls.folder), "data.npz")
            np.savez(self.call.replay["data"], **values)

    def __call__(self, outputs: Sequence[Any], cotangents: Sequence[Any] = ()) -> None:
        """With `cotangents`, its gradients are checked too."""
        values, got = self.values(), self.named([output.numpy() for output in outputs])
        live = (np.arange(len(values["x"]))[:, None] < values["lengths"])[..., None]
        self.call.traits.update([] if np.isfinite(values["x"]).all() else ["nan in padding"])
        if (np.isnan(values["x"]) & live).any() and np.isfinite(got["out"]).all():
            self.call.traits.add("hidden nan")
            return self.call.report("wrong", "its input has a NaN, and its output has none")
        if not all(
            np.isfinite(v).all() for v in {**values, "x": np.where(live, values["x"], 0)}.values()
        ):
            raise Unchecked("its inputs or weights are not finite")
        self.describe(values, bool(cotangents))
        weights = {name: values[name] for name in self.structure.weights}
        chosen, above = _chosen(values["lengths"], len(live), weights), {}
        if cotangents:
            every = zip(outputs, cotangents)
            above = self.named([np.zeros(y.shape) if d is None else d.numpy() for y, d in every])
            kept = np.isin(np.arange(live.shape[1]), chosen)[:, None]
            above = {name: own * kept for name, own in above.items()}
        elif self.dropout and (amiss := self.dropout_fault(got["out"], live)):
            return self.call.report("wrong", amiss, ["out"])
        # A wrapper promises nothing of padded steps, and a script that masks them needs nothing.
        undecided = not cotangents and self.will_train
        masked = (
            self.structure.form == "wrapper"
            or undecided
            or (above and not (above["out"] * ~live).any())
        )
        if masked and above:
            above["out"] = above["out"] * live
        if above or self.dropout:
            got = self.again(above)
        got["out"] = np.where(live, got["out"], 0) if masked else got["out"]
        return self.compare(got, {**values, **{"d_" + k: v for k, v in above.items()}}, chosen)

    def compare(self, got: Arrays, values: Arrays, chosen: Any) -> None:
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
        rounding = tensors.device_rounding(self.x)
        found = tensors.differences(got, want, rounding=rounding)
        if found:
            loose = _sensitivity(self.answer, values, want)
            found = tensors.differences(got, want, loose, rounding)
            if not found and any(
                tensors.typical(loose[k]) > 0.1 * tensors.typical(want[k]) > 0 for k in ("out", "h")
            ):
                raise Unchecked("rounding alone changes its results by over 10%")
        notes = [
            "outputs and gradients" if "d_out" in values else "outputs",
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


def _check_outputs(site: Site, operation: Operation, given: Sequence[Any]) -> Any:
    tensors.require_full_precision(given)
    return _Examination(site.call, operation, given)


def _check_gradients(call: Call, link: Link) -> None:
    assert link.node.operation
    examination = _Examination(call, link.node.operation, link.values)
    for leaf, learns in zip(examination.leaves, link.learning):
        leaf.stop_gradient = not learns
    examination(link.outputs, link.cotangents)


def _watch(layer: Any, forward: Any, arguments: list[Any]) -> watch.Watching:
    structure, (x, states, *given) = Structure(layer), arguments
    lengths = np.array(given[0]).ravel() if given and given[0] is not None else None
    traits = _traits(layer, structure)
    misfit = structure.misfit(x, tensors.flat(states), lengths)
    if misfit and "fused" in traits:  # plain operators refuse what does not fit, or broadcast
        call = layers.call_of("layer", layer)
        with call.running(misfit):
            yield watch.WHOLE
        call.report("wrong", f"{misfit}. Paddle does not check that, and may read other memory")
    if misfit:
        return
    if lengths is not None and (lengths < x.shape[int(not structure.time_major)]).any():
        traits.add("ragged")
    if structure.form != "cell" and any(state.numpy().any() for state in tensors.flat(states)[:1]):
        traits.add("initial state")

    def new_site() -> Site:
        site = Site(layers.call_of(structure.form, layer))
        site.call.traits, site.reference = set(traits), partial(_check_gradients, site.call)
        site.has_slope = structure.layers > 1 and layer.training and bool(layer.dropout)
        return site

    kind = frozenset(traits), lengths is not None and not lengths.all()
    yield from operators.follow(forward, ((layer, *arguments), {}), kind, new_site, _check_outputs)


def layer_watcher(
    forward: Any, layer: Any, inputs: Any, initial_states: Any = None, sequence_length: Any = None
) -> watch.Watching:
    if paddle.in_dynamic_mode() and all(
        is_stock(c) for own in layer for c in cells_of(own).values()
    ):
        yield from _watch(layer, forward, [inputs, initial_states, sequence_length])


def cell_watcher(forward: Any, cell: Any, inputs: Any, states: Any = None) -> watch.Watching:
    if paddle.in_dynamic_mode() and cell_kind(cell):
        yield from _watch(cell, forward, [inputs, states])


def wrapper_watcher(
    forward: Any,
    wrapper: Any,
    inputs: Any,
    initial_states: Any = None,
    sequence_length: Any = None,
    **others: Any,
) -> watch.Watching:
    if not paddle.in_dynamic_mode():
        return
    cells, arguments = cells_of(wrapper).values(), [inputs, initial_states, sequence_length]
    if all(map(is_stock, cells)) and len({(cell_kind(c), c.hidden_size) for c in cells}) == 1:
        yield from _watch(wrapper, forward, arguments)
    else:
        yield from wrappers.watcher(wrapper, *arguments)
