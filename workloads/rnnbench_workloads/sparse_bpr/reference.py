from __future__ import annotations

from typing import Any

import numpy as np

from rnnbench_workloads.declare import Arrays, Expect
from rnnbench_workloads.reference.ranking import BETA1, bpr_loss, first_adam_step
from rnnbench_workloads.reference.recurrent import sigmoid

RATE = 1e-2


def row_ids(inputs: Arrays) -> Arrays:
    """Per table, the row that each id means."""
    items = np.hstack([inputs["positive_ids"], inputs["negative_ids"]]) - len(inputs["users"])
    return {"users": inputs["user_ids"], "items": items}


def reference(inputs: Arrays, train: bool) -> Arrays:
    ids = row_ids(inputs)
    user, item = (inputs[table][ids[table]].astype(np.float64) for table in ids)
    scores = (user * item).sum(2)
    found = {"scores": scores, "loss": bpr_loss(scores, np.zeros_like(ids["users"]))}
    if not train:
        return found

    d_gap = sigmoid(scores[:, 1:] - scores[:, :1]) * inputs["d_loss"] / (scores.shape[1] - 1)
    d_scores = np.hstack([-d_gap.sum(1, keepdims=True), d_gap])[:, :, None]
    for table, per_id in (("users", (d_scores * item).sum(1)), ("items", d_scores * user)):
        rows, slot = np.unique(ids[table].ravel(), return_inverse=True)
        gradient, size = np.zeros((2, len(rows), user.shape[2]))
        np.add.at(gradient, slot, per_id.reshape(len(slot), -1))
        # An item drawn as both positive and negative cancels, leaving only rounding.
        terms = np.abs(item).sum(1) if table == "users" else np.abs(user) + 0 * item
        np.add.at(size, slot, terms.reshape(len(slot), -1))
        found["grad " + table] = gradient
        found["update " + table] = Expect(*first_adam_step(gradient, size, RATE))
        found["other rows moved in " + table] = np.zeros((), np.int64)
    return found


def table_results(inputs: Arrays, table: str, after: Any, moment1: Any) -> Arrays:
    """Describe a table after its first Adam step.

    No API returns a sparse gradient on every build, but Adam's first moment is then a fixed
    multiple of it, with duplicates merged as the optimiser saw them.
    """
    rows = np.unique(row_ids(inputs)[table])
    moved = (after != inputs[table]).any(axis=1)
    moved[rows] = False
    return {
        "grad " + table: moment1[rows] / moment1.dtype.type(1 - BETA1),
        "update " + table: after[rows] - inputs[table][rows],
        "other rows moved in " + table: np.array(moved.sum(), np.int64),
    }
