"""Refuses unknown dimensions, and sizes that cannot fit in memory, before any work."""

from __future__ import annotations

from collections.abc import Sequence

from rnnbench.catalogue.cases import Benchmark, Case
from rnnbench.records.settings import Settings
from rnnbench.support.errors import UsageError
from rnnbench.support.text import amount
from rnnbench.targets.cards import card_of
from rnnbench.targets.memory_limits import addresses_left, available_memory

_FRAMEWORK_BYTES = 600 * 2**20
_CONTEXT_BYTES = 2**30  # CUDA's, with cuDNN loaded


def require_room(cases: Sequence[Case], settings: Settings, workers: int = 1) -> None:
    sized = [case for case in cases if isinstance(case, Benchmark)]
    names = {name for case in sized for name in case.dims(settings)}
    for name in set(settings.dims) - names:
        choices = ", ".join(sorted(names)) or "none"
        raise UsageError(f"--dim {name}: the dimensions of the chosen workloads are {choices}")
    for case in sized:
        require_memory(case, settings, workers)


def _card_bytes(case: Benchmark, settings: Settings) -> int:
    """A footprint also covers the float64 reference, which stays on the host."""
    return case.footprint(settings) // 2 + _CONTEXT_BYTES


def _host_bytes(case: Benchmark, settings: Settings) -> int:
    return case.footprint(settings) + _FRAMEWORK_BYTES


def how_many_fit(case: Benchmark, settings: Settings) -> int:
    """Of its workers, at once."""
    card, on_host = card_of(settings.device), available_memory() // _host_bytes(case, settings)
    return min(on_host, card.free // _card_bytes(case, settings)) if card and card.free else on_host


def require_memory(case: Benchmark, settings: Settings, workers: int) -> None:
    need, free = workers * _host_bytes(case, settings), available_memory()
    if need > free:
        raise UsageError(
            f"{case.workload.name} needs about {need // 2**20 / 1024:,.1f} GiB at this size and "
            f"{free / 2**30:.1f} GiB are free: lower --size or --dim"
        )
    need, allowed = case.footprint(settings), addresses_left()
    if need > allowed:
        raise UsageError(
            f"{case.workload.name} needs about {amount(need)} at this size, and `ulimit -v` leaves "
            f"{amount(int(allowed))} beside the framework: raise it, or lower --size or --dim"
        )
    card, need = card_of(settings.device), workers * _card_bytes(case, settings)
    if card and card.free is not None and need > card.free:
        raise UsageError(
            f"{case.workload.name} needs about {need / 2**30:.1f} GiB of the card, and "
            f"{card.free / 2**30:.1f} GiB are free: lower --size or --dim, or use another card"
        )
