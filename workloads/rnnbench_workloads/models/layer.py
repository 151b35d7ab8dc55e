"""The recurrent layers, cells and wrappers: their options, builder, inputs and right answers."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.sequences import RATE, SEQUENCES, Turns
from rnnbench_workloads.modes.program import Code, block, call, layer_class
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import normal, widen


class Argument(tuple):  # type: ignore[type-arg]
    """The choices of an option that is passed to Paddle under its own name, if not the first.

    The audit reads it back from a script's layers, and a capture replays it.
    """

    def __new__(cls, *choices: Any, of_cells: bool = False) -> Argument:
        made = super().__new__(cls, choices)
        made.of_cells = of_cells
        return made

    of_cells: bool  # a cell takes it too, and not only a whole layer


OPTIONS: dict[str, Sequence[Any]] = {
    "mode": ("eager", "to_static", "static", "export"),
    "form": ("layer", "wrapper", "cell"),  # nn.LSTM; nn.RNN or nn.BiRNN; a loop of the user's own
    "cell": ("lstm", "gru", "tanh", "relu"),
    "sequence": tuple(SEQUENCES),
    "layers": (1, 2, 3),
    "bidirectional": (False, True, "bidirect"),
    "reverse": (False, True),
    "lengths": (None, "full", "ragged", "all short", "with zero"),
    "lengths_dtype": ("int64", "int32"),
    "initial_states": (False, True),
    "time_major": (True, False),
    "strided": (False, True),
    "dtype": ("float32", "float64"),
    "no_bias": ("", "bias_ih", "bias_hh", "bias_ih bias_hh"),
    "attr": ("", "weight_ih", "weight_hh", "bias_ih", "bias_hh"),  # which is given a ParamAttr
    "proj_size": Argument(0, 2, of_cells=True),
    "dropout": Argument(0.0, 0.5),  # where it must do nothing: see the family `dropout`
    "eval_mode": (False, True),
    "nan_padding": (False, True),
    "frozen": ("", "x", "h0", "c0", "x h0 c0", "weight_ih_l0", "weight_hh_l0", "bias_hh_l0"),
    "loss": ("out h c", "out", "h", "c", "h c"),
    "scale": (1, 25),  # of the input, to saturate the gates
    "named": (False, True),
    "open_shapes": (False, True),
    "onednn": (False, True),
    "steps": (4, 1, 2, 7, 70, 300),
    "batch": (3, 1, 2, 7, 13, 70, 300),
    "width": (2, 1, 5, 70, 300),
    "hidden": (3, 1, 16, 17, 67, 260),
    "seed": range(1000),
}
ATTR_START, ATTR_RATE = 0.1, 0.5  # the initial value and the share of the rate that `attr` sets
_WHOLE_PROGRAM_SEQUENCES = ("once", "repeated", "changing shapes")


def _valid_form(o: Options) -> bool:
    if o["form"] == "layer":
        return not o["reverse"] and not (o["dropout"] and o["layers"] > 1 and not o["eval_mode"])
    if o["layers"] > 1 or o["dropout"] or o["bidirectional"] == "bidirect":
        return False
    if o["form"] == "cell":
        return not (o["bidirectional"] or o["reverse"] or o["lengths"] or o["open_shapes"])
    return not (o["reverse"] and o["bidirectional"])


def _valid_mode(o: Options) -> bool:
    if o["mode"] == "eager":
        return not (o["open_shapes"] or o["onednn"])
    if o["strided"] or (o["steps"] > 7 and o["form"] == "cell"):  # such a graph is slow to build
        return False
    if o["mode"] == "to_static":
        return not o["onednn"] and o["sequence"] != "copied"
    if o["sequence"] == "changing shapes" and not o["open_shapes"]:
        return False
    return o["sequence"] in _WHOLE_PROGRAM_SEQUENCES


def valid(o: Options) -> bool:
    if o["cell"] != "lstm" and (o["proj_size"] or o["loss"] == "c"):
        return False
    if not o["lengths"] and (o["nan_padding"] or o["lengths_dtype"] != "int64"):
        return False
    if o["attr"] in o["no_bias"].split() or o["proj_size"] >= o["hidden"]:
        return False
    sizes = o["steps"], o["batch"], max(o["hidden"], o["width"])
    if max(sizes) > 70 and (np.prod(sizes) > 20_000 or (o["steps"] > 70 and not is_fused(o))):
        return False  # too slow
    # Such models magnify rounding from step to step, until right answers differ.
    wild = o["attr"].startswith("weight") or o["scale"] > 1 or o["steps"] > 7
    if wild and (o["cell"] == "relu" or o["scale"] > 1) and o["sequence"] in _DESCENDING:
        return False
    return _valid_form(o) and _valid_mode(o)


_DESCENDING = ("optimiser steps", "train then eval", "save then load", "copied")


def suits_ours(o: Options) -> bool:
    return bool(o["form"] == "layer" and o["mode"] == "eager")


def is_fused(o: Options) -> bool:
    """It runs on Paddle's `rnn` operator, and not cell by cell."""
    return bool(o["form"] == "layer" and not o["proj_size"])


