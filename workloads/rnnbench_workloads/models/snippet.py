"""A few lines of Paddle, held to the same lines in NumPy. Gradients come from finite differences.

The lines may use the floats `x` and `y`, by sequence, step and feature, which get gradients;
`ids`, which are steps, one of them twice; `keep`, a mask of the steps; and `lengths`.
"""

from __future__ import annotations

import re
from functools import partial
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.models.family import Family, Options
from rnnbench_workloads.modes.helpers import HELPERS
from rnnbench_workloads.modes.program import Program, block, layer_class
from rnnbench_workloads.reference.arrays import finite_differences

STEPS, FEATURES = 6, 4
MODES = ("eager", "to_static", "static")
SINCE_3 = ["optimizer.NAdam"]  # for `needs`, where what came with 3.0 has no name of its own
_FLOATS = "x", "y"
# How `x` lies in memory. A batch-first recurrent layer gives its output transposed.
_LAYOUTS = {
    "contiguous": "",
    "transposed": "x = (x * 1).transpose([1, 0, 2])",
    "sliced": "x = (x * 1)[:, :, 1:]",
}
_IN_NUMPY = {"paddle.concat(": "np.concatenate(", "paddle.": "np.", ".clone()": ".copy()"}


class Snippet(NamedTuple):
    text: str  # an expression, or lines that end in a `return`
    answer: str | Callable[..., Any] = ""  # in NumPy, as text or a function, if that differs
    modes: Sequence[str] = MODES
    given: Mapping[str, Any] = {}  # more inputs, which get no gradient
    gradients: bool = True
    views: bool = True  # `x` is also given as a view
    needs: Sequence[str] = ()  # what Paddle must have, besides all that the text calls


def script(text: str, answer: str | Callable[..., Any] = "x", **more: Any) -> Snippet:
    """One that is run eagerly, on contiguous tensors and without gradients, unless `more` says."""
    plain = {"modes": ("eager",), "gradients": False, "views": False}
    return Snippet(text.strip(), answer, **{**plain, **more})


Table = Mapping[str, Snippet]


def _body(text: str, o: Options) -> list[str]:
    return [_LAYOUTS[o["layout"]], text if "return" in text else "return " + text]


def _inputs(table: Table, o: Options) -> Arrays:
    rng, batch, own = np.random.RandomState(o["seed"]), o["batch"], table[o["snippet"]]
    x, y = rng.standard_normal((2, batch, STEPS, FEATURES)).astype(np.float32)
    stored = {"transposed": x.transpose(1, 0, 2), "sliced": np.concatenate([y[:, :, :1], x], 2)}
    lengths = np.resize([STEPS - 2, STEPS, STEPS - 1], batch)
    every = {
        **{"x": np.array(stored.get(o["layout"], x), order="C"), "y": y, "lengths": lengths},
        **{"ids": np.array([0, 3, 0]), "keep": np.arange(STEPS) < lengths[:, None]},
        **{name: np.resize(v, (batch, *np.shape(v)[1:])) for name, v in own.given.items()},
    }
    return {k: v for k, v in every.items() if k == "x" or re.search(rf"\b{k}\b", own.text)}


def _in_numpy(table: Table, o: Options, names: Sequence[str]) -> Callable[..., Any]:
    own = table[o["snippet"]]
    text = own.answer or own.text
    if not isinstance(text, str):
        text = f"answer({', '.join(f'{name}={name}' for name in names)})"
    for word, numpys in _IN_NUMPY.items():
        text = text.replace(word, numpys)
    scope: dict[str, Any] = {"np": np, "answer": own.answer}
    exec(block(f"def forward({', '.join(names)}):", *_body(text, o)), scope)
    return lambda inputs: np.asarray(scope["forward"](**{k: v.copy() for k, v in inputs.items()}))


def _cotangent(shape: Sequence[int]) -> Any:
    return np.cos(np.arange(int(np.prod(shape))), dtype=np.float32).reshape(shape)


