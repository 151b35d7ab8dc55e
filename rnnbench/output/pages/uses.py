"""Which models a case concerns, in the terms of the front page's filter.

A fault is hidden from a reader only where its triggers rule their model out.
"""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Iterable

from rnnbench.catalogue.cases import FaultCase
from rnnbench.records.case_id import CaseId
from rnnbench_workloads.declare import Fault, Trigger
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.reference.optimisers import DEFAULT_SETTINGS

Uses = dict[str, list[str]]  # by question: the answers that are concerned. Absent means all
MODES = {
    "eager": "in eager mode",
    "to_static": "under to_static",
    "static": "in a static graph",
    "fluid": "with the fluid API",
    "export": "as an exported model",
}
LAYERS = "LSTM", "GRU", "SimpleRNN", "cell"
OPTIMISERS = tuple(DEFAULT_SETTINGS)
# Where else a fault may show, if it has no trigger to tell: these run the same code.
_SPREAD = {"eager": tuple(MODES), "static": ("to_static", "fluid"), "to_static": ("export",)}
_OPTIONS = {
    "mode": ("mode",),
    "layer": ("form", "cell"),
    "optimiser": ("optimizer", "sparse"),
    "sparse": ("optimizer", "sparse"),
}
_DRAWS, _VARIED = 3000, 30
_MIDDLING = 0.005  # the share of models that is taken to meet a fault with no trigger
WORKLOADS: dict[str, tuple[str, Uses]] = {
    "bilstm": ("A bidirectional LSTM", {"layer": ["LSTM"]}),
    "dynamic_rnn": ("A loop over your own step", {"layer": ["cell"]}),
    "sparse_bpr": ("A sparse Embedding", {"sparse": ["yes"]}),
}
SENTENCES = {
    "train": "%(model)s trains %(how)s %(mode)s",
    "forward": "%(model)s runs forward %(how)s %(mode)s",
    "export": "%(model)s is served %(how)s after export %(mode)s",
}


@functools.cache
def _drawn(family: str, plain: float) -> list[Options]:
    """Each option keeps its default with the chance `plain`."""
    rng, options = random.Random(0), FAMILIES[family].options.items()
    return [
        {name: own[0] if rng.random() < plain else rng.choice(own) for name, own in options}
        for _ in range(_DRAWS)
    ]


def _answers(o: Options) -> dict[str, str]:
    found = {"mode": o["mode"]}
    if "cell" in o:
        whole = {"lstm": "LSTM", "gru": "GRU"}.get(o["cell"], "SimpleRNN")
        found["layer"] = whole if o.get("form", "layer") == "layer" else "cell"
    if "optimizer" in o:
        found.update(optimiser=o["optimizer"], sparse="yes" if o["sparse"] else "no")
    return found


def _plainest(trigger: Trigger, model: Options) -> Options:
    for name, choices in FAMILIES[trigger.family].options.items():
        if trigger.meets(plainer := {**model, name: choices[0]}):
            model = plainer
    return model


def _concerned(triggers: Iterable[Trigger], question: str) -> set[str] | None:
    """The answers of models that meet them. None if they do not depend on the question."""
    answers: set[str | None] = set()
    for trigger in triggers:
        family = FAMILIES[trigger.family]
        names = [name for name in _OPTIONS[question] if name in family.options]
        drawn = itertools.islice(filter(trigger.meets, _drawn(trigger.family, 0)), _VARIED)
        varied = [
            {**model, **dict(zip(names, values, strict=True))}
            for model in map(functools.partial(_plainest, trigger), drawn)
            for values in itertools.product(*(family.options[name] for name in names))
        ]
        # The sweep leaves a model out of a mode for reasons of its own, which users do not have.
        met = [o for o in varied if trigger.meets(o) and (question == "mode" or family.valid(o))]
        answers |= {_answers(o).get(question) for o in met} or {None}
    return None if not answers or None in answers else set(filter(None, answers))


def _modes(case: FaultCase) -> list[str]:
    ways, triggers = list(case.fault.implementations), case.fault.triggers
    if case.name == "export":
        return ["export"]
    spread = _concerned((own for own in triggers if (own.case or ways[0]) == case.name), "mode")
    spread = spread or set(_SPREAD.get(case.name, ())) - (_concerned(triggers, "mode") or set())
    return [mode for mode in MODES if mode == case.name or mode in spread - set(ways)]


def of_fault(case: FaultCase) -> Uses:
    every = {"layer": set(LAYERS), "optimiser": set(OPTIMISERS), "sparse": {"yes", "no"}}
    found = {question: _concerned(case.fault.triggers, question) for question in every}
    # A model with a sparse Embedding has dense parameters too.
    found["sparse"] = {"yes"} if found["sparse"] == {"yes"} else None
    narrow = {k: sorted(own) for k, own in found.items() if own and own != every[k]}
    return {**narrow, "mode": _modes(case)}


def mode_of(case_id: CaseId) -> str:
    return "to_static" if case_id.implementation == "unrolled" else case_id.implementation


def of_other(case_id: CaseId) -> Uses:
    """A benchmark or a sweep."""
    mode = "export" if case_id.endswith("/export") else mode_of(case_id)
    return {**WORKLOADS.get(case_id.family, ("", {}))[1], "mode": [mode]}


def commonness(fault: Fault) -> tuple[bool, float, int]:
    """Whether it breaks a workload; its share of ordinary models; and its reports upstream."""
    met = (sum(map(bool, map(own.meets, _drawn(own.family, 0.7)))) for own in fault.triggers)
    share = max(met) / _DRAWS if fault.triggers else _MIDDLING
    return bool(fault.explains), share, len(fault.reports)


def in_words(benchmark: CaseId) -> dict[str, str]:
    """The parts of a sentence about it, each to be translated."""
    mode, phase, *variant = mode_of(benchmark), *benchmark.split("/")[2:]
    return {
        "sentence": SENTENCES.get(phase, SENTENCES["forward"]),
        "model": WORKLOADS.get(benchmark.family, (benchmark.family,))[0],
        "mode": MODES.get(mode, f"({mode})"),
        "variant": "/".join(variant),
    }
