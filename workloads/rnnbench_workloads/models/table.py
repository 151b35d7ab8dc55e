"""An embedding table and a bias under each optimiser: options, builder and right answers."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models import optimiser
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.optimiser import CLIPS, DECAY, SHARE, TAKE_SPARSE, TUNINGS
from rnnbench_workloads.modes.program import Code, call, layer_class
from rnnbench_workloads.reference.optimisers import DEFAULT_SETTINGS

_MAX_NORM = 0.9
OPTIONS: dict[str, Sequence[Any]] = {
    "mode": ("eager", "to_static", "static", "export"),
    "sparse": (False, True),
    "optimizer": tuple(DEFAULT_SETTINGS),
    "tuning": ("", *TUNINGS),
    "lazy": (False, True),
    "clip": ("", *CLIPS),
    "unclipped_bias": (False, True),
    "decay": ("", "float", "L2", "L1", "on the table", "not on the bias", "none"),
    "rate": ("constant", "scheduled", "set", "on the table", "by group", "group with settings"),
    "sequence": ("plain", "accumulated", "save then load", "freed gradients", "changing shapes"),
    "form": ("layer", "function", "placed", "frozen"),  # placed: given its dtype and device
    "padding": (None, 0, 2, -1),
    "duplicates": (False, True, "all padding"),
    "lookups": (1, 2),
    "tied": (False, True),  # the table is also used whole, as an output layer is
    "max_norm": (None, 2.0, 1.0),  # the order of the norm
    "scale_grad_by_freq": (False, True),
    "ids": ("int64", "int32", "matrix"),
    "steps": (1, 2, 3, 7),
    "rows": (5, 300, 3000),
    "width": (3, 1, 16, 67),
    "dtype": ("float32", "float64"),
    "named": (False, True),
    "onednn": (False, True),
    "idle": ("", "unused", "frozen"),  # a third parameter, which gets no gradient
    "update": ("step", "minimize"),
    # When a checkpoint is loaded: after each step, into a new optimiser, unless it says otherwise.
    "reload": ("", "before the first step", "twice over", "after one more step"),
    "tensor_settings": (False, True),  # Adam's betas
    "seed": range(1000),
}


def _valid_sparse(o: Options) -> bool:
    """Leaves out what Paddle refuses, with a message, for a sparse gradient."""
    if o["optimizer"] not in TAKE_SPARSE or o["scale_grad_by_freq"]:
        return False
    if o["tuning"] == "use_multi_tensor" or o["clip"].endswith("_"):
        return False
    return not (o["lazy"] and o["tied"]) and not (
        o["optimizer"] == "Adam" and o["decay"] in ("float", "L2", "L1")
    )


def _valid_loop(o: Options) -> bool:
    if o["reload"] and o["sequence"] != "save then load":
        return False
    if o["update"] == "minimize" and (o["mode"] == "static" or "group" in o["rate"]):
        return False  # a graph has no other way, and groups have no such way
    plain_adam = o["optimizer"] in ("Adam", "AdamW") and not o["lazy"]
    return not o["tensor_settings"] or (plain_adam and o["tuning"] != "use_multi_tensor")


def _valid_mode(o: Options) -> bool:
    if o["mode"] in ("eager", "to_static"):
        return not o["onednn"] and not (o["max_norm"] and o["mode"] != "eager")
    eager_only = (
        o["clip"].endswith("_") or o["rate"] == "set" or "group" in o["rate"] or o["max_norm"]
    )
    if eager_only or o["form"] == "placed" or "named" in o["clip"]:
        return False
    return o["sequence"] in ("plain", "changing shapes")


def valid(o: Options) -> bool:
    if o["unclipped_bias"] and (not o["clip"] or o["clip"].endswith("_")):
        return False
    if o["duplicates"] == "all padding" and o["padding"] is None:
        return False
    if o["rate"] == "group with settings" and (o["tuning"] or o["decay"]):
        return False
    if o["rows"] > 300 and o["width"] * o["steps"] > 70:
        return False  # too slow
    if o["dtype"] == "float64" and (o["clip"] == "norm" or o["tuning"] == "use_multi_tensor"):
        return False  # Paddle says that it has no such kernel
    if "group" in o["rate"] and o["clip"].startswith("global"):
        return False  # whether that norm spans the groups is a matter of taste
    if o["sparse"] and not _valid_sparse(o):
        return False
    return optimiser.valid(o) and _valid_loop(o) and _valid_mode(o)


def suits_ours(o: Options) -> bool:
    plain = o["form"] == "layer" and not (o["max_norm"] or o["scale_grad_by_freq"] or o["named"])
    if not (plain and o["mode"] == "eager"):
        return False
    if not o["lazy"]:
        # Any of Paddle's optimisers, which then gets a dense gradient, and keeps its own faults.
        loses_decay = (o["rate"], o["decay"]) == ("by group", "on the table")
        return not (o["sparse"] or loses_decay or o["tuning"] == "rescale_grad")
    takes = o["tuning"] in ("", "beta1", "beta2", "epsilon") and o["rate"] in (
        "constant",
        "scheduled",
    )
    return takes and not o["clip"] and o["decay"] in ("", "float")


def _lookup_arguments(o: Options) -> Arrays:
    """Only those that differ from their defaults, so that the defaults are tested too."""
    given = {name: o[name] for name in ("sparse", "scale_grad_by_freq") if o[name]}
    given.update({} if o["padding"] is None else {"padding_idx": o["padding"]})
    given.update({"max_norm": _MAX_NORM} if o["max_norm"] else {})
    given.update({"norm_type": 1.0} if o["max_norm"] == 1 else {})
    return {**given, "name": "named"} if o["named"] else given


def constructor(o: Options, ours: bool = False) -> Code:
    given = {} if o["form"] == "function" else _lookup_arguments(o)
    attr: Arrays = {"learning_rate": SHARE} if o["rate"] == "on the table" else {}
    if o["decay"] == "on the table":
        attr["regularizer"] = call("paddle.regularizer.L2Decay", DECAY)
    if o["form"] == "frozen":
        attr["trainable"] = False
    given.update({"weight_attr": call("paddle.ParamAttr", **attr)} if attr else {})
    if o["form"] == "placed":
        given.update(dtype=o["dtype"], device=call("paddle.get_device"))
    kind = "fixed.SparseEmbedding" if ours else "paddle.nn.Embedding"
    return call(kind, num_embeddings=o["rows"], embedding_dim=o["width"], **given)


def model_class(o: Options, ours: bool = False) -> str:
    attr = [call("paddle.ParamAttr", need_clip=False)] * o["unclipped_bias"]
    bias, rows = call("self.create_parameter", [o["width"]], *attr), "self.table(ids)"
    if o["form"] == "function":
        given = {"x": Code("ids"), "weight": Code("self.table.weight"), **_lookup_arguments(o)}
        rows = call("paddle.nn.functional.embedding", **given)
    made = [
        "self.idle = self.create_parameter([2])" * bool(o["idle"]),
        "self.idle.stop_gradient = True" * (o["idle"] == "frozen"),
        f"self.table = {constructor(o, ours)}",
        f"self.bias = {bias}",
    ]
    return layer_class(made, "ids", [f"return {rows} + self.bias"])


def is_sparse_under(o: Options, *optimisers: str) -> bool:
    return bool(o["sparse"] and o["optimizer"] in optimisers and o["mode"] != "export")


def first_values(o: Options) -> Arrays:
    rng = np.random.RandomState(o["seed"])
    table, bias = rng.standard_normal((o["rows"], o["width"])), rng.standard_normal([o["width"]])
    idle = {"idle": np.ones(2, o["dtype"])} if o["idle"] else {}
    return {"table": table.astype(o["dtype"]), "bias": bias.astype(o["dtype"]), **idle}


def batches(o: Options) -> list[list[Arrays]]:
    """For each step, its batches. One has `ids` and `d_rows` for each lookup, and `d_table`."""
    rng, padding = np.random.RandomState(o["seed"] + 1), o["padding"]
    # Each column keeps its sign within a step, so that no gradient cancels to mere rounding.
    signs = rng.choice([1, -1], (o["steps"], o["width"]))

    def batch(step: int) -> Arrays:
        count = {5: 2, 300: 40, 3000: 1100}[o["rows"]] + (
            step % 3 if o["sequence"] == "changing shapes" else 0
        )
        made = {"d_table": rng.uniform(0.1, 0.2, (o["rows"], o["width"])) * signs[step]}
        for lookup in range(o["lookups"]):
            ids: Any = np.append(rng.permutation(o["rows"] - 1)[:count], o["rows"] - 1)
            if padding is not None and padding % o["rows"] not in ids:
                ids[0] = padding
            ids = np.concatenate([ids, ids[[1, 1, 0]]]) if o["duplicates"] else ids
            if o["duplicates"] == "all padding" and not step:
                ids[:] = padding % o["rows"]
            ids = ids.reshape(-1, 3 if len(ids) % 3 == 0 else 1) if o["ids"] == "matrix" else ids
            ids = (
                ids.reshape(-1, 1)
                if o["ids"] == "matrix" and o["sequence"] == "changing shapes"
                else ids
            )
            made[f"ids{lookup}"] = ids.astype("int32" if o["ids"] == "int32" else "int64")
            size = 2.0 ** (-3 * (step % 2))  # a fall, which AMSGrad and the clipping must notice
            made[f"d_rows{lookup}"] = (
                size * rng.uniform(0.5, 1.5, (*ids.shape, o["width"])) * signs[step]
            )
        return {k: v.astype(o["dtype"]) if v.dtype.kind == "f" else v for k, v in made.items()}

    def used(made: Arrays) -> Arrays:
        return {name: array for name, array in made.items() if o["tied"] or name != "d_table"}

    each = 2 if o["sequence"] == "accumulated" else 1
    return [[used(batch(step)) for _ in range(each)] for step in range(o["steps"])]


def look_up(o: Options, values: Arrays, gradients: Arrays, ids: Any, cotangent: Any) -> Any:
    """Return the rows plus the bias, and add to `gradients`."""
    table = values["table"]
    if o["max_norm"]:  # rescales the table's own rows, as they are looked up
        used = np.unique(ids)
        norms = np.linalg.norm(table[used], o["max_norm"], axis=1, keepdims=True)
        table[used] *= np.minimum(1, _MAX_NORM / np.maximum(norms, 1e-30))
    real = ids != (-1 if o["padding"] is None else o["padding"] % o["rows"])
    counts = np.bincount(ids.ravel())[ids][..., None] if o["scale_grad_by_freq"] else 1
    np.add.at(gradients["table"], ids[real], (cotangent / counts)[real])
    gradients["bias"] += cotangent.reshape(-1, o["width"]).sum(0)
    return table[ids] * real[..., None] + values["bias"]


def expected(o: Options) -> Arrays:
    start = {name: value.astype(np.float64) for name, value in first_values(o).items()}
    values = {name: value.copy() for name, value in start.items()}
    looked_up = []
    trained = [] if o["mode"] == "export" else [*["table"] * (o["form"] != "frozen"), "bias"]
    rules = {name: optimiser.rule(o, name) for name in trained}
    for step, own in enumerate(batches(o)):
        gradients = {name: np.zeros_like(value) for name, value in values.items()}
        for batch in own:
            for n in range(o["lookups"]):
                rows = look_up(o, values, gradients, batch[f"ids{n}"], batch[f"d_rows{n}"])
                looked_up.append(rows.ravel())
            gradients["table"] += batch["d_table"] if o["tied"] else 0
        touched = gradients["table"].any(axis=1, keepdims=True)
        for name, gradient in optimiser.clipped(
            o, {name: gradients[name] for name in trained}
        ).items():
            lazy_rows = touched if o["lazy"] and name == "table" else True
            gradient = gradient + optimiser.penalty(o, name, values[name])
            values[name] += rules[name].update(
                values[name], gradient, optimiser.rate(o, name, step), lazy_rows
            )
    results = {"rows": np.concatenate(looked_up)}
    results.update({"update of " + name: values[name] - start[name] for name in start})
    # Paddle holds the rate and the betas in float32, whatever the table's type.
    return {
        name: Expect(value, 1e-5 * o["steps"], dtype=o["dtype"]) for name, value in results.items()
    }
