"""Turns the log's many checks into one result for each place in the script."""

from __future__ import annotations

import linecache
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from rnnbench.auditing import naming
from rnnbench.auditing.events import Event
from rnnbench.catalogue.cases import FaultCase
from rnnbench.checking import record
from rnnbench.checking.advice import advice, remedy_code
from rnnbench.records.audit import Audited
from rnnbench.records.verdict import Verdict

_UNNAMED = (
    "No fault on record looks like this. If the call is as you meant it, please report it to "
    "Paddle. `--against RELEASE` shows whether another build has it too."
)
_CONVERT = "Swap in the fixed layers, which keep your parameters:"
_CONVERT_CODE = "from rnnbench_kernels import nn\nnn.convert(model)"
_FADED = 0.2  # of the first error


class Finding(NamedTuple):
    result: Audited
    event: Event
    case: FaultCase | None


def _place(file: str, line: int | None) -> tuple[str, int]:
    relative = os.path.relpath(file)
    return file if relative.startswith(os.pardir) else relative, line or 0


def _with_remedy(result: Audited, event: Event, case: FaultCase) -> Audited:
    releases = ", ".join(span.releases for span in record.spans(case.id) if span.verdict.faulty)
    named = replace(result, fault=case.fault.name, releases=releases)
    of_a_layer = event.kind in ("layer", "table") or (event.kind == "update" and event.made_at)
    if of_a_layer and case.name == "eager" and "fixed" in case.fault.implementations:
        return replace(named, remedy=_CONVERT, remedy_code=_CONVERT_CODE)
    if event.remedy and case.name not in case.fault.remedies:
        return named
    return replace(named, remedy=advice([case]), remedy_code=remedy_code([case]).get(case.name))


def _impact(first: Event, checks: Sequence[Event]) -> str | None:
    """From all the checks of one call."""
    of_gradients = any(name.startswith("grad") for name in first.tensors)
    passes = (e for e in checks if e.verdict is Verdict.PASS)
    alike = [e for e in checks if e.verdict.faulty]
    alike += [e for e in passes if "gradients" in e.detail or not of_gradients]
    last, count = max(alike, key=lambda e: e.step), sum(e.verdict.faulty for e in alike)
    if first.verdict is not Verdict.WRONG:
        return None
    if first.kind in ("nan", "parameters") or "not finite" in first.traits:
        return "those weights cannot learn"
    if first.error is None:
        seen = f"in {count} of {len(alike)} checks from step {first.step} on"
        return f"what follows is computed from wrong values, {seen}"
    start = f"off by {100 * first.error:.3g}% at step {first.step}"
    if last.step == first.step:
        return start if first.kind == "exported" else f"{start}, the only step in which it was seen"
    if not last.verdict.faulty:
        return f"it passes: {start}, and right at step {last.step}"
    course = "it fades" if (last.error or 0) < _FADED * first.error else "it lasts"
    return f"{course}: {start}, and by {100 * (last.error or 0):.3g}% at step {last.step}"


def _finding(event: Event, case: FaultCase | None, checks: Sequence[Event]) -> Finding:
    (file, line), *callers = dict.fromkeys(_place(*own) for own in event.places or [("?", 0)])
    result = Audited(
        file=file,
        line=line,
        code=linecache.getline(file, line).strip(),
        kind=event.kind,
        subject=event.subject,
        verdict=event.verdict,
        detail=event.detail,
        called_from=tuple(f"{file}:{line}" for file, line in callers),
        made_at="{}:{}".format(*_place(*event.made_at)) if event.made_at else None,
        ranks=tuple(
            sorted({int(e.rank) for e in checks if e.rank.isdigit() and e.verdict is event.verdict})
        ),
    )
    if event.verdict.faulty:
        result = replace(result, remedy=event.remedy or _UNNAMED, impact=_impact(event, checks))
    return Finding(_with_remedy(result, event, case) if case else result, event, case)


def _what_is_right(right: Sequence[Event], steps: int) -> Iterator[Event]:
    """Of all the checks that one call has passed, or the operators of one line."""
    if right and right[0].kind == "operator":
        for detail in dict.fromkeys(event.detail for event in right):
            names = dict.fromkeys(
                e.subject.partition(" in ")[0] for e in right if e.detail == detail
            )
            yield replace(right[0], subject=", ".join(names), detail=detail, made_at=None)
    elif right:
        fullest = max(
            right, key=lambda event: (bool(event.replay), len(event.detail), event.detail)
        )
        often = f", in {len({event.step for event in right})} of {steps} steps"
        yield replace(
            fullest, detail=fullest.detail + often * (fullest.kind in ("backward", "update"))
        )


def findings(
    events: Sequence[Event], release: str, catalogue: Sequence[FaultCase]
) -> list[Finding]:
    """In the order of the script's lines. A call that was ever wrong is not also called right."""
    by_call: dict[object, list[tuple[Event, FaultCase | None]]] = defaultdict(list)
    for event in events:
        raised = event.event == "raised"
        if raised or event.event == "result":
            judged = replace(event, verdict=Verdict.ERROR) if raised else event
            case = naming.name(judged, release, catalogue) if judged.verdict.faulty else None
            if case or not raised:  # any other exception is the script's own
                subject = "" if event.kind == "operator" else event.subject
                by_call[event.kind, subject, event.places[:1]].append((judged, case))
    kept: dict[object, Finding] = {}
    steps = max([1, *(event.step - 1 for event in events)])
    for key, own in by_call.items():
        checks = [event for event, _ in own]
        wrong = [(event, case) for event, case in own if event.verdict.faulty]
        right = [event for event in checks if event.verdict is Verdict.PASS and not wrong]
        unchecked = [event for event in checks if not event.verdict.supported and not wrong]
        for event, case in [
            *wrong,
            *((event, None) for event in (*_what_is_right(right, steps), *unchecked)),
        ]:
            apart = (case and case.id) if event.verdict.faulty else event.detail
            if (key, event.verdict, apart) not in kept:
                same = [other for other in checks if other.subject == event.subject] or checks
                kept[key, event.verdict, apart] = _finding(event, case, same)
    return sorted(kept.values(), key=lambda found: (found.result.file, found.result.line))