def trains(o: Options) -> bool:
    return bool(o["mode"] != "export" and o["sequence"] != "streaming")


def is_looped(o: Options) -> bool:
    return not is_fused(o) and o["form"] != "cell"


def state_names(o: Options) -> list[str]:
    return ["h", "c"] if o["cell"] == "lstm" else ["h"]


def arguments(o: Options) -> list[str]:
    """Of the model's `forward`."""
    states = [name + "0" for name in state_names(o) if o["initial_states"]]
    return ["x", *["lengths"] * bool(o["lengths"]), *states]


def paddles_arguments() -> dict[str, Argument]:
    return {name: own for name, own in OPTIONS.items() if isinstance(own, Argument)}


def constructor(o: Options, ours: bool = False) -> Code:
    """With only the arguments that differ from their defaults, so that those are tested too."""
    kind = {"lstm": "LSTM", "gru": "GRU"}.get(o["cell"], "SimpleRNN")
    given = {"input_size": o["width"], "hidden_size": o["hidden"]}
    given.update({name + "_attr": False for name in o["no_bias"].split()})
    if o["attr"]:
        start = call("paddle.nn.initializer.Constant", attr_start(o))
        given[o["attr"] + "_attr"] = call(
            "paddle.ParamAttr", initializer=start, learning_rate=ATTR_RATE
        )
    for name, choices in paddles_arguments().items():
        if o[name] != choices[0] and (o["form"] == "layer" or choices.of_cells):
            given[name] = o[name]

    def chosen(**values: Any) -> Arrays:
        return {name: value for name, value in values.items() if value}

    given.update(chosen(activation=o["cell"] == "relu" and "relu", name=o["named"] and "named"))
    if o["form"] == "layer":
        direction = "bidirectional" if o["bidirectional"] is True else o["bidirectional"]
        more = chosen(num_layers=o["layers"] > 1 and o["layers"], direction=direction)
        more.update(chosen(time_major=o["time_major"]))
        return call(f"{'fixed' if ours else 'paddle.nn'}.{kind}", **given, **more)
    cell, more = call(f"paddle.nn.{kind}Cell", **given), chosen(time_major=o["time_major"])
    if o["form"] == "cell":
        return cell
    if o["bidirectional"]:
        return call("paddle.nn.BiRNN", cell_fw=cell, cell_bw=cell, **more)
    return call("paddle.nn.RNN", cell=cell, **more, **chosen(is_reverse=o["reverse"]))


