"""Turns a call that `rnnbench audit --capture` saved into a workload.

Saved files name `workload`, so its arguments are a format: see docs/formats.md.
"""

from __future__ import annotations

import json
import os
import zlib
from functools import partial
from typing import Any, Mapping

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.declare import Arrays, Dims, Expect, Implementation, Model, Workload
from rnnbench_workloads.models import layer, table
from rnnbench_workloads.models.family import Options, completed
from rnnbench_workloads.modes import program
from rnnbench_workloads.modes.helpers import load_weights
from rnnbench_workloads.modes.program import Code, Program, block
from rnnbench_workloads.reference import optimisers, recurrent
from rnnbench_workloads.reference.arrays import normal, widen
from rnnbench_workloads.runners.eager import Eager

FORMAT = 1

Call = Mapping[str, Any]


def _made(text: str, *lines: str) -> Any:
    return Program(text + "\n" + block("def run():", *lines), {})()


def layer_options(call: Call) -> Options:
    same = {name: call[name] for name in ("form", "cell", "width", "hidden", "layers", "dtype")}
    spec = {
        "time_major": call["time_major"],
        "bidirectional": len(call["directions"]) == 2,
        "reverse": call["directions"] == ["_reverse"],
        "proj_size": call["emitted"] * (call["emitted"] != call["hidden"]),
        "lengths": call["lengths"] and "ragged",
        "initial_states": True,
    }
    return completed(layer.OPTIONS, {**same, **spec, **call.get("options", {})})


def _state_widths(call: Call) -> dict[str, int]:
    return {"h": call["emitted"], **({"c": call["hidden"]} if call["cell"] == "lstm" else {})}


def _layer_inputs(call: Call, data: str, dims: Dims, variant: str, rng: Any) -> Arrays:
    steps, batch, directions = dims["steps"], dims["batch"], len(call["directions"])
    projection = layer_options(call)["proj_size"]
    made = recurrent.random_weights(
        rng, call["cell"], call["width"], call["hidden"], call["layers"], directions, projection
    )
    if call["directions"] == ["_reverse"]:
        made = {name + "_reverse": weight for name, weight in made.items()}
    made["x"] = normal(rng, 1, steps, batch, call["width"])
    made["d_out"] = normal(rng, 1, steps, batch, directions * call["emitted"])
    for name, width in _state_widths(call).items():
        shape = call["layers"] * directions, batch, width
        made[name + "0"] = normal(rng, 0.5 * call["states"], *shape)
        made["d_" + name] = normal(rng, 1, *shape)
    if data and (steps, batch) == (call["steps"], call["batch"]):
        made.update(np.load(data))
    made = {name: value.astype(call["dtype"]) for name, value in made.items() if name != "lengths"}
    if call["lengths"] is not None:
        made["lengths"] = np.resize(np.array(call["lengths"], np.int64), batch).clip(max=steps)
    return made


def _layer_reference(call: Call, inputs: Arrays, train: bool) -> Arrays:
    return layer.answer(layer_options(call), inputs, train)


def _layer_model(call: Call, inputs: Arrays, train: bool) -> Model:
    o, paddle = layer_options(call), paddle_api.modern()
    model = _made(layer.model_class(o), *program.settings(o), "return Model()")
    weights = load_weights(
        model.rnn, {name: inputs[name] for name in recurrent.weight_names(inputs)}
    )
    given, names = layer.as_given({**o, "time_major": True}, inputs), layer.state_names(o)
    live = paddle.to_tensor(given["live"].astype(o["dtype"])) if "live" in given else None
    if not train:
        model.eval()

    def swapped(sequences: Any) -> Any:
        return sequences if o["time_major"] else sequences.transpose([1, 0, 2])

    def forward(v: Arrays) -> Arrays:
        out, *last = model(swapped(v["x"]), *(v[name] for name in layer.arguments(o)[1:]))
        return {
            "out": swapped(out) if live is None else swapped(out) * live,
            **dict(zip(names, last)),
        }

    return Eager(forward, weights, given, train, ["x", *(n + "0" for n in names)], ["lengths"])


def _table_options(call: Call, inputs: Arrays) -> Options:
    same = {name: call[name] for name in ("width", "padding", "sparse")}
    return completed(table.OPTIONS, {**same, "rows": len(inputs["table"])})


def _clip(call: Call) -> tuple[str, Arrays]:
    name, limit = call["clip"]
    return name, {"max" if name == "ClipGradByValue" else "clip_norm": limit}


