"""What made a result. A stored one is used again only under the very same key."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from pathlib import Path

import rnnbench_kernels
import rnnbench_worker
import rnnbench_workloads
from rnnbench import __version__
from rnnbench.catalogue import plugins
from rnnbench.catalogue.cases import Benchmark, Case
from rnnbench.records.settings import Settings
from rnnbench.support.text import digest
from rnnbench_worker.frameworks import RESULT_VARIABLES
from rnnbench_workloads.declare import checksum


@functools.cache
def _contents(file: Path) -> str:
    return digest(file.name, file.read_bytes() if file.is_file() else None)


def _bears_on(case: Case, file: Path) -> bool:
    """Another fault's file does not, so that adding one leaves the rest standing."""
    others = plugins.registry().faults.keys() - {case.id.subject}
    return case.id.is_sweep or file.parent.name != "faults" or file.stem not in others


def may_use_kernels(case: Case) -> bool:
    return bool(case.implementation.kernels or not case.built_in)


def _code(case: Case, settings: Settings, kernels: str | None) -> Iterable[Path]:
    yield from (f for f in plugins.sources(rnnbench_worker.__file__) if f.parent.name != "audit")
    yield from (f for f in plugins.sources(rnnbench_workloads.__file__) if _bears_on(case, f))
    if may_use_kernels(case):
        yield from plugins.sources(kernels or rnnbench_kernels.__file__)
    if not case.built_in:
        yield from sorted(plugins.imported_by_plugins)
        for _, top in plugins.locate(settings.plugins):
            yield from plugins.sources(top)
            yield from sorted(Path(top).parent.glob("*.py"))  # it may import them only as it runs


def code_and_inputs(case: Case, settings: Settings, kernels: str | None) -> tuple[object, ...]:
    """`kernels` is a package that replaces our own."""
    # A plug-in's inputs may come from any file.
    own_inputs = (
        case.rotation(settings) if isinstance(case, Benchmark) and not case.built_in else ()
    )
    inputs = settings.conditions, [checksum(batch) for batch in own_inputs]
    code = __version__, [_contents(file) for file in _code(case, settings, kernels)]
    return case.id, code, inputs


def key_of(build: object, case: Case, settings: Settings, kernels: str | None = None) -> str:
    """`build` stands for the build's files."""
    variables = {k: v for k, v in os.environ.items() if RESULT_VARIABLES.fullmatch(k)}
    flags = sorted({**variables, **settings.flags}.items())
    return digest(build, flags, *code_and_inputs(case, settings, kernels))