def model_class(o: Options, ours: bool = False) -> str:
    """The text of `Model`. Whatever its form, its states have a first axis as a layer's do."""
    names, taken, ways = state_names(o), arguments(o), range(2 if o["bidirectional"] else 1)

    def packed(form: str) -> str:
        return f"({', '.join(form.format(name) for name in names)})"

    first, last = packed("{}0"), packed("{}")
    if o["form"] != "layer":
        first = f"({', '.join(packed(f'{{}}0[{way}]') for way in ways)})"
        last = f"({', '.join(packed(f'{{}}_{way}') for way in ways)})"
    if not o["initial_states"] and o["sequence"] == "streaming":
        taken, first = (
            [*taken, *(f"{name}0=None" for name in names)],
            f"None if h0 is None else {first}",
        )
    elif not o["initial_states"]:
        first = "None"
    lines = [f"out, {last} = self.rnn(x, {first}, {'lengths' if o['lengths'] else None})"]
    if o["form"] == "cell":
        axis, step = (
            0 if o["time_major"] else 1,
            ("y, state = self.rnn(x_t, state)", "outs.append(y)"),
        )
        loop = block(f"for x_t in paddle.unstack(x, {axis}):", *step)
        lines = [
            f"state = {first}",
            "outs = []",
            loop,
            f"out, {last} = paddle.stack(outs, {axis}), state",
        ]
    if o["form"] != "layer":
        lines += [f"{k} = paddle.stack([{', '.join(f'{k}_{way}' for way in ways)}])" for k in names]
    # Or a projection would never meet the tuned kernels.
    made = [f"self.rnn = {constructor(o, ours)}", "self.rnn.could_use_cudnn = True" * ours]
    return layer_class(made, ", ".join(taken), [*lines, f"return out, {', '.join(names)}"])


def inputs_of(o: Options) -> Arrays:
    """Time-major, whatever layout the layer is given."""
    rng, ways = np.random.RandomState(o["seed"]), 2 if o["bidirectional"] else 1
    steps, batch, emitted = o["steps"], o["batch"], o["proj_size"] or o["hidden"]
    sizes = (o["width"], o["hidden"], o["layers"], ways, o["proj_size"])
    weights = recurrent.random_weights(rng, o["cell"], *sizes)
    made = {k: v for k, v in weights.items() if k[:7] not in o["no_bias"].split()}
    made["x"] = normal(rng, o["scale"], steps, batch, o["width"])
    shapes = {"out": (steps, batch, ways * emitted), "h": (o["layers"] * ways, batch, emitted)}
    if o["cell"] == "lstm":
        shapes["c"] = (o["layers"] * ways, batch, o["hidden"])
    for name, shape in shapes.items():
        if name != "out":
            made[name + "0"] = normal(rng, 0.7 if o["initial_states"] else 0, *shape)
        if name in o["loss"].split():
            made["d_" + name] = normal(rng, 1, *shape)
    made = {name: value.astype(o["dtype"]) for name, value in made.items()}
    if o["lengths"]:
        ragged = np.array([steps] + [1 + n % steps for n in range(batch - 1)], np.int64)
        lengths = {
            "full": np.full_like(ragged, steps),
            "ragged": ragged,
            "all short": np.minimum(ragged, max(steps - 1, 1)),
            "with zero": np.append(ragged[:-1], 0),
        }[o["lengths"]]
        made["lengths"] = np.roll(lengths, o["seed"]).astype(o["lengths_dtype"])
        if o["nan_padding"]:
            made["x"][np.arange(steps)[:, None] >= made["lengths"]] = np.nan
    return made


def has_attr(o: Options, weight: str) -> bool:
    """A projection takes `weight_hh`'s attribute."""
    return bool(o["attr"]) and weight.replace("weight_ho", "weight_hh").startswith(o["attr"])


def attr_start(o: Options) -> float:
    return ATTR_START / int(o["hidden"])


def first_weights(o: Options) -> Arrays:
    inputs, end = inputs_of(o), "_reverse" if o["reverse"] else ""
    return {
        name + end: np.full_like(inputs[name], attr_start(o)) if has_attr(o, name) else inputs[name]
        for name in recurrent.weight_names(inputs)
    }


def numbered_batch(o: Options, number: int) -> Arrays:
    more_steps, more_sequences = [(0, 0), (0, 0), (2, 1), (0, 2)][number]
    shape = {"steps": o["steps"] + more_steps, "batch": o["batch"] + more_sequences}
    inputs = inputs_of({**o, **shape, "seed": o["seed"] + number})
    return {k: v for k, v in inputs.items() if k not in recurrent.weight_names(inputs)}


