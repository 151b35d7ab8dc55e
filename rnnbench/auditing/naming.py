"""Gives a finding the catalogue's name for it. Nothing here decides whether a call is wrong."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rnnbench.auditing.events import Event
from rnnbench.catalogue.cases import FaultCase
from rnnbench.checking import record
from rnnbench.records.verdict import Verdict
from rnnbench_workloads.declare import Sign


def _fits(sign: Sign, event: Event) -> bool:
    traits = set(filter(None, sign.traits.split(", ")))
    if event.kind not in sign.kinds.split() or not traits <= event.traits:
        return False
    if event.verdict is not Verdict.WRONG:
        return sign.loud and bool(re.search(sign.shows, event.detail))
    shown = all(re.fullmatch(sign.shows, tensor) for tensor in event.tensors)
    return not sign.loud and shown


def _implementation(event: Event) -> str:
    if "graph" in event.traits:
        return "static"
    if event.kind == "converted" or event.traits & {"converted", "converted in eval mode"}:
        return "to_static"
    return "export" if event.kind == "exported" else "eager"


def name(event: Event, release: str, catalogue: Sequence[FaultCase]) -> FaultCase | None:
    """Only a fault that is on record for the release, or the nearest one, is named."""
    nearest = record.nearest(release)
    faulty = {r.id for r in record.results() if r.verdict.faulty and nearest in r.releases}
    fitting = [
        ((sign.decisive, len(sign.traits.split(", "))), case)
        for case in catalogue
        for sign in case.fault.signs
        if case.name == _implementation(event) and case.id in faulty and _fits(sign, event)
    ]
    if not fitting or "ours" in event.traits:
        return None
    return max(fitting, key=lambda fit: fit[0])[1]
