"""Reads one of Paddle's recurrent layers, cells or wrappers as the reference's values."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import paddle
from paddle.nn.layer.rnn import RNNBase

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.models import layer as spec
from rnnbench_workloads.models.family import completed

_ROLES = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_ho")
STOCK_CELLS = (paddle.nn.LSTMCell, paddle.nn.GRUCell, paddle.nn.SimpleRNNCell)


def cell_kind(cell: Any) -> str | None:
    """None if its gates are not Paddle's own."""
    if isinstance(cell, paddle.nn.SimpleRNNCell):
        return str(cell.activation)
    functions = getattr(cell, "_gate_activation", None), getattr(cell, "_activation", None)
    if functions != (paddle.nn.functional.sigmoid, paddle.tanh):
        return None
    return "lstm" if isinstance(cell, paddle.nn.LSTMCell) else "gru"


def is_stock(cell: Any) -> bool:
    own_forward = any(type(cell).forward is kind.forward for kind in STOCK_CELLS)
    hooked = own_forward and (cell._forward_pre_hooks or cell._forward_post_hooks)
    return own_forward and not hooked and cell_kind(cell) is not None


def cells_of(wrapper: Any) -> dict[str, Any]:
    """By the ending of their direction's names."""
    if isinstance(wrapper, paddle.nn.BiRNN):
        return {"": wrapper.cell_fw, "_reverse": wrapper.cell_bw}
    return {"_reverse" if wrapper.is_reverse else "": wrapper.cell}


class Structure:
    """`form` is layer (`LSTM`), cell (`LSTMCell`) or wrapper (`RNN`, `BiRNN`)."""

    def __init__(self, layer: Any) -> None:
        if isinstance(layer, RNNBase):
            self.form, levels = "layer", [cells_of(level) for level in layer]
        elif isinstance(layer, STOCK_CELLS):
            self.form, levels = "cell", [{"": layer}]
        else:
            self.form, levels = "wrapper", [cells_of(layer)]
        first = next(iter(levels[0].values()))
        self.cell, self.hidden = str(cell_kind(first)), first.hidden_size
        self.time_major = self.form == "cell" or bool(layer.time_major)
        self.directions, self.layers = list(levels[0]), len(levels)
        self.weights = {
            f"{role}_l{depth}{direction}": getattr(cell, role)
            for depth, level in enumerate(levels)
            for direction, cell in level.items()
            for role in _ROLES
            if getattr(cell, role, None) is not None
        }
        # A layer has each weight under a name of its own too, to which a script may assign.
        in_cells = {id(weight) for weight in self.weights.values()}
        named = {name: getattr(layer, name, None) for name in self.weights}
        self.reassigned = {
            k: w for k, w in named.items() if w is not None and id(w) not in in_cells
        }
        self.weights.update(self.reassigned)
        self.width = self.weights["weight_ih_l0" + self.directions[0]].shape[1]
        self.emitted = self.weights["weight_hh_l0" + self.directions[0]].shape[1]
        # The arguments that differ from their defaults, wherever Paddle has kept them.
        kept = {name.lstrip("_"): v for part in (first, layer) for name, v in vars(part).items()}
        self.arguments = {
            name: kept[name]
            for name, choices in spec.paddles_arguments().items()
            if kept.get(name, choices[0]) != choices[0] and name != "dropout"  # checked apart
        }
        self.options = completed(spec.OPTIONS, {"cell": self.cell, **self.arguments})
        self.state_names = spec.state_names(self.options)

    def to_time_major(self, sequences: Any) -> Any:
        if self.form == "cell":
            return sequences[None]
        return sequences if self.time_major else np.swapaxes(sequences, 0, 1)

    def from_time_major(self, sequences: Any) -> Any:
        return sequences[0] if self.form == "cell" else self.to_time_major(sequences)

    def stacked(self, states: Sequence[Any]) -> Arrays:
        """Paddle's flat states, as `h` and `c` with a first axis for layers and directions."""
        if self.form == "layer":
            return dict(zip(self.state_names, states))
        count = len(self.state_names)
        return {name: np.stack(states[at::count]) for at, name in enumerate(self.state_names)}

    def unstacked(self, states: Arrays) -> list[Any]:
        if self.form == "layer":
            return [states[name] for name in self.state_names]
        directions = range(len(self.directions))
        return [states[name][at] for at in directions for name in self.state_names]

    def state_shapes(self, batch: int) -> dict[str, list[int]]:
        count, widths = self.layers * len(self.directions), (self.emitted, self.hidden)
        return {name: [count, batch, width] for name, width in zip(self.state_names, widths)}

    def misfit(self, x: Any, states: Sequence[Any], lengths: Any) -> str:
        """What is wrong with the shapes of a call, in words."""
        if len(x.shape) != (2 if self.form == "cell" else 3) or x.shape[-1] != self.width:
            return f"the input has shape {list(x.shape)}, where {self.width} features are taken"
        batch = x.shape[int(self.time_major and self.form != "cell")]
        blank = {name: np.empty(shape, bool) for name, shape in self.state_shapes(batch).items()}
        right = [list(state.shape) for state in self.unstacked(blank)]
        if states and [list(state.shape) for state in states] != right:
            return f"the states have shapes {[list(s.shape) for s in states]}, and not {right}"
        if lengths is not None and lengths.size != batch:
            return f"there are {lengths.size} lengths for {batch} sequences"
        steps = x.shape[int(not self.time_major)]
        if lengths is not None and lengths.max() > steps:
            return f"a length is {lengths.max()}, and there are {steps} steps"
        return ""
