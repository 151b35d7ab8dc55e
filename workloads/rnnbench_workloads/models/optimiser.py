"""An optimiser with its clipping, decay and rate: its options, its builder and its right step."""

from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.modes.program import Code, call
from rnnbench_workloads.reference import optimisers
from rnnbench_workloads.reference.optimisers import DEFAULT_SETTINGS, OWN_DECAY

RATE, DECAY, LIMIT, SHARE = 0.25, 0.05, 1.2, 0.5
# By their names in Paddle, with their arguments. Those that end in `_` are called before a step.
CLIPS: dict[str, tuple[str, Arrays]] = {
    "value": ("ClipGradByValue", {"max": LIMIT}),
    "range": ("ClipGradByValue", {"max": LIMIT, "min": -0.7}),
    "norm": ("ClipGradByNorm", {"clip_norm": LIMIT}),
    "global norm": ("ClipGradByGlobalNorm", {"clip_norm": LIMIT}),
    "global norm named": (
        "ClipGradByGlobalNorm",
        {"clip_norm": LIMIT, "group_name": "own", "auto_skip_clip": True},
    ),
    "norm_": ("clip_grad_norm_", {"max_norm": LIMIT}),
    "max_": (
        "clip_grad_norm_",
        {"max_norm": LIMIT, "norm_type": "inf", "error_if_nonfinite": True},
    ),
    "value_": ("clip_grad_value_", {"clip_value": LIMIT}),
}
_EVERY = " ".join(DEFAULT_SETTINGS)
_MASTER = "SGD Momentum Adam AdamW Lamb ASGD Rprop"
# An optimiser's own arguments: a value other than the default, and the optimisers that take it.
TUNINGS: dict[str, tuple[Any, str]] = {
    "beta1": (0.5, "Adam AdamW Lamb Adamax NAdam RAdam"),
    "beta2": (0.7, "Adam AdamW Lamb Adamax NAdam RAdam"),
    "epsilon": (0.1, "Adagrad Adam AdamW RMSProp Lamb Adamax Adadelta NAdam RAdam"),
    "momentum": (0.5, "Momentum RMSProp"),
    "rho": (0.6, "RMSProp Adadelta"),
    "use_nesterov": (True, "Momentum"),
    "rescale_grad": (0.5, "Momentum"),
    "initial_accumulator_value": (0.5, "Adagrad"),
    "amsgrad": (True, "Adam AdamW"),
    "centered": (True, "RMSProp"),
    "always_adapt": (True, "Lamb"),
    "momentum_decay": (0.5, "NAdam"),
    "batch_num": (2, "ASGD"),
    "learning_rate_range": ((0.2, 0.28), "Rprop"),
    "etas": ((0.3, 1.6), "Rprop"),
    "use_multi_tensor": (True, "Momentum Adam"),
    "multi_precision": (True, _MASTER),  # changes nothing in float32 or float64
    "use_lowprecision_moment": (True, "AdamW"),  # nor does this
    "name": ("named", _EVERY),
}
# These take a sparse gradient. The others raise.
TAKE_SPARSE = ("SGD", "Momentum", "Adagrad", "Adam", "AdamW", "RMSProp", "Lamb")


def tuned(o: Options) -> Options:
    """The optimiser's own arguments. AMSGrad changes nothing until the second moment falls."""
    names = ["amsgrad", "beta2"] if o["tuning"] == "amsgrad" else [o["tuning"]]
    return {name: TUNINGS[name][0] for name in names if name}


def valid(o: Options) -> bool:
    name = o["optimizer"]
    if o["tuning"] and name not in TUNINGS[o["tuning"]][1].split():
        return False
    if o["lazy"] and not (o["sparse"] and name in ("Adam", "AdamW") and o["mode"] == "eager"):
        return False
    if name in OWN_DECAY:
        return o["decay"] in ("", "float", "not on the bias", "none")
    if name == "Rprop":
        return not o["decay"] and o["rate"] == "constant"
    return o["decay"] not in ("not on the bias", "none")


def _group_settings(o: Options) -> Arrays:
    """What the table's parameter group has of its own, besides its rate."""
    if o["rate"] != "group with settings":
        return {}
    names = ("beta1", "beta2", "epsilon", "momentum", "rho")
    own = {k: TUNINGS[k][0] for k in names if o["optimizer"] in TUNINGS[k][1].split()}
    return {**own, OWN_DECAY[o["optimizer"]]: DECAY} if o["optimizer"] in OWN_DECAY else own