def _output(table: Table, o: Options) -> tuple[Arrays, Callable[..., Any], Any]:
    inputs = {k: v.astype(float) if k in _FLOATS else v for k, v in _inputs(table, o).items()}
    forward = _in_numpy(table, o, list(inputs))
    return inputs, forward, forward(inputs)


def _learning(own: Snippet, inputs: Arrays, out: Any) -> list[str]:
    differentiable = own.gradients and out.dtype.kind == "f" and np.isfinite(out).all()
    return [name for name in _FLOATS if name in inputs and differentiable]


def expected(table: Table, o: Options) -> Arrays:
    inputs, forward, out = _output(table, o)
    learning = _learning(table[o["snippet"]], inputs, out)
    if not learning:
        return {"out": out}
    found = finite_differences(
        lambda v: {"out": forward({k: v[k] for k in inputs})},
        {**inputs, "d_out": _cotangent(out.shape)},
        learning,
    )
    return {name: own if name == "out" else Expect(own, 1e-7) for name, own in found.items()}


def program(table: Table, o: Options, ours: bool = False) -> Program:
    inputs, out = _inputs(table, o), _output(table, o)[2]
    own = table[o["snippet"]]
    learning = _learning(own, inputs, out)
    model = "Model()"
    if o["mode"] == "to_static":
        model = f"paddle.jit.to_static(Model(), full_graph={o['full_graph']})"
    lines = [
        f"v = tensors(INPUTS, *{learning})",
        f"out = {model}(*v.values())",
        "(out.flatten() * paddle.arange(out.size, dtype='float32').cos()).sum().backward()"
        * bool(learning),
        f"return {{'out': np.array(out), **{{'grad ' + k: gradient(v[k]) for k in {learning}}}}}",
    ]
    names = {**HELPERS, "INPUTS": inputs}
    if o["mode"] == "static":
        fed = ", ".join(f"graph.{'leaf' if k in learning else 'data'}({k!r})" for k in inputs)
        keep = "graph.differentiate" if learning else "graph.fetches.update"
        names["INPUTS"] = {**inputs, "d_out": _cotangent(out.shape)}
        lines = [
            "graph = Graph(INPUTS)",
            block("with graph.building():", f"{keep}(out=Model()({fed}))"),
            f"return {{**{{'grad ' + k: 0 * INPUTS[k] for k in {learning}}}, **graph.run()}}",
        ]
    made = layer_class([], ", ".join(inputs), _body(own.text, o))
    # Views came with 2.6, and older releases index by other rules.
    return Program(
        made + "\n" + block("def run():", *lines), names, ["Tensor.is_contiguous", *own.needs]
    )


def in_full_graph(*snippets: str) -> Callable[[Options], bool]:
    """For a fault's trigger: one of these, converted whole by `to_static`."""
    return lambda o: o["snippet"] in snippets and o["mode"] == "to_static" and o["full_graph"]


def family(table: Table) -> Family:
    def valid(o: Options) -> bool:
        own, plain = table[o["snippet"]], (o["layout"], o["batch"]) == ("contiguous", STEPS - 1)
        if not (plain or (own.views and o["mode"] == "eager")):
            return False  # a graph has no views
        # Without `full_graph`, 3.3.1 raises on the lambdas that `static.nn` is given.
        traced = o["mode"] == "to_static" and "static.nn" not in own.text
        return o["mode"] in own.modes and (o["full_graph"] or traced)

    return Family(
        options={
            "mode": MODES,
            "snippet": tuple(table),
            "layout": tuple(_LAYOUTS),
            "batch": (STEPS - 1, STEPS),  # where the two are equal, a swap of them raises no error
            "full_graph": (True, False),
            "seed": range(1000),
        },
        valid=valid,
        expected=partial(expected, table),
        program=partial(program, table),
        enablers=(),
        incidental=("seed", "batch"),
        distinct=("mode", "snippet"),
        ours=lambda options: False,
    )
