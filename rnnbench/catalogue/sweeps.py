"""The sweep: fixed lists of small models that cover the options of each family, as cases."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from rnnbench.catalogue import plugins
from rnnbench.catalogue.covering import Covering
from rnnbench.records.case_id import CaseId
from rnnbench_workloads import Implementation
from rnnbench_workloads.declare import Trigger
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Spec

_ALL = ("eager", "to_static", "static", "export")
_OURS = "fixed"
_PLAIN_TABLE = {
    k: v
    for k, v in FAMILIES["tables"].complete({"steps": 7}).items()
    if k not in ("optimizer", "tuning")
}


class Subject(NamedTuple):
    family: str
    fixed: Spec
    about: str
    catalogued_modes: tuple[str, ...] = ()  # where some options meet a fault of the catalogue
    modes: tuple[str, ...] = (*_ALL, _OURS)  # of which a family may have only some


SUBJECTS = {
    "layers": Subject(
        "layers", {}, "recurrent layers, cells and wrappers, over several calls", _ALL
    ),
    "dropout": Subject("dropout", {}, "dropout between recurrent layers"),
    "losses": Subject(
        "losses", {}, "ranking losses, on scores that are close and far apart", _ALL[:1], _ALL
    ),
    "indexing": Subject(
        "indexing", {}, "picking steps, windows, masks and writes in place", _ALL[:3], _ALL
    ),
    "control_flow": Subject("control_flow", {}, "loops and branches", _ALL[:3], _ALL),
    "transcription": Subject(
        "transcription", {}, "CTC, cross-entropy, Viterbi and beam search", _ALL[:3], _ALL
    ),
    "dense_tables": Subject("tables", {"sparse": False}, "dense tables under each optimiser", _ALL),
    "sparse_tables": Subject(
        "tables", {"sparse": True}, "sparse tables under each optimiser", _ALL
    ),
    # Among other options, a setting may meet only trials too short for it to matter.
    "optimisers": Subject(
        "tables",
        _PLAIN_TABLE,
        "each setting of each optimiser, over seven steps",
        _ALL[:1],
        _ALL[:1],
    ),
    "sparse_optimisers": Subject(
        "tables",
        {**_PLAIN_TABLE, "sparse": True},
        "each setting of each optimiser, on a sparse table",
        _ALL[:1],
        _ALL[:1],
    ),
}


def triggers(family: str) -> list[tuple[CaseId, Trigger]]:
    """Each with the case of the catalogue that shows whether its fault stands on a build."""
    return [
        (CaseId.of("faults", fault.name, own.case or next(iter(fault.implementations))), own)
        for fault in plugins.registry().faults.values()
        for own in fault.triggers
        if own.family == family
    ]


def kept_apart(family: str) -> list[Trigger]:
    return [trigger for _, trigger in triggers(family) if trigger.apart]


@functools.cache
def _trials(subject: str, mode: str) -> list[tuple[Spec, bool]]:
    name, fixed, *_ = SUBJECTS[subject]
    family, fixed = FAMILIES[name], {**fixed, "mode": "eager" if mode == _OURS else mode}
    if mode == _OURS:
        covering = Covering(family, fixed, family.ours, ())
    else:
        covering = Covering(family, fixed, lambda options: True, kept_apart(name))
    # A graph takes fifty times as long to build as an eager call, and runs the same kernels.
    # A snippet's graph is small, and has few options.
    return covering.trials(2 if fixed["mode"] == "eager" or "snippet" in family.options else 1)


@dataclass(frozen=True)
class Sweep:
    subject: str
    name: str  # of the mode, or `fixed`
    catalogued: bool  # it holds the trials that meet a fault of the catalogue, and no others
    built_in = True

    @property
    def id(self) -> CaseId:
        return CaseId.of("sweep", self.subject, self.name, "catalogued" if self.catalogued else "")

    @property
    def family(self) -> str:
        return SUBJECTS[self.subject].family

    @property
    def implementation(self) -> Implementation:
        return Implementation(FAMILIES[self.family].program, kernels=self.name == _OURS)

    @property
    def about(self) -> str:
        which = ", with options that meet a catalogued fault" if self.catalogued else ""
        return SUBJECTS[self.subject].about + which

    @property
    def trials(self) -> list[Spec]:
        return [
            spec for spec, meets in _trials(self.subject, self.name) if meets == self.catalogued
        ]

    @property
    def plan(self) -> int:
        """Changes with the trials, so that a record of others is not taken for one of these."""
        return zlib.crc32(repr(self.trials).encode())


def sweeps() -> Iterator[Sweep]:
    for name, subject in SUBJECTS.items():
        for mode in subject.modes:
            if mode in (*FAMILIES[subject.family].options["mode"], _OURS):
                yield Sweep(name, mode, catalogued=False)
            if mode in subject.catalogued_modes:
                yield Sweep(name, mode, catalogued=True)
