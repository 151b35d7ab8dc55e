"""The `cudnn_lstm` operator itself. Its wrapper, `fluid.layers.lstm`, cannot train."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads import paddle_api
from rnnbench_workloads.bilstm import shape
from rnnbench_workloads.declare import Arrays, Model, Unsupported
from rnnbench_workloads.reference.recurrent import weight_names
from rnnbench_workloads.runners.graph import Graph


def _with_int32_lengths(inputs: Arrays) -> Arrays:
    return {k: v.astype(np.int32) if k == "lengths" else v for k, v in inputs.items()}


def _in_old_graph(block: Any, operands: Arrays, options: Arrays) -> list[Any]:
    made = {name: block.create_var(dtype="float32") for name in ("Out", "LastH", "LastC")}
    for name in ("Reserve", "StateOut"):
        made[name] = block.create_var(dtype="uint8", stop_gradient=True)
    given = {name: operand for name, operand in operands.items() if operand is not None}
    block.append_op(type="cudnn_lstm", inputs=given, outputs=made, attrs=options)
    return list(made.values())


class CudnnLstm(Graph):
    path = "cudnn_lstm"

    def __init__(self, inputs: Arrays, train: bool) -> None:
        super().__init__(_with_int32_lengths(inputs), train)
        width, hidden, layers = shape(inputs)
        with self.building():
            # cuDNN's order: every matrix, then every bias.
            order = sorted(weight_names(inputs), key=lambda name: name.startswith("bias"))
            operands = {
                "Input": self.leaf("x", free=0),
                "InitH": self.leaf("h0"),
                "InitC": self.leaf("c0"),
                "W": None,
                "WeightList": [self.parameter(name) for name in order],
                "SequenceLength": self.data("lengths") if "lengths" in inputs else None,
            }
            options = {
                "dropout_prob": 0.0,
                "is_bidirec": True,
                "hidden_size": hidden,
                "num_layers": layers,
                "is_test": not train,
                "seed": 0,
            }
            block = self.main.global_block()
            if hasattr(block, "append_op"):
                made = _in_old_graph(block, operands, {**options, "input_size": width})
            else:
                operator = paddle_api.require("_pir_ops.cudnn_lstm")
                made = operator(*operands.values(), *options.values())
                paddle_api.require("_pir_ops.set_persistable_value")(made[-1], "dropout_state")
            made[-1].persistable = True  # StateOut, or cuDNN would set its dropout up at every step
            self.differentiate(out=made[0], h=made[1], c=made[2])

    def feed(self, inputs: Arrays) -> None:
        super().feed(_with_int32_lengths(inputs))


def build(inputs: Arrays, train: bool) -> Model:
    if "WeightList" not in paddle_api.operator_inputs("cudnn_lstm"):
        raise Unsupported("this build has no cudnn_lstm operator that takes a list of weights")
    return CudnnLstm(inputs, train)
