"""A seeded search for options under which a build disagrees with the reference."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable

from msgspec.structs import replace

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import triggers
from rnnbench.checking import repro
from rnnbench.checking.faults import verdict_on
from rnnbench.checking.trials import Trials, fewer_options, plainer_values, without
from rnnbench.records.case_id import CaseId
from rnnbench.records.outcome import Outcome
from rnnbench.records.searches import Finding
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Spec

_SHARES = {"layers": 30, "dropout": 1, "losses": 1, "tables": 15}  # the sweep leaves no snippet out
# Most options stay plain in any one trial, or a loud fault would hide the quiet ones.
_CHANGE_RATES = (0.15, 0.3, 0.6)

# Gives the outcome kept under a key, or else calls the function and keeps what it returns.
Recall = Callable[[object, Callable[[], Outcome]], Outcome]


def draw(rng: random.Random, takes: Callable[[str, Spec], bool]) -> tuple[str, Spec]:
    shares = {name: share for name, share in _SHARES.items() if takes(name, {})}
    (name,) = rng.choices(list(shares), list(shares.values()))
    family, rate = FAMILIES[name], rng.choice(_CHANGE_RATES)
    while True:
        spec = {
            option: rng.choice(choices[1:])
            for option, choices in family.options.items()
            if rng.random() < (0.5 if option in family.enablers else rate)
        }
        if takes(name, spec):
            return name, spec
        rate *= 0.98  # many options at once are seldom valid


def _essence(family: str, spec: Spec) -> tuple[str, ...]:
    """The options that make a cause, without their values."""
    kept = without(spec, *FAMILIES[family].incidental)
    return tuple(sorted(str(v) if k in FAMILIES[family].distinct else k for k, v in kept.items()))


class Search(Trials):
    def __init__(self, build: Build, ours: bool, recall: Recall) -> None:
        super().__init__(build, ours)
        self._recall = recall
        self._hanging = {
            case.id
            for case in cases.fault_cases(build.settings)
            if case.fault.hangs_after and verdict_on(build, case.id).faulty
        }
        self._attempts = 0
        self._causes: dict[tuple[str, tuple[str, ...], bool], Finding] = {}
        self._triggers: dict[str, list[Spec]] = {family: [] for family in FAMILIES}
        self.trials = self.unsupported = 0
        self._rng = random.Random(build.settings.seed)

    def __enter__(self) -> Search:
        return self

    def takes(self, family: str, spec: Spec) -> bool:
        """Not what the catalogue already shows to hang here: each such trial takes so long."""
        options = FAMILIES[family].complete(spec)
        hangs = any(case in self._hanging and own.meets(options) for case, own in triggers(family))
        return super().takes(family, spec) and not hangs

    def run(self, family: str, spec: Spec) -> Outcome:
        self._attempts += 1
        measure = functools.partial(super().run, family, spec)
        return self._recall((self._attempts, family, spec), measure)

    def examine_next(self) -> None:
        family, spec = draw(self._rng, self.takes)
        self.trials += 1
        # Options that are known to fail are taken apart, to see what else lies behind them.
        for trigger in self._triggers[family]:
            if trigger and trigger.items() <= spec.items():
                spec = without(spec, self._rng.choice(sorted(trigger)))
        spec = spec if self.takes(family, spec) else {}
        outcome = self.run(family, spec)
        self.unsupported += not outcome.verdict.supported
        if outcome.verdict.faulty:
            self._investigate(family, spec, outcome)

    def _investigate(self, family: str, drawn: Spec, outcome: Outcome) -> None:
        trigger = self.shrink(family, drawn, outcome.verdict, fewer_options)
        self._triggers[family].append(trigger)
        spec = self.shrink(family, trigger, outcome.verdict, plainer_values)
        cause = (family, _essence(family, spec), outcome.verdict.silent)
        if cause in self._causes:
            earlier = self._causes[cause]
            self._causes[cause] = replace(earlier, triggers=(*earlier.triggers, trigger))
            return
        # Earlier trials may have left the process damaged, so only a new one has the last word.
        self.restart()
        confirmed = self.run(family, spec)
        if not confirmed.verdict.faulty:
            spec, detail = (
                drawn,
                f"failed once, after other models in one process: {outcome.detail}",
            )
            confirmed = Outcome(verdict=Verdict.FLAKY, detail=detail)
        name = "-".join([str(len(self._causes) + 1), *cause[1]])
        self._causes[cause] = Finding(
            id=CaseId.of("fuzz", family, name),
            family=family,
            options=spec,
            verdict=confirmed.verdict,
            detail=confirmed.detail,
            triggers=(trigger,),
        )

    @property
    def findings(self) -> list[Finding]:
        return list(self._causes.values())

    def script(self, finding: Finding) -> str:
        story = f"{finding.id}\n{finding.verdict}: {finding.detail}"
        return repro.of_spec(story, finding.family, dict(finding.options), self.ours)
