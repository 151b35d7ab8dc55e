"""Checks the shape of a declaration once, as it is loaded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from numbers import Integral

from rnnbench.support.errors import BadDeclaration
from rnnbench_worker.frameworks import FRAMEWORKS
from rnnbench_workloads.declare import Fault, Remedy, Workload, implementations_of

_Rules = Iterator[tuple[object, str]]  # what must be true, and how to say so


def _are_dims(dims: object) -> bool:
    return isinstance(dims, Mapping) and all(
        isinstance(name, str) and isinstance(size, Integral) and int(size) >= 0
        for name, size in dims.items()
    )


def _workload_rules(workload: Workload) -> _Rules:
    yield (
        isinstance(workload.sizes, Mapping) and all(map(_are_dims, workload.sizes.values())),
        'sizes must give each size its dimensions as whole numbers, as in {"tiny": {"n": 4}}',
    )
    for name in ("summary", "version", "unit"):
        yield isinstance(getattr(workload, name), str), f"{name} must be text"
    yield workload.variants and not isinstance(workload.variants, str), "variants must list names"
    for name in ("inputs", "reference"):
        yield callable(getattr(workload, name)), f"{name} must be a function"
    yield workload.batches is None or callable(workload.batches), "batches must be a function"


def _fault_rules(fault: Fault) -> _Rules:
    for name in ("guards", "symptom", "remedy", "control"):
        yield isinstance(getattr(fault, name), str), f"{name} must be text"
    yield (
        isinstance(fault.reports, list | tuple) and all(isinstance(r, str) for r in fault.reports),
        "reports must be a list of links",
    )
    yield (
        isinstance(fault.remedies, Mapping)
        and all(isinstance(remedy, Remedy) for remedy in fault.remedies.values())
        and set(fault.remedies) <= set(implementations_of(fault)),
        "remedies must give a Remedy for the names of some implementations",
    )
    yield callable(fault.expected), "expected must be a function"


def _implementation_rules(declaration: Workload | Fault) -> _Rules:
    implementations = implementations_of(declaration)
    yield implementations, "implementations must name at least one"
    for name, own in implementations.items():
        yield callable(own.run), f"the implementation {name} must be a function or a class"
        yield own.framework in FRAMEWORKS, f"{name}'s framework must be in {sorted(FRAMEWORKS)}"
        yield (
            isinstance(own.phases, list | tuple)
            and own.phases
            and set(own.phases) <= {"forward", "train"},
            f"{name}'s phases must be a list of forward, train or both",
        )
        yield own.precision in ("float32", "float64"), f"{name}'s precision must be float32 or 64"


def validate(declaration: Workload | Fault) -> None:
    own = (
        _workload_rules(declaration)
        if isinstance(declaration, Workload)
        else _fault_rules(declaration)
    )
    for holds, rule in (*own, *_implementation_rules(declaration)):
        if not holds:
            raise BadDeclaration(f"in the declaration of {declaration.name}, {rule}")
