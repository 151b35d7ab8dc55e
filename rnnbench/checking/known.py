"""Whether a fault is news: is it on record for this release, or in the user's own baseline?"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from rnnbench.checking import record
from rnnbench.records.build import BuildRecord
from rnnbench.records.catalogue import Recorded
from rnnbench.records.outcome import UNDEFINED, Fingerprint, Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.support.errors import RnnbenchError
from rnnbench.targets.releases import release_name
from rnnbench.targets.worker import HANG
from rnnbench_workloads.comparator import same_fingerprint

Baseline = Sequence[Outcome]
_Earlier = Outcome | Recorded
_Result = TypeVar("_Result", bound=Outcome)
STRAY = "stray memory"  # on record for a trial that fails in another way from run to run
_OTHER_BATCH = re.compile(r" \(batch \d+\)")


def _kinds(signature: Signature) -> set[tuple[str, str]]:
    """What stays of a fault on other inputs: which tensors, in whichever layer, and how."""
    return {
        (
            re.sub(r"_l\d+", "", _OTHER_BATCH.sub("", name)),
            re.sub(r"[-\d]+", "", how) if isinstance(how, str) else "",
        )
        for name, how in signature.tensors.items()
    }


def _alike(then: Fingerprint, now: Fingerprint) -> bool:
    """A sweep's trial that reads stray memory may kill the process in one run only.

    And one that raises in an executor's thread may leave the others waiting for it.
    """
    fails_loudly = isinstance(then, str) and bool(then)
    stray = then in ("signal", STRAY) or (fails_loudly and now in ("signal", HANG))
    return stray or same_fingerprint(then, now)


def unexplained(recorded: Signature, now: Signature) -> list[str]:
    """The entries of `now` that `recorded` does not have, with the same values."""
    then = recorded.tensors
    return [k for k, how in now.tensors.items() if not _alike(then.get(k, ""), how)]


def same_way(recorded: Signature, now: Signature) -> bool:
    """Whether two signatures show one fault, with the same values on the same inputs."""
    if now.cause == UNDEFINED and recorded.cause not in ("", "lost", HANG):
        recorded = replace(recorded, cause=UNDEFINED)  # a baseline may name the death itself
    if (recorded.cause, recorded.inputs) != (now.cause, now.inputs):
        return False
    if recorded.tensors.keys() != now.tensors.keys() or unexplained(recorded, now):
        return False
    if not set(now.absent) <= set(recorded.absent):
        return False
    if recorded.control and now.control:
        return same_way(recorded.control, now.control)
    return recorded.control is now.control


def same_fault(recorded: _Earlier, now: Outcome) -> bool:
    """The signatures decide: one fault can be `wrong` or `flaky` by the luck of the draw."""
    if not (recorded.verdict.faulty and now.verdict.faulty):
        return False
    then = recorded.signature
    if now.id.is_sweep:  # its trials are independent, and it is no news that one was repaired
        then = replace(
            then, tensors={k: v for k, v in then.tensors.items() if k in now.signature.tensors}
        )
    return same_way(then, now.signature)


def _resembles(recorded: _Earlier, now: Outcome) -> bool:
    """It could be the same fault on other inputs. Only running those can tell."""
    then = recorded.signature
    alike = then.cause == now.signature.cause and _kinds(then) == _kinds(now.signature)
    return recorded.verdict.faulty and (alike or now.id.is_sweep)


def _same_before_rotation(recorded: _Earlier, now: Outcome) -> bool:
    """A baseline of release 6a7df48 saw only the first batch."""
    inputs = {k: v for k, v in (now.signature.inputs or {}).items() if k != "rotation"}
    tensors = {k: v for k, v in now.signature.tensors.items() if not _OTHER_BATCH.search(k)}
    first = replace(now.signature, inputs=inputs, tensors=tensors)
    return _resembles(recorded, now) and same_way(recorded.signature, first)


class KnownFaults:
    """What a baseline says of a case, or else the record of the build's release.

    That record was made on a CPU, without flags: on a GPU it excuses only the very same wrong
    values, and says nothing of what is repaired or lost. `on_stock` runs a case on a stock release.
    """

    def __init__(
        self, build: BuildRecord, baseline: Baseline | None, on_stock: Callable[[str], Outcome]
    ) -> None:
        self._baseline, self._on_stock = baseline or (), on_stock
        self._on_gpu = build.gpu is not None
        self._own = release_name(build.version) if build.version else None
        self._release = record.nearest(self._own) if self._own else None

    def _shipped(self, outcome: Outcome) -> list[_Earlier]:
        return [r for r in record.results() if r.id == outcome.id and self._release in r.releases]

    def _from_baseline(self, outcome: Outcome) -> list[_Earlier]:
        return [r for r in self._baseline if r.id == outcome.id and r.verdict.supported]

    def _on_these_inputs(self, outcome: Outcome) -> list[_Earlier]:
        earlier = self._from_baseline(outcome) or self._shipped(outcome)
        return [r for r in earlier if r.signature.inputs == outcome.signature.inputs]

    def news(self, outcome: Outcome) -> list[str]:
        exact = self._on_these_inputs(outcome)
        return unexplained(exact[0].signature if exact else Signature(), outcome.signature)

    def _lost(self, outcome: Outcome) -> str:
        """What ran before and no longer does, if Paddle's removal of it is not on record."""
        shipped, own = [] if self._on_gpu else self._shipped(outcome), self._from_baseline(outcome)
        if self._release and record.lacks(outcome.id, self._own or self._release):
            return ""
        if outcome.signature.cause == "blocked" or not (earlier := shipped or own):
            return ""
        excused = {reason for result in earlier for reason in result.signature.absent}
        reasons = outcome.signature.absent if outcome.verdict.supported else (outcome.detail,)
        where = f"Paddle {self._release}" if shipped else "the build before"
        return "; ".join(f"{r}, yet this ran on {where}" for r in reasons if r not in excused)

    def _doubt(self, outcome: Outcome) -> str | None:
        """None if the fault is known. Otherwise why not, or nothing if no fault is on record."""
        exact, own = self._on_these_inputs(outcome), self._from_baseline(outcome)
        another = "The fault on record for this case is another."
        if own and not exact and any(_same_before_rotation(r, outcome) for r in own):
            return None
        if not any(result.verdict.faulty for result in exact or own or self._shipped(outcome)):
            return ""
        if exact and not any(same_fault(result, outcome) for result in exact):
            return another
        if exact and own:
            return None
        if not exact and not any(_resembles(r, outcome) for r in own or self._shipped(outcome)):
            return another
        if not exact and not (self._release == self._own and self._shipped(outcome)):
            return "A fault like it is on record for other inputs, which cannot confirm this one."
        if self._release != self._own:
            return (
                f"{self._release} fails in the same way. "
                "To accept that, pass an earlier --json as --baseline."
            )
        return None if exact else self._doubt_beside_stock(outcome)

    def _doubt_beside_stock(self, outcome: Outcome) -> str | None:
        try:
            stock = self._on_stock(str(self._release))
        except RnnbenchError as error:
            return (
                f"It is like a known fault, but stock {self._release} could not confirm it: {error}"
            )
        if same_fault(stock, outcome):
            return None
        return f"The fault on record for this case is another: stock {self._release} differs."

    def if_lost(self, outcome: _Result) -> _Result | None:
        """As an error, if the build has lost an API."""
        if not (lost := self._lost(outcome)):
            return None
        signature = replace(outcome.signature, cause="lost")
        error = replace(outcome, verdict=Verdict.ERROR, detail=lost, signature=signature)
        return replace(error, known=any(same_fault(r, error) for r in self._from_baseline(error)))

    def annotate(self, outcome: _Result) -> _Result:
        if lost := self.if_lost(outcome):
            return lost
        if not outcome.verdict.faulty:
            earlier = (
                self._from_baseline(outcome) if self._on_gpu else self._on_these_inputs(outcome)
            )
            # A fault that only some processors show has a pass on record too.
            faults = bool(earlier) and all(result.verdict.faulty for result in earlier)
            return replace(outcome, newly_fixed=outcome.verdict.supported and faults)
        doubt = self._doubt(outcome)
        if doubt is None:
            return replace(outcome, known=True)
        return replace(outcome, detail=f"{outcome.detail}\n{doubt}".strip())
