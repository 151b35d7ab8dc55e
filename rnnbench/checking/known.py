"""Whether a fault is news: is it on record for this release, or in the user's own baseline?"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from rnnbench.checking import record
from rnnbench.records.build import BuildRecord
from rnnbench.records.catalogue import Recorded
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.support.errors import RnnbenchError
from rnnbench.targets.releases import release_name
from rnnbench_workloads.comparator import same_fingerprint

Baseline = Sequence[Outcome]
_Earlier = Outcome | Recorded
_Result = TypeVar("_Result", bound=Outcome)
BASELINE, INHERITED = "baseline", "Inherited from"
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


def unexplained(recorded: Signature, now: Signature) -> list[str]:
    """The entries of `now` that `recorded` does not have, with the same values."""
    then = recorded.tensors
    return [k for k, how in now.tensors.items() if not same_fingerprint(then.get(k, ""), how)]


def same_way(recorded: Signature, now: Signature) -> bool:
    """Whether two signatures show one fault, with the same values on the same inputs."""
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


class Excuse(NamedTuple):
    known_from: str = ""  # empty if there is none
    note: str = ""


_ANOTHER = Excuse(note="The fault on record for this case is another.")


class KnownFaults:
    """What a baseline says of a case, or else the record of the nearest release.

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
        exact = [result.signature for result in self._on_these_inputs(outcome)] or [Signature()]
        return min((unexplained(then, outcome.signature) for then in exact), key=len)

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

    def _excuse(self, outcome: Outcome) -> Excuse:
        inputs, shipped = outcome.signature.inputs, self._shipped(outcome)
        own = [r for r in self._from_baseline(outcome) if r.signature.inputs == inputs]
        if any(same_fault(result, outcome) for result in own):
            return Excuse(BASELINE)
        if own and not any(result.verdict.faulty for result in own):
            return Excuse()
        exact = [result for result in shipped if result.signature.inputs == inputs]
        if any(same_fault(result, outcome) for result in exact):
            return self._if_named(outcome)
        if not exact and any(_resembles(result, outcome) for result in shipped):
            return self._beside_stock(outcome)
        return _ANOTHER if any(r.verdict.faulty for r in (*own, *(exact or shipped))) else Excuse()

    def _if_named(self, outcome: Outcome) -> Excuse:
        if not outcome.faults:
            return Excuse(note=f"Stock {self._release} fails in the same way, for no named fault.")
        inherited = f"{INHERITED} {self._release}, which fails in the same way."
        return Excuse(str(self._release), "" if self._release == self._own else inherited)

    def _beside_stock(self, outcome: Outcome) -> Excuse:
        try:
            stock = self._on_stock(str(self._release))
        except RnnbenchError as error:
            why = f"stock {self._release} could not confirm it: {error}"
            return Excuse(note=f"It is like a known fault, but {why}")
        if same_fault(stock, outcome):
            return self._if_named(outcome)
        return Excuse(note=f"{_ANOTHER.note[:-1]}: stock {self._release} differs.")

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
        known_from, note = self._excuse(outcome)
        return replace(
            outcome,
            known=bool(known_from),
            known_from=known_from,
            faults=outcome.faults if known_from else (),
            detail=f"{outcome.detail}\n{note}".strip(),
        )
