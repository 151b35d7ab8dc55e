"""Cells and decoders of the user's own, and how Paddle's layers start."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.models.snippet import STEPS, Snippet, script

_UNCONVERTED = "eager", "static"  # these make layers, which a converted function must not
_GATES = {"SimpleRNNCell": 1, "LSTMCell": 4, "GRUCell": 3}
_OWN_CELL = """
class Cell(paddle.nn.RNNCellBase):
    input_size, state_shape = 4, {shape}
    def forward(self, inputs, states):
        h = paddle.tanh({step})
        return h, {states}
    call = forward
return {rnn}"""
_GREEDY = """
class Greedy(paddle.nn.decode.Decoder):
    def initialize(self, first):
        start = paddle.zeros([first.shape[0]], 'int64')
        return start, (first, first > 9), start > 0
    def step(self, time, token, states):
        scores = states[0] + paddle.nn.functional.embedding(token, y[0])
        h, token = paddle.tanh(scores), scores.argmax(1)
        return token, (h, h > 0), token, (token == 3) | (time >= {last})
tokens, (h, positive), sizes = paddle.nn.dynamic_decode(
    Greedy(), x[:, 0], return_length=True, {options}
)
return paddle.concat([tokens.astype('float32'){order}, h, positive.astype('float32')], 1)"""


def _own_cell(
    answer: str, shape: str = "[4]", step: str = "states + inputs", **parts: str
) -> Snippet:
    parts = {"states": "h", "rnn": "paddle.nn.RNN(Cell())(x)[1]", **parts}
    loop = f"h = 0\nfor t in range(x.shape[1]):\n    h = np.tanh({answer})\nreturn h"
    text = _OWN_CELL.format(shape=shape, step=step, **parts)
    return script(text, loop, modes=_UNCONVERTED)


def _greedy(imputed_in: str = "", **options: Any) -> Snippet:
    """The step that ends a sequence still changes its state in a graph, but not in eager mode."""

    def answer(x: Any, y: Any) -> Any:
        h, token, ended = x[:, 0], np.zeros(len(x), int), np.zeros(len(x), bool)
        tokens: list[Any] = []
        positive = h > 9
        for time in range(options.get("max_step_num", STEPS) + 1):
            new, token = np.tanh(h + y[0, token]), (h + y[0, token]).argmax(1)
            after = ended | (token == 3) | (time >= STEPS)
            kept = (after if imputed_in == "eager" else ended)[:, None] & bool(imputed_in)
            h, positive = np.where(kept, h, new), np.where(kept, positive, new > 0)
            tokens, ended = [*tokens, token], after
            if ended.all():
                break
        return np.hstack([np.stack(tokens, 1), h, positive])

    given = ", ".join(
        f"{k}={v}" for k, v in {"impute_finished": bool(imputed_in), **options}.items()
    )
    return script(
        _GREEDY.format(last=STEPS, options=given, order=".T" * ("output_time_major" in options)),
        answer,
        modes=(imputed_in,) if imputed_in else _UNCONVERTED,
    )


def _first_weights(kind: str) -> Snippet:
    """Uniform within one over the root of the hidden size, so the extremes are nearly that."""
    text = f"weights = paddle.nn.{kind}(3, 400).parameters()\n"
    text += "ends = [[float(w.min()), float(w.max())] for w in weights]\n"
    text += "return np.rint(200 * np.array(ends)).astype(int)"
    return script(text, "np.tile([-10, 10], (4, 1))")


def _without_weights(kind: str) -> Snippet:
    """A weight whose attribute is False is all ones, and does not learn."""
    made = f"paddle.nn.{kind}(3, 2, weight_ih_attr=False, weight_hh_attr=False)"
    return script(
        f"weights = {made}.parameters()[:2]\n"
        "return np.concatenate([w.numpy() * w.stop_gradient for w in weights], 1)",
        f"np.ones((2 * {_GATES[kind]}, 5))",
    )


def _without_biases(kind: str) -> Snippet:
    text = f"cell = paddle.nn.{kind}(4, 2)\nfor bias in cell.parameters()[2:]:\n"
    text += (
        "    bias.set_value(bias * 0)\nbefore = cell(x[0])[0]\ncell.bias_ih = cell.bias_hh = None\n"
    )
    return script(text + "return (cell(x[0])[0] - before).abs().max() < 1e-6", "True")


def _open_batch(kind: str, shape: str = "None") -> Snippet:
    text = f"""
