"""The plainest LSTM, for the cases that do something of their own with a layer."""

from __future__ import annotations

from typing import Any

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models import layer
from rnnbench_workloads.modes.helpers import load_weights

_PLAIN = FAMILIES["layers"].complete({})
LSTM_WEIGHTS, LSTM_INPUTS = layer.first_weights(_PLAIN), layer.given_batch(_PLAIN, 0)


def small_lstm(nn: Any) -> tuple[Any, Arrays]:
    """With its weights."""
    lstm = nn.LSTM(2, 3, time_major=True)
    return lstm, load_weights(lstm, LSTM_WEIGHTS)


def lstm_answer(loss: str, *names: str) -> Arrays:
    """Those tensors whose names start so, under a loss on those outputs."""
    cotangents = {"d_" + name: LSTM_INPUTS["d_" + name] for name in loss.split()}
    values = {**LSTM_WEIGHTS, **layer.numbered_batch({**_PLAIN, "loss": ""}, 0), **cotangents}
    found = layer.answer(_PLAIN, values, train=True)
    return layer.with_rounding(_PLAIN, {k: v for k, v in found.items() if k.startswith(names)})
