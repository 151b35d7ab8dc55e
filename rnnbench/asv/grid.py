"""The small graphs on the front of asv's site.

asv averages all cases and machines, so a line jumps where a peer or a machine was added. Here it
moves only by changes of one case on one machine.
"""

from __future__ import annotations

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from rnnbench.support.files import read_json, write_json

Line = dict[int, float]  # by revision


def lines(site: Path, name: str, wanted: list[bool]) -> Iterator[Line]:
    for path in (site / "graphs").rglob(name + ".json"):
        if path.parent.name != "summary":
            points = [(revision, values) for revision, values in read_json(path) if values]
            for place in itertools.compress(itertools.count(), wanted):
                yield {revision: values[place] for revision, values in points if values[place]}


def chained(cases: list[Line]) -> Line:
    """Starts at 1. A change across a gap counts where the line is next measured."""
    changes = defaultdict(list)
    for line in cases:
        for before, after in itertools.pairwise(sorted(line)):
            changes[after].append(line[after] / line[before])
    level, found = 1.0, {}
    for revision in sorted(set().union(*cases)):
        level = found[revision] = level * statistics.geometric_mean(changes[revision] or [1])
    return found


def redraw(site: Path, follows: Callable[[str], bool]) -> None:
    """`follows` says of an implementation's name whether this history is about it."""
    benchmarks = read_json(site / "index.json")["benchmarks"]
    for name in benchmarks:
        if not name.endswith("correctness"):
            ratios = name.partition("track_")[0] + "track_ratio"
            source = ratios if name.endswith("track_time") and ratios in benchmarks else name
            cases = benchmarks[source]["params"][0]
            wanted = [follows(case.strip("'").partition("/")[0]) for case in cases]
            if line := chained(list(lines(site, source, wanted))):
                write_json(site / "graphs" / "summary" / f"{name}.json", list(line.items()))