graph, cell = Graph({{'x': x.numpy()}}), paddle.nn.{kind}
with graph.building():
    states = cell(4, 2).get_initial_states(graph.data('x', 0), {shape}, init_value=2.0)
    graph.fetches['out'] = paddle.utils.flatten(states)[-1]
return graph.run()['out']"""
    return script(text, "np.full((len(x), 2), 2.0)")


_KINDS = tuple(_GATES)
SNIPPETS = {
    "own cell": _own_cell("h + x[:, t]"),
    "own cell, two inputs": _own_cell(
        "h + x[:, t] * y[:, t]",
        step="states + inputs[0] * inputs[1]",
        rnn="paddle.nn.RNN(Cell())((x, y))[1]",
    ),
    "own cell, two states": _own_cell(
        "3 * h + x[:, t]",
        "((4,), (4,))",
        "states[0] + states[1] + inputs",
        states="(h, 2 * h)",
        rnn="paddle.nn.RNN(Cell())(x)[1][0]",
    ),
    "own cell, time-major": _own_cell(
        "h + x[:, t]", rnn="paddle.nn.RNN(Cell(), time_major=True)(x.transpose([1, 0, 2]))[1]"
    ),
    "a projection to one feature": script(
        "cell = paddle.nn.LSTMCell(4, 2, proj_size=1)\n"
        "return np.array(cell(x[0], (x[0, :, :1], x[0, :, :2]))[0].shape)",
        "np.array([x.shape[1], 1])",
    ),
    "own cell, both ways": _own_cell("h + x[:, t]", rnn="paddle.nn.BiRNN(Cell(), Cell())(x)[1][0]"),
    "first states of a given value": script(
        "cell = paddle.nn.LSTMCell(4, 2)\n"
        "a, b = cell.get_initial_states(x, ([3], [2]), ('float32', 'float64'), 0.5, 1)\n"
        "return paddle.concat([a, b.astype('float32')], 1)",
        "np.full((x.shape[1], 5), 0.5)",
        modes=_UNCONVERTED,
    ),
    "states split and joined": script(
        "rnn = paddle.nn.layer.rnn\nparts = [rnn.split_states(x[:4], both) for both in (0, 1)]\n"
        "return rnn.concat_states(parts[0][::-1]) + rnn.concat_states(parts[1][::-1], True)",
        "x[[3, 2, 1, 0]] + x[[2, 3, 0, 1]]",
    ),
    **{f"first weights of {kind}": _first_weights(kind) for kind in _KINDS},
    **{f"{kind} without weights": _without_weights(kind) for kind in _KINDS},
    **{f"{kind} whose biases are removed": _without_biases(kind) for kind in _KINDS},
    **{f"first states of {kind}, for any batch": _open_batch(kind) for kind in _KINDS[1:]},
    "first states of shapes that start with 1 or -1": script(
        "a, b = paddle.nn.GRUCell(4, 2).get_initial_states(x, ([1, 2], [-1, 1, 3]))\n"
        "return paddle.concat([a, b], 2)",
        "np.zeros((len(x), 1, 5))",
        modes=_UNCONVERTED,
    ),
    "first states in a list": script(
        "states = paddle.nn.GRUCell(4, 2).get_initial_states(x, [[(3,), (2,)]])\n"
        "return paddle.concat(states[0], 1)",
        "np.zeros((len(x), 5))",
        modes=_UNCONVERTED,
    ),
    "first states in a list, for any batch": _open_batch("GRUCell", "[[(3,), (2,)]]"),
    "own decoder, time-major": _greedy(output_time_major=True),
    "own decoder": _greedy(),
    "own decoder, with a limit": _greedy(max_step_num=2),
    **{f"own decoder, ended states kept, {mode}": _greedy(mode) for mode in _UNCONVERTED},
    "own decoder, for inference": _greedy(is_test=True, max_step_num=STEPS),
}
