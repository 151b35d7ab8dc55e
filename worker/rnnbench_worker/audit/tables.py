"""Checks an embedding table's lookup by its options, and names it in what is found later."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np
import paddle

from rnnbench_worker.audit import layers, tensors, watch
from rnnbench_worker.audit.calls import Call
from rnnbench_worker.audit.tensors import Gradient


class Lookup(NamedTuple):
    call: Call
    options: dict[str, Any]  # for `--capture`


lookups: dict[int, Lookup] = {}  # of each table, by its weight


def _padding(table: Any) -> int | None:
    return None if table._padding_idx is None else int(table._padding_idx % table.weight.shape[0])


def _rows(table: Any, ids: Any) -> Any:
    rows = table.weight.numpy()[ids] * (ids != _padding(table))[..., None]
    if not getattr(table, "_max_norm", None):
        return rows
    norms = np.linalg.norm(rows, table._norm_type, axis=-1, keepdims=True)
    return rows * np.minimum(1, table._max_norm / np.maximum(norms, 1e-30))


def watcher(forward: Any, table: Any, x: Any) -> watch.Watching:
    if not (paddle.in_dynamic_mode() and watch.due(("table", tuple(table.weight.shape)))):
        return
    call, ids, padding = layers.call_of("table", table), x.numpy(), _padding(table)
    call.traits.update(["sparse"] if table._sparse else [])
    options = {"lookups": ids.size, "padding": padding, "sparse": bool(table._sparse)}
    lookups[id(table.weight)] = Lookup(call, {**options, "padded": int(np.sum(ids == padding))})
    weakref.finalize(table, lookups.pop, id(table.weight), None)
    with call.running():
        result = yield
    with call.checking():
        tensors.require_full_precision([result])
        call.judge(
            tensors.differences({"rows": result.numpy()}, {"rows": _rows(table, ids)}), "outputs"
        )


def blame(weight: Any, difference: Gradient, error: float) -> bool:
    """Report a wrong gradient at the lookup, if it is a table's."""
    if id(weight) not in lookups:
        return False
    call, options = lookups[id(weight)]
    worst = int(np.argmax(abs(difference.values).max(-1)))
    row = worst if difference.rows is None else int(difference.rows[worst])
    name = "grad padding row" if row == options["padding"] else "grad rows"
    call.report(
        "wrong",
        f"{name}: off by {100 * error:.3g}% overall, and most in row {row}",
        [name],
        error=error,
    )
    return True
