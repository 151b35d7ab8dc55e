"""Checks an embedding table's lookup, and the gradient that it leaves."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import paddle

from rnnbench_worker.audit import copies, probes, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.probes import Seen
from rnnbench_worker.audit.recurrent import hooked
from rnnbench_workloads.declare import Arrays

lookups: dict[int, Call] = {}  # the first of each table, by its weight


def _padding(table: Any) -> int | None:
    return None if table._padding_idx is None else int(table._padding_idx % table.weight.shape[0])


def _rows_of(weight: Any, wanted: Any) -> tuple[Any, float]:
    """Those rows of its gradient, and the size of all the others."""
    found = np.zeros((len(wanted), weight.shape[1]))
    gradient = tensors.gradient(weight)
    if not gradient:
        return found, 0.0
    rows = np.arange(weight.shape[0]) if gradient.rows is None else gradient.rows
    among = np.isin(rows, wanted)
    np.add.at(found, np.searchsorted(wanted, rows[among]), gradient.values[among])
    return found, float(np.linalg.norm(gradient.values[~among]))


def _examine(call: Call, table: Any, forward: Any, given: Any, seen: Seen) -> None:
    ids, padding, weight = np.array(given), _padding(table), table.weight
    used, slots, counts = np.unique(ids.ravel(), return_inverse=True, return_counts=True)
    real, dtype = (used != padding)[:, None], seen.outputs[0].dtype
    rows = weight.numpy()[used] * real
    if getattr(table, "_max_norm", None):
        norms = np.linalg.norm(rows, table._norm_type, axis=1, keepdims=True)
        rows = rows * np.minimum(1, table._max_norm / np.maximum(norms, 1e-30))
    got: Arrays = {"rows": seen.outputs[0]}
    want, slack = {"rows": rows[slots].reshape(*ids.shape, -1)}, {}

    def again() -> Any:
        tensors.backward([forward(table, given)], seen.cotangents)
        return _rows_of(weight, used)

    if seen.trained and weight.is_leaf and id(weight) not in hooked:
        (before, others_before), (after, others) = _rows_of(weight, used), copies.aside(again)
        above, total, size = seen.cotangents[0].reshape(len(slots), -1), 0 * before, abs(before)
        np.add.at(total, slots, above)
        np.add.at(size, slots, abs(above))
        total /= counts[:, None] if getattr(table, "_scale_grad_by_freq", False) else 1
        for name, part in (("grad rows", real), ("grad padding row", ~real)):
            got[name], want[name] = ((after - before) * part).astype(dtype), total * real * part
            slack[name] = 2e-6 * size
        got["grad other rows"], want["grad other rows"] = np.array(others, dtype), others_before
    call.judge(tensors.differences(got, want, slack), seen.checked)


def watcher(forward: Any, table: Any, x: Any) -> watch.Watching:
    if not watch.due("table", table, (tuple(x.shape), paddle.is_grad_enabled())):
        return None
    call = Call("table", watch.label(table))
    call.traits.update(["sparse"] if table._sparse else [])
    obstacle = tensors.obstacle([table.weight])
    if obstacle:
        return call.unchecked(obstacle)
    lookups[id(table.weight)] = first = Call("update", call.subject, call.places)
    weakref.finalize(table, lookups.pop, id(table.weight), None)
    ids = np.array(x).ravel()
    first.replay = {"lookups": len(ids), "padding": _padding(table), "sparse": bool(table._sparse)}
    first.replay["padded"] = int(np.sum(ids == _padding(table)))
    yield from probes.probing(
        call, lambda seen: _examine(call, table, forward, x, seen), [table.weight]
    )
    return None
