"""Plants faults in the Paddle here, one at a time, and sees whether `check` fails on each.

python -m studies.catch_rate LOG [NAME...]    try those that LOG lacks; stop and start at will

The cases are those of the default `check`. They do not affect one another, so a trial stops at the
first that fails, and the quickest way to one is tried first.
"""

from __future__ import annotations

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores
from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models.family import Options
from studies.plants.patching import every_plant, planted_in

SETTINGS, UNCHANGED = Settings(size="tiny"), "unchanged"
_LIKELY = {
    "layers": ["sweep/layers/eager", "sweep/dropout/eager", "bilstm/eager/*"],
    "loops": ["*/eager/forward", "*/eager/train", "sweep/[ld]*/eager"],
    "tables": ["sweep/*_tables/eager*", "sparse_bpr/eager/*"],
    "graphs": ["*/static/forward", "*/eager/export", "sweep/*/static", "sweep/layers/*"],
    "unseen": ["sweep/*/eager", "sweep/*/to_static", "sweep/*"],
}


def _remembered(expected: Callable[[Options], Arrays]) -> Callable[[Options], Arrays]:
    """The sweep's answers are the same for every plant, and take as long as its trials."""
    answers: dict[str, Arrays] = {}

    def answer(options: Options) -> Arrays:
        if repr(options) not in answers:
            answers[repr(options)] = expected(options)
        return answers[repr(options)]

    return answer


def first_failure(name: str) -> str | None:
    every, names = cases.about_paddle(SETTINGS, ()), [] if name == UNCHANGED else [name]
    globs = [
        g for n in names for g in _LIKELY[every_plant()[n].apply.__module__.rpartition(".")[2]]
    ]
    order = {c.id: c for some in (*(cases.select(every, [g]) for g in globs), every) for c in some}
    with (
        tempfile.TemporaryDirectory() as folder,
        Build(planted_in(Path(folder), *names), SETTINGS) as build,
    ):
        return next((i for i, case in order.items() if check(build, case).fails(False)), None)


def main(log: Path, names: list[str]) -> None:
    kinds = {UNCHANGED: UNCHANGED, **{name: own.kind for name, own in every_plant().items()}}
    log.touch()
    FAMILIES.update({k: f._replace(expected=_remembered(f.expected)) for k, f in FAMILIES.items()})

    def caught_by() -> dict[str, str | None]:
        return {r["plant"]: r["caught_by"] for r in map(json.loads, log.read_text().splitlines())}

    def attempt(name: str) -> None:
        row = {"schema": 1, "plant": name, "kind": kinds[name], "caught_by": first_failure(name)}
        with log.open("a") as file:
            print(json.dumps(row), file=file)

    with ThreadPoolExecutor(min(len(usable_cores()), 4)) as pool:
        list(pool.map(attempt, [name for name in names or kinds if name not in caught_by()]))
    tried = Counter(kinds[name] for name in caught_by())
    for kind, count in tried.items():
        missed = [name for name, by in caught_by().items() if kinds[name] == kind and not by]
        print(f"{kind}: check fails on {count - len(missed)} of {count}", *missed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
