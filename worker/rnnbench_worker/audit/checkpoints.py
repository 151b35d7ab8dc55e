"""Checks that a checkpoint holds what the script has."""

from __future__ import annotations

import os
from typing import Any
from weakref import WeakKeyDictionary

import paddle

from rnnbench_worker.audit import originals, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.declare import Arrays

_loaded: WeakKeyDictionary[Any, int] = WeakKeyDictionary()  # how many tensors, by optimiser


def _arrays(saved: Any) -> Arrays:
    named = saved if isinstance(saved, dict) else {"the tensor": saved}
    own = {k: v for k, v in named.items() if isinstance(v, paddle.Tensor) and v.is_dense()}
    return {str(name): tensor.numpy() for name, tensor in own.items()}


def _save(obj: Any, path: Any, *_: Any, **options: Any) -> watch.Watching:
    originals.keep_saved(path)
    yield watch.WHOLE
    if not (paddle.in_dynamic_mode() and isinstance(path, str) and os.path.isfile(path)):
        return
    if watch.due("saved"):
        call = Call("saved", "paddle.save")
        call.traits.add("tensor")
        with call.checking():
            form = {name: options[name] for name in {"safetensors"} & set(options)}
            given = _arrays(obj)
            if given:
                found = mismatches(_arrays(paddle.load(path, **form)), given)
                call.judge(found, "the file's tensors, against the script's own")


def note_loaded(optimizer: Any, state: Arrays) -> None:
    _loaded[optimizer] = _tensors_in(state)


def _tensors_in(state: Arrays) -> int:
    return sum(isinstance(own, paddle.Tensor) for own in state.values())


def _state_taken(optimizer: Any) -> watch.Watching:
    state = yield watch.WHOLE
    if _loaded.get(optimizer) and not _tensors_in(state):
        call = Call("saved", type(optimizer).__name__ + ".state_dict")
        call.traits.add("optimiser")
        call.report("wrong", f"it has none of the {_loaded[optimizer]} tensors that were loaded")


def start() -> None:
    watch.patch(paddle, "save", _save)
    watch.patch(paddle.optimizer.Optimizer, "state_dict", _state_taken)