def _table_inputs(call: Call, dims: Dims, variant: str, rng: Any) -> Arrays:
    ids = rng.randint(0, dims["rows"], dims["lookups"]).astype(np.int64)
    if call["padding"] is not None:
        ids[ids == call["padding"]] = (call["padding"] + 1) % dims["rows"]
        ids[: call["padded"]] = call["padding"]
    table = normal(rng, 0.01, dims["rows"], call["width"])
    return {"ids": ids, "table": table, "d_out": normal(rng, 1, len(ids), call["width"])}


def _table_reference(call: Call, inputs: Arrays, train: bool) -> Arrays:
    v = widen(inputs)
    gradients = {"table": np.zeros(v["table"].shape), "bias": np.zeros(call["width"])}
    table.look_up(_table_options(call, inputs), {**v, "bias": 0}, gradients, v["ids"], v["d_out"])
    own = {"table": gradients["table"]}
    gradient = (optimisers.clipped(own, *_clip(call)) if call["clip"] else own)["table"]
    gradient += optimisers.penalty(v["table"], *call["regularizer"])
    lazy = call["settings"].get("lazy_mode") and call["sparse"]
    moving = np.isin(np.arange(len(gradient)), v["ids"])[:, None] if lazy else True
    rule = optimisers.Rule(call["optimizer"], call["settings"], call["own_decay"])
    update = rule.update(v["table"], gradient, call["rate"], moving)
    # Where a sum cancels, rounding decides the sign, and an adaptive step is all sign.
    slack = np.where((gradient != 0) & (abs(gradient) < 1e-4), 2 * call["rate"], 0)
    return {"update": Expect(update, slack + 2 * np.spacing(abs(inputs["table"])))}


class _Table(Model):
    def __init__(self, call: Call, inputs: Arrays, train: bool) -> None:
        self.paddle, self.call, self.inputs = paddle_api.modern(), call, inputs
        self.ids, self.above = (self.paddle.to_tensor(inputs[name]) for name in ("ids", "d_out"))
        self.rewind()

    def rewind(self) -> None:
        call, (l1, coefficient) = self.call, self.call["regularizer"]
        usual = optimisers.DEFAULT_SETTINGS[call["optimizer"]]
        # An older build may lack a setting that was left as it is.
        given = {k: v for k, v in call["settings"].items() if v != usual.get(k, False)}
        given.update(learning_rate=call["rate"], parameters=[Code("table.weight")])
        if call["optimizer"] in optimisers.OWN_DECAY:
            given[optimisers.OWN_DECAY[call["optimizer"]]] = call["own_decay"]
        if call["clip"]:
            given["grad_clip"] = program.call("paddle.nn." + _clip(call)[0], **_clip(call)[1])
        decay = f"paddle.regularizer.L{1 if l1 else 2}Decay({coefficient})"
        self.table, self.optimizer = _made(
            "",
            f"table = {table.constructor(_table_options(call, self.inputs))}",
            f"table.weight.regularizer = {decay}" * bool(coefficient),
            f"return table, {program.call('paddle.optimizer.' + call['optimizer'], **given)}",
        )
        self.table.weight.set_value(self.inputs["table"])

    def step(self) -> None:
        paddle_api.backward([self.table(self.ids)], [self.above])
        self.optimizer.step()
        self.optimizer.clear_grad()

    def results(self) -> Arrays:
        return {"update": self.table.weight.numpy() - self.inputs["table"]}


def workload(format: int, file: str, name: str, summary: str, call: Call) -> Workload:
    """`file` is the plug-in's own, beside which its data may lie."""
    if format > FORMAT:
        raise ValueError(f"it has the newer format {format}: upgrade rnnbench to read it")
    phases = ["train" if call.get("train", True) else "forward"]
    if call["form"] == "table":
        dims, inputs = ("rows", "lookups"), partial(_table_inputs, call)
        reference, model = (
            partial(_table_reference, call),
            Implementation(partial(_Table, call), phases=phases),
        )
    else:
        data = os.path.join(os.path.dirname(file), call["data"]) if "data" in call else ""
        if data and not os.path.isfile(data):
            raise ValueError(f"its data, {data}, is missing: put it back, or capture again")
        dims, inputs = ("steps", "batch"), partial(_layer_inputs, call, data)
        reference = partial(_layer_reference, call)
        model = Implementation(partial(_layer_model, call), phases=phases, precision=call["dtype"])
    return Workload(
        name=name,
        summary=summary,
        sizes={size: {dim: call[dim] for dim in dims} for size in ("tiny", "standard", "large")},
        inputs=inputs,
        reference=reference,
        implementations={"eager": model},
        version=str(zlib.crc32(json.dumps(call, sort_keys=True).encode())),
    )