def _decay_arguments(o: Options, bias: Code) -> Arrays:
    if o["optimizer"] not in OWN_DECAY:
        decays = {k: call(f"paddle.regularizer.{k}Decay", DECAY) for k in ("L1", "L2")}
        decay = {**decays, "float": DECAY}.get(o["decay"])
        return {"weight_decay": decay} if decay else {}
    given: Arrays = (
        {OWN_DECAY[o["optimizer"]]: DECAY * (o["decay"] != "none")} if o["decay"] else {}
    )
    if o["decay"] == "not on the bias" and o["optimizer"] == "AdamW":
        given["apply_decay_param_fun"] = Code(f"lambda name: name != {bias}.name")
    elif o["decay"] == "not on the bias":
        given["exclude_from_weight_decay_fn"] = Code(f"lambda own: own.name == {bias}.name")
    return given


def constructor(o: Options, parameters: Arrays, ours: bool = False) -> Code:
    bias, others = parameters["bias"], [own for k, own in parameters.items() if k != "bias"]
    given: Arrays = {"learning_rate": Code("schedule") if o["rate"] == "scheduled" else RATE}
    given.update(parameters=[*others, bias], **_decay_arguments(o, bias), **tuned(o))
    if o["tensor_settings"]:
        settings = {**DEFAULT_SETTINGS[o["optimizer"]], **tuned(o)}
        given.update({k: call("paddle.full", [1], settings[k]) for k in ("beta1", "beta2")})
    if "group" in o["rate"]:
        own = {"params": others, "learning_rate": SHARE, **_group_settings(o)}
        given["parameters"] = [own, {"params": [bias]}]
    if o["clip"] and not o["clip"].endswith("_"):
        given["grad_clip"] = call("paddle.nn." + CLIPS[o["clip"]][0], **CLIPS[o["clip"]][1])
    if ours and o["lazy"]:
        adamw = {"weight_decay": 0.01, "decoupled": True} if o["optimizer"] == "AdamW" else {}
        return call("fixed.SparseAdam", **{**adamw, **given})
    return call(
        "paddle.optimizer." + o["optimizer"], **given, **({"lazy_mode": True} if o["lazy"] else {})
    )


def clipping_call(o: Options, parameters: Code) -> str:
    """Empty unless the gradients are clipped by a call of their own."""
    if not o["clip"].endswith("_"):
        return ""
    name, given = CLIPS[o["clip"]]
    order = {"norm_type": Code("np.inf")} if "norm_type" in given else {}
    return call("paddle.nn.utils." + name, parameters=parameters, **{**given, **order})


def needs(o: Options) -> list[str]:
    """Parameter groups came with that method, in 2.2."""
    return ["optimizer.SGD._add_param_group"] if "group" in o["rate"] else []


def clipped(o: Options, gradients: Arrays) -> Arrays:
    own = {k: v for k, v in gradients.items() if not (k == "bias" and o["unclipped_bias"])}
    return {**gradients, **(optimisers.clipped(own, *CLIPS[o["clip"]]) if o["clip"] else {})}


def rule(o: Options, parameter: str) -> optimisers.Rule:
    if parameter == "table" and o["rate"] == "group with settings":
        return optimisers.Rule(o["optimizer"], _group_settings(o), DECAY)
    spared = o["decay"] == "none" or (o["decay"] == "not on the bias" and parameter == "bias")
    decay = 0.0 if spared else DECAY if o["decay"] else 0.01
    return optimisers.Rule(o["optimizer"], tuned(o), decay)


def penalty(o: Options, parameter: str, value: Any) -> Any:
    spared = o["optimizer"] in OWN_DECAY or (o["decay"] == "on the table" and parameter == "bias")
    return optimisers.penalty(value, o["decay"] == "L1", 0 if spared or not o["decay"] else DECAY)


def rate(o: Options, parameter: str, step: int) -> float:
    if o["rate"] in ("scheduled", "set"):
        return RATE * SHARE**step
    return RATE * SHARE if o["rate"] != "constant" and parameter == "table" else RATE
