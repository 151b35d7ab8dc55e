"""The checks that wait until the script has ended: its saved models, and its ranks' exchange."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from rnnbench.auditing import events
from rnnbench.auditing.events import Event, Export
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.worker import Failure
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.declare import Expect

_NEAR_ZERO = 2e-6  # Paddle's tanh is only so exact there
_PATIENCE = 60.0  # seconds, for one batch


def _of_export(call: Event, export: Export, build: Build) -> Event:
    """What was served is held to a predictor with no passes, and what was saved to the model."""
    arrays = list(np.load(export.arrays).values())
    inputs, kept = arrays[: export.inputs], arrays[export.inputs :]
    try:
        with build.worker() as worker:
            worker.patience, worker.tiny = min(_PATIENCE, build.settings.timeout), False
            given = {"inputs": inputs, "offsets": export.offsets, "passes": not export.served}
            made = worker.ask("predict", files=export.files, **given)
    except Failure as failure:
        verdict = Verdict.UNSUPPORTED if export.served else failure.verdict
        hung = "the call had not returned: " * (verdict is Verdict.TIMEOUT)
        return events.result(call, verdict, f"in a predictor: {hung}{failure.detail}")
    if len(made) != len(kept):
        return events.result(call, Verdict.UNSUPPORTED, "not all of its outputs were saved")
    got, want = (kept, made) if export.served else (made, kept)
    names = [f"output {n + 1}" for n in range(len(got))]
    expected = (Expect(own, _NEAR_ZERO, dtype=own.dtype.name) for own in want)
    found = mismatches(dict(zip(names, got, strict=True)), dict(zip(names, expected, strict=True)))
    if found:
        detail, tensors = "\n".join(map(str, found)), tuple(own.tensor for own in found)
        return events.result(call, Verdict.WRONG, detail, tensors=tensors, error=found[0].share)
    against = "one with no passes" if export.served else "the model's own"
    return events.result(call, Verdict.PASS, f"a predictor's outputs, against {against}")


def _of_exchange(ranks: Sequence[Event]) -> Event:
    """Each rank must keep its own gradient, or else all must end with the mean."""
    shares, wrong = [rank.projections or {} for rank in ranks], []
    for name in sorted(set.intersection(*map(set, shares))):
        before, after = np.array([own[name] for own in shares]).T
        room = 1e-3 * max(abs(value) for own in shares for value in own[name]) + 1e-7
        if all(abs(after - right).max() > room for right in (before, before.mean())):
            wrong.append(f"grad {name} is not the mean of the ranks' own")
    if wrong:
        return events.result(ranks[0], Verdict.WRONG, "\n".join(wrong))
    return events.result(ranks[0], Verdict.PASS, f"the gradients of {len(ranks)} ranks")


def results(seen: Sequence[Event], build: Build) -> Iterator[Event]:
    exchanges: dict[str, list[Event]] = defaultdict(list)
    for event in seen:
        if event.export:
            yield _of_export(event, event.export, build)
        elif event.projections:
            exchanges[event.rank].append(event)
    yield from map(_of_exchange, zip(*exchanges.values(), strict=False))
