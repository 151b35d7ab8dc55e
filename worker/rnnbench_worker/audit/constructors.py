"""Checks that a layer keeps the options that it was made with. Other checks read them off it."""

from __future__ import annotations

import inspect
from typing import Any

from paddle import nn

from rnnbench_worker.audit import watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.structure import STOCK_CELLS

KINDS = (nn.SimpleRNN, nn.GRU, nn.LSTM, *STOCK_CELLS, nn.RNN, nn.BiRNN, nn.Embedding)


def watcher(construct: Any, layer: Any, *args: Any, **kwargs: Any) -> watch.Watching:
    yield
    given = inspect.signature(construct).bind(layer, *args, **kwargs).arguments
    for name, asked in given.items():
        kept = vars(layer).get(name, vars(layer).get("_" + name, asked))
        if name != "name" and isinstance(asked, (str, int, float)) and kept != asked:
            detail = f"it was made with {name}={asked!r}, and has {kept!r}"
            Call("layer", type(layer).__name__).report("wrong", detail)
