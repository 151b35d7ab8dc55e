from __future__ import annotations

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from rnnbench_workloads.bilstm import shape
from rnnbench_workloads.declare import Arrays, Model
from rnnbench_workloads.reference.recurrent import weight_names
from rnnbench_workloads.runners.peer import DEVICE, Torch, tensor


def build(inputs: Arrays, train: bool) -> Model:
    x, h0, c0 = (tensor(inputs[name], leaf=True) for name in ("x", "h0", "c0"))
    lstm = torch.nn.LSTM(*shape(inputs), bidirectional=True).to(DEVICE, x.dtype).train(train)
    lstm.load_state_dict({name: tensor(inputs[name]) for name in weight_names(inputs)})

    def forward() -> Arrays:
        if "lengths" in inputs:
            packed = pack_padded_sequence(x, inputs["lengths"], enforce_sorted=False)
            packed, (h, c) = lstm(packed, (h0, c0))
            out, _ = pad_packed_sequence(packed)
        else:
            out, (h, c) = lstm(x, (h0, c0))
        return {"out": out, "h": h, "c": c}

    wrt = {"x": x, "h0": h0, "c0": c0, **dict(lstm.named_parameters())}
    model = Torch(forward, wrt, inputs, train)
    model.path = "nn.LSTM (cuDNN)" if torch.backends.cudnn.is_acceptable(x) else "nn.LSTM"
    return model
