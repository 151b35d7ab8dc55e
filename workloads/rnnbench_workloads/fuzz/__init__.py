"""Families of small models, each described by a few options, for the differential search.

A spec holds only the options that differ from the family's first choices, so a smaller spec is a
simpler model.
"""

from __future__ import annotations

from typing import Any, Callable, Dict, NamedTuple, Sequence

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.fuzz import layers, tables

Spec = Dict[str, Any]


class Family(NamedTuple):
    options: dict[str, Sequence[Any]]  # the plainest choice first
    incidental: Sequence[str]  # options that never tell one cause from another
    distinct: Sequence[str]  # options whose every value is a cause of its own
    valid: Callable[[Spec], bool]
    expected: Callable[[Spec], Arrays]
    expected_briefly: Callable[[Spec], Arrays]  # the same answer from less code, for repro scripts
    run: Callable[[Spec, str], Arrays]


FAMILIES = {
    "layers": Family(
        layers.LAYER_OPTIONS,
        ("cell", "seed", "width", "hidden", "steps", "batch"),
        (),
        layers.valid,
        layers.expected_by_hand,
        layers.expected_by_differences,
        layers.run_layer,
    ),
    "tables": Family(
        tables.TABLE_OPTIONS,
        ("seed",),
        ("optimizer",),
        tables.valid,
        tables.expected_update,
        tables.expected_update,
        tables.run_table,
    ),
}