def laid_out(o: Options, arrays: Arrays) -> Arrays:
    """From time-major to the layer's own layout."""
    by_step = () if o["time_major"] else ("x", "out", "d_out", "grad x", "live")
    return {
        k: np.ascontiguousarray(v.swapaxes(0, 1)) if k in by_step else v for k, v in arrays.items()
    }


def as_given(o: Options, batch: Arrays) -> Arrays:
    """What the model is given of a time-major batch."""
    made = {k: v for k, v in batch.items() if o["initial_states"] or k not in ("h0", "c0")}
    if o["form"] == "wrapper" and "lengths" in made:
        # A wrapper promises nothing about its outputs at padded steps.
        made["live"] = np.arange(len(made["x"]))[:, None, None] < made["lengths"][:, None]
        made.update({"d_out": made["d_out"] * made["live"]} if "d_out" in made else {})
    return laid_out(o, made)


def given_batch(o: Options, number: int) -> Arrays:
    return as_given(o, numbered_batch(o, number))


def answer(o: Options, values: Arrays, train: bool) -> Arrays:
    """Of one call, time-major. The sweep, the audit and a capture all take it from here."""
    return (recurrent.forward_and_backward if train else recurrent.forward)(
        o["cell"], widen(values)
    )


def needing_gradients(o: Options, names: Any) -> list[str]:
    """Those of `names` that are differentiated."""
    wanted = ("x", "weight", "bias", *(("h0", "c0") if o["initial_states"] else ()))
    frozen = o["frozen"].split()
    return [n for n in names if n.startswith(wanted) and n not in frozen and o["mode"] != "export"]


def with_rounding(o: Options, found: Arrays) -> Arrays:
    # With so few elements, a whole tensor can cancel to far below the terms that made it.
    slack = 2e-6 if o["dtype"] == "float32" else 1e-9
    if o["scale"] > 1:
        slack = 1e-5 * o["scale"]  # Paddle's sigmoid stops rising at 13, 2.3e-6 short of 1
    return {name: Expect(value, slack, dtype=o["dtype"]) for name, value in found.items()}


class _Reference(Turns):
    def __init__(self, o: Options) -> None:
        super().__init__()
        self.o, self.weights = o, widen(first_weights(o))
        self.gradients: Arrays = dict.fromkeys(needing_gradients(o, self.weights), 0.0)
        self.found: Arrays = {}

    def note(self, tensors: Arrays) -> None:
        self.found.update({self.turn(k): v for k, v in laid_out(self.o, tensors).items()})

    def train(self, *numbers: int) -> None:
        for number in numbers:
            batch = numbered_batch(self.o, number)
            found = answer(self.o, {**self.weights, **batch}, train=True)
            wanted = ["out", "h", "c", *("grad " + n for n in needing_gradients(self.o, batch))]
            self.note({name: found[name] for name in wanted if name in found})
            self.gradients = {k: v + found["grad " + k] for k, v in self.gradients.items()}

    def infer(self, number: int, from_last_state: bool = False) -> None:
        last = {name + "0": self.found[name] for name in state_names(self.o) if from_last_state}
        self.note(answer(self.o, {**self.weights, **numbered_batch(self.o, number), **last}, False))

    def collect(self) -> None:
        self.note({"grad " + name: gradient for name, gradient in self.gradients.items()})
        self.gradients = dict.fromkeys(self.gradients, 0.0)

    def descend(self) -> None:
        for name, gradient in self.gradients.items():
            share = ATTR_RATE if has_attr(self.o, name) else 1
            self.weights[name] = self.weights[name] - descent_rate(self.o) * share * gradient
        self.gradients = dict.fromkeys(self.gradients, 0.0)

    def scale_weights(self, factor: float, route: str) -> None:
        self.weights = {name: weight * factor for name, weight in self.weights.items()}

    def reload(self) -> None:
        """Saving and loading must change nothing."""

    def become_a_copy(self) -> None:
        """Nor must copying."""


def descent_rate(o: Options) -> float:
    return RATE / float(np.sqrt(o["steps"] * o["batch"]))


def expected(o: Options) -> Arrays:
    layer = _Reference(o)
    SEQUENCES[o["sequence"]](layer)
    return with_rounding(o, layer.found)
