from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays, Fault, Remedy, Trigger, on_kernels
from rnnbench_workloads.faults.one_cell import CELL, cell_answer, loop_over_cell
from rnnbench_workloads.models.layer import is_looped
from rnnbench_workloads.modes.helpers import differentiate
from rnnbench_workloads.paddle_api import fixed, paddle


def train_cell(wrap: Any, control: bool) -> Arrays:
    cell = paddle.nn.SimpleRNNCell(2, 2)
    weights = {"w": cell.weight_ih, "u": cell.weight_hh}
    for name, bias in zip(weights, (cell.bias_ih, cell.bias_hh)):
        weights[name].set_value(CELL[name].T.copy())
        bias.set_value(paddle.zeros([2]))
    layer = wrap(cell) if control else paddle.jit.to_static(wrap(cell), full_graph=True)
    every, _ = layer(paddle.to_tensor(CELL["x"]), paddle.to_tensor(CELL["h0"], stop_gradient=False))
    found = differentiate({"all": every}, weights, CELL)
    return {k: v.T if k != "all" else v for k, v in found.items()}


def in_to_static(control: bool) -> Arrays:
    return train_cell(lambda cell: paddle.nn.RNN(cell, time_major=True), control)


def train_loop(loop: Any, control: bool = False) -> Arrays:
    class Loop(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self, cell: Any) -> None:
            super().__init__()
            self.cell, self.loop = cell, loop

        def forward(self, x: Any, h0: Any) -> Any:
            return self.loop(self.cell, x, h0, time_major=True)

    return train_cell(Loop, control)


def in_fixed(control: bool) -> Arrays:
    return train_loop(fixed.dynamic_rnn, control)


FAULT = Fault(
    name="rnn_cell_to_static",
    hits="Training nn.RNN(cell) under to_static",
    guards="nn.RNN(cell) can be trained under to_static(full_graph=True).",
    symptom="Conversion or the backward pass raises an internal error.",
    remedy="Loop over the cell yourself, on inputs padded to a fixed length.",
    control="no conversion",
    expected=lambda control: cell_answer("all", from_zeros=False),
    implementations={"to_static": in_to_static, "fixed": on_kernels(in_fixed)},
    remedies={"to_static": Remedy(loop_over_cell, train_loop)},
    triggers=[Trigger("layers", lambda o: is_looped(o) and o["mode"] == "to_static", apart=True)],
)
