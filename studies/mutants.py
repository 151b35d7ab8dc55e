"""Lays random mutants of Paddle's code on our path over the wheel, and sees which `check` catches.

python -m studies.mutants LOG SEED COUNT    try those that LOG lacks; stop and start at will

The operators are Cosmic Ray's. A mutant meets only the cases that run its line.
"""

from __future__ import annotations

import ast
import difflib
import json
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.records.settings import Settings
from rnnbench.support.errors import CannotRun
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores
from studies import reach

_NEED_ARGUMENTS = ("core/VariableReplacer", "core/VariableInserter")
_SETTINGS = Settings(size="tiny", timeout=60, onto=sys.executable)


class Mutant(NamedTuple):
    file: str
    function: str
    line: int
    operator: str
    occurrence: int

    @property
    def diff(self) -> str:
        before = (reach.PADDLE / self.file).read_text()
        after = mutate_code(before, plugins.get_operator(self.operator)(), self.occurrence)
        names = f"a/python/paddle/{self.file}", f"b/python/paddle/{self.file}"
        return "".join(
            difflib.unified_diff(before.splitlines(True), after.splitlines(True), *names)
        )


def _statement_starts(source: str) -> dict[int, int]:
    """For each line of a statement, its first. A function's heading and annotations have none."""
    starts = {}
    for node in ast.walk(ast.parse(source)):  # from the outside in
        if isinstance(node, ast.stmt):
            first = 0 if isinstance(node, ast.FunctionDef | ast.ClassDef) else node.lineno
            starts.update(dict.fromkeys(range(node.lineno, (node.end_lineno or 0) + 1), first))
    return starts


def sample(found: reach.Reach, seed: int, count: int) -> list[Mutant]:
    """Places are drawn evenly, and then an operator, since a `+` alone has eleven."""
    names = sorted(set(plugins.operator_names()) - set(_NEED_ARGUMENTS))
    places: dict[Any, list[Mutant]] = defaultdict(list)
    for file, functions in found.functions.items():
        source = (reach.PADDLE / file).read_text()
        starts, nodes = _statement_starts(source), list(ast_nodes(get_ast(source)))
        reasons = reach.Reasons(found, file)
        owners = {
            line: name
            for name, own in functions.items()
            for line in (*own["executed_lines"], *own["missing_lines"])
            if not reasons.of(line)
        }
        for name in names:
            operator = plugins.get_operator(name)()
            spans = (span for node in nodes for span in operator.mutation_positions(node))
            for occurrence, (start, _) in enumerate(spans):
                if owner := owners.get(starts.get(start[0])):
                    place = file, start, re.sub("_.*", "", name)
                    places[place].append(Mutant(file, owner, start[0], name, occurrence))
    rng = random.Random(seed)
    return [rng.choice(places[place]) for place in rng.sample(sorted(places), count)]


def _caught_by(mutant: Mutant, ids: list[str]) -> str | None:
    by_id = {str(case.id): case for case in cases.everything(_SETTINGS)}
    with tempfile.TemporaryDirectory() as folder:
        (diff := Path(folder, "mutant.diff")).write_text(mutant.diff)
        with Build(str(diff), _SETTINGS) as build:
            try:
                build.describe()
            except CannotRun as error:
                if "cannot import" not in str(error):
                    raise
                return "the import"
            return next((own for own in ids if check(build, by_id[own]).fails(False)), None)


def _attempt(found: reach.Reach, mutant: Mutant) -> dict[str, Any]:
    first = _statement_starts((reach.PADDLE / mutant.file).read_text())[mutant.line]
    last = max(mutant.line, first + 1)  # Python counts `if (` as the line after it
    lines = (found.cases[mutant.file].get(str(n), ()) for n in range(first, last + 1))
    ids = sorted({own for ids in lines for own in ids if own}, key=found.seconds.__getitem__)
    ids.sort(key=lambda own: not own.startswith("sweep"))  # they are the likeliest to catch it
    caught = _caught_by(mutant, ids) if ids else None
    fate = "caught" if caught else "survived" if ids else "not run"
    return {"schema": 1, **mutant._asdict(), "fate": fate, "caught_by": caught}


def main(log: Path, seed: int, count: int) -> None:
    found = reach.measure()
    reach.show(found)
    log.touch()
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    done = {Mutant(*(row[field] for field in Mutant._fields)) for row in rows}

    def note(mutant: Mutant) -> None:
        rows.append(row := {**_attempt(found, mutant), "seed": seed})
        with log.open("a") as file:
            file.write(json.dumps(row) + "\n")

    with ThreadPoolExecutor(len(usable_cores())) as pool:
        list(pool.map(note, [own for own in sample(found, seed, count) if own not in done]))
    print(dict(Counter(row["fate"] for row in rows if row["seed"] == seed)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
