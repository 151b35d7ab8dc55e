"""The asv benchmarks of a history. Their values come from the build's logbook."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from rnnbench import cases
from rnnbench.build import Build
from rnnbench.history.survey import REFERENCE, Plan, survey
from rnnbench.settings import Settings
from rnnbench.storage import tracks
from rnnbench.storage.files import read_report
from rnnbench.storage.logbook import Logbook
from rnnbench.storage.places import release_place
from rnnbench.targets.series import ready

_SETTINGS = Settings.from_environment()


def _result(case: cases.Case) -> tracks.Result:
    """`rnnbench history` has filled the book beforehand. Under a plain `asv run`, do that now."""
    if filled := os.environ.get("RNNBENCH_LOGBOOK"):
        return next(r for r in read_report(Path(filled))["results"] if r["id"] == case.id)  # type: ignore[no-any-return]
    release = os.environ["RNNBENCH_RELEASE"]
    point = ready(release_place(release), release)
    book = Logbook(Path(os.environ["RNNBENCH_RESULTS"]), point.place, _SETTINGS)
    with contextlib.ExitStack() as stack:
        reference = Build(os.environ.get("RNNBENCH_REFERENCE", REFERENCE), _SETTINGS)
        survey(point, book, Plan([case], reference=stack.enter_context(reference)))
    return book.results()[case.id]


def classes(module: str) -> dict[str, type]:
    def version(case: cases.Case, track: str) -> str | None:
        if isinstance(case, cases.FaultCase) or tracks.verdict_version(track):
            return tracks.verdict_version(track)
        return cases.definition_version(case.workload, _SETTINGS)

    return tracks.asv_classes(module, cases.everything(_SETTINGS), _result, version, _SETTINGS)
