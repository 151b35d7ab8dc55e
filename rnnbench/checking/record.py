"""What the shipped verdicts say of one case, release by release."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from rnnbench.checking import known


class Span(NamedTuple):
    verdict: str
    first: str
    last: str

    @property
    def releases(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


def spans(case_id: str) -> list[Span]:
    """Runs of neighbouring releases with one verdict, leaving out those that lack the API."""
    verdicts = {
        release: record["verdict"]
        for record in known.records()
        if record["id"] == case_id
        for release in record["releases"]
    }
    runs = (
        (v, list(group)) for v, group in itertools.groupby(known.recorded_releases(), verdicts.get)
    )
    return [Span(verdict, names[0], names[-1]) for verdict, names in runs if verdict]
