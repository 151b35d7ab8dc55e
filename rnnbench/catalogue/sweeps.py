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
_EAGER, _STATIC = ("eager",), ("static",)
# These have subjects of their own. Among all the other options, they would double the trials.
_PLAIN_LOOP = {"idle": "", "update": "step", "reload": "", "tensor_settings": False}
_OF_A_STEP = "optimizer", "clip", "unclipped_bias", "decay", "rate", "dtype", "idle"


def _table(*varied: str, **fixed: object) -> Spec:
    """Fixes every option but `varied`."""
    options = FAMILIES["tables"].complete({"steps": 7, **fixed})
    return {name: value for name, value in options.items() if name not in varied}


class Subject(NamedTuple):
    family: str
    fixed: Spec
    about: str
    catalogued_modes: tuple[str, ...] = ()  # where some options meet a fault of the catalogue
    modes: tuple[str, ...] = (*_ALL, _OURS)  # of which a family may have only some
    pairs: bool = False  # every pair of options is tried in a graph too


SUBJECTS = {
    "layers": Subject(
        "layers", {}, "recurrent layers, cells and wrappers, over several calls", _ALL
    ),
    "dropout": Subject("dropout", {}, "dropout between recurrent layers"),
    "cells": Subject("cells", {}, "cells and decoders of one's own", _STATIC, ("eager", "static")),
    "losses": Subject(
        "losses", {}, "ranking losses, on scores that are close and far apart", _EAGER, _ALL
    ),
    "indexing": Subject(
        "indexing", {}, "picking steps, windows, masks and writes in place", _ALL[:3], _ALL
    ),
    "control_flow": Subject("control_flow", {}, "loops and branches", _ALL[:3], _ALL),
    "transcription": Subject(
        "transcription", {}, "CTC, cross-entropy, Viterbi and beam search", _ALL[:3], _ALL
    ),
    "training": Subject(
        "training", {}, "other ways to call an optimiser or a clip", (), ("eager", "static")
    ),
    "saving": Subject("saving", {}, "saving, loading, exporting and serving", _EAGER, _EAGER),
    "programs": Subject("programs", {}, "whole models: trained, resumed and served", (), _ALL),
    "dense_tables": Subject(
        "tables", {"sparse": False, **_PLAIN_LOOP}, "dense Embeddings under each optimiser", _ALL
    ),
    "sparse_tables": Subject(
        "tables", {"sparse": True, **_PLAIN_LOOP}, "sparse Embeddings under each optimiser", _ALL
    ),
    # Among other options, a setting may meet only trials too short for it to matter.
    "optimisers": Subject(
        "tables", _table("optimizer", "tuning"), "each setting of each optimiser", _EAGER, _EAGER
    ),
    "sparse_optimisers": Subject(
        "tables",
        _table("optimizer", "tuning", sparse=True),
        "each setting of each optimiser, on a sparse Embedding",
        _EAGER,
        _EAGER,
    ),
    "graph_optimisers": Subject(
        "tables",
        _table("optimizer", "tuning", "tensor_settings", steps=3),
        "each setting of each optimiser, in a graph",
        _STATIC,
        _STATIC,
        pairs=True,
    ),
    "graph_clipping": Subject(
        "tables",
        _table("clip", "unclipped_bias", "sparse", "dtype", "idle", steps=2),
        "each clip, in a graph",
        _STATIC,
        _STATIC,
        pairs=True,
    ),
    "updates": Subject(
        "tables",
        _table(*_OF_A_STEP, "update", "tensor_settings", "tuning", steps=3),
        "parameters that get no gradient, and minimize",
        _EAGER,
        _EAGER,
    ),
    "resuming": Subject(
        "tables",
        _table("optimizer", "rate", "idle", "reload", sequence="save then load", steps=3),
        "checkpoints at any moment of training",
        _EAGER,
        _EAGER,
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
    pairs = SUBJECTS[subject].pairs or fixed["mode"] == "eager" or "snippet" in family.options
    return covering.trials(2 if pairs else 1)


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
