"""Rewrites the record of whom each fault hits, by running its model with one option changed.

python -m studies.whom    installs, for each fault, the newest release that has it
"""

from __future__ import annotations

import json
from collections import defaultdict
from typing import Any

from packaging.version import Version

from rnnbench.catalogue import cases
from rnnbench.checking import record
from rnnbench.checking.sweep import attempts
from rnnbench.checking.trials import Trials
from rnnbench.records.base import SCHEMA
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.support.files import write_text
from rnnbench.targets.build import Build
from rnnbench_workloads.declare import Fault
from rnnbench_workloads.families import FAMILIES, Example

_USERS_KNOW = "mode", "form", "cell", "optimizer", "sparse"


def hit(trials: Trials, fault: Fault, example: Example) -> dict[str, list[Any]]:
    """Values that the fault's trigger takes in, less those with which its model is seen to pass."""
    name, family = example.family, FAMILIES[example.family]

    def is_hit(spec: dict[str, Any]) -> bool:
        options = family.complete(spec)
        met = any(own.family == name and own.meets(options) for own in fault.triggers)
        if not (met and family.valid(options)):
            return False
        return list(attempts(trials, name, spec))[-1][1].verdict is not Verdict.PASS

    own = family.complete(example.spec)
    return {
        option: [v for v in values if v == own[option] or is_hit({**example.spec, option: v})]
        for option, values in family.options.items()
        if option in _USERS_KNOW and (option != "form" or name == "layers")
    }


def main() -> None:
    settings, by_release, found = Settings(size="tiny"), defaultdict(list), {}
    for case in cases.fault_cases(settings):
        example = case.implementation.run
        faulty = [r.releases[-1] for r in record.results() if r.id == case.id and r.verdict.faulty]
        if isinstance(example, Example) and faulty and not example.ours:
            by_release[max(faulty, key=Version)].append((case.fault, example))
    for release, own in by_release.items():
        with Build(release, settings) as build, Trials(build, ours=False) as trials:
            build.describe()
            found.update({fault.name: hit(trials, fault, example) for fault, example in own})
    lines = ",\n".join(f'"{name}": {json.dumps(found[name])}' for name in sorted(found))
    write_text(record.WHOM_FILE, f'{{"schema": {SCHEMA}, "faults": {{\n{lines}\n}}}}\n')


if __name__ == "__main__":
    main()
