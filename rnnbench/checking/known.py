"""Faults that are already on record: for stock releases, or in a user's own baseline."""

from __future__ import annotations

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from packaging.version import Version

from rnnbench.build import Build
from rnnbench.checking.outcome import FAULTY, Outcome
from rnnbench.checking.tensors import same_fingerprint
from rnnbench.errors import UsageError
from rnnbench.storage.files import SCHEMA, read_report, write_text
from rnnbench.targets.releases import release_name

FILE = Path(__file__).with_name("known.json")

Record = Mapping[str, Any]


def _kinds(signature: Record) -> set[tuple[str, str]]:
    """What stays of a fault at another size: which tensors, in whichever layer, and how."""
    return {
        (re.sub(r"_l\d+", "", name), re.sub(r"[-\d]+", "", how) if isinstance(how, str) else "")
        for name, how in signature.get("tensors", {}).items()
    }


def same_way(recorded: Record, now: Record) -> bool:
    """Whether two signatures describe one fault. Values can be compared only on equal inputs."""
    if recorded.get("cause") != now.get("cause") or _kinds(recorded) != _kinds(now):
        return False
    then, tensors = recorded.get("tensors", {}), now.get("tensors", {})
    if recorded.get("inputs") == now.get("inputs") and not (
        then.keys() == tensors.keys() and all(same_fingerprint(then[n], tensors[n]) for n in then)
    ):
        return False
    if "control" in recorded and "control" in now:
        return same_way(recorded["control"], now["control"])
    return ("control" in recorded) == ("control" in now)


def same_fault(recorded: Record, verdict: str, signature: Record) -> bool:
    """The signatures decide: one fault can be `wrong` or `flaky` by the luck of the draw."""
    return {recorded["verdict"], verdict} <= set(FAULTY) and same_way(
        recorded["signature"], signature
    )


class KnownFaults:
    """`borrowed_from` names another release whose record this is: it excuses nothing."""

    def __init__(self, results: Iterable[Record] = (), borrowed_from: str | None = None) -> None:
        self._borrowed_from = borrowed_from
        self._by_id: dict[str, list[Record]] = defaultdict(list)
        for result in results:
            self._by_id[result["id"]].append(result)

    def annotate(self, outcome: Outcome) -> None:
        inputs = outcome.signature.get("inputs")
        exact = [r for r in self._by_id[outcome.id] if r["signature"].get("inputs") == inputs]
        faults = [r for r in exact or self._by_id[outcome.id] if r["verdict"] in FAULTY]
        if not outcome.faulty:
            outcome.newly_fixed = bool(exact and faults)
        elif not any(same_fault(r, outcome.verdict, outcome.signature) for r in faults):
            outcome.detail += "\nThe fault on record for this case is another." * bool(faults)
        elif self._borrowed_from:
            outcome.detail += (
                f"\n{self._borrowed_from} fails in the same way. "
                "To accept that, pass an earlier --json as --baseline."
            )
        else:
            outcome.known = True


@functools.cache
def _record() -> dict[str, Any]:
    return read_report(FILE)


def records() -> list[dict[str, Any]]:
    """Each has an `id`, a `verdict`, a `signature` and the `releases` that gave them."""
    return list(_record()["results"])


def stock_commit(release: str, flavour: object) -> str | None:
    commits: dict[str, str] = _record().get("commits", {})
    return commits.get(f"{flavour} {release}")


@functools.cache
def recorded_releases() -> list[str]:
    return sorted({release for record in records() for release in record["releases"]}, key=Version)


def shipped(build: Build) -> KnownFaults:
    """Recorded on a CPU. A GPU that fails in the very same way has the same fault."""
    described = build.descriptions.get("paddle")
    if not described or not recorded_releases():
        return KnownFaults()
    release, borrowed = release_name(described["version"]), None
    if release not in recorded_releases():
        if release.startswith(("1.", "2.")):
            return KnownFaults()
        release = borrowed = recorded_releases()[-1]  # a nightly, or a release newer than us
    return KnownFaults((r for r in records() if release in r["releases"]), borrowed)


def baseline(path: Path) -> KnownFaults:
    report = read_report(path)
    for result in report["results"]:
        signature = result.get("signature")
        if not (isinstance(signature, dict) and isinstance(result.get("verdict"), str)):
            raise UsageError(f"{path} holds no verdicts: write one with `rnnbench check --json`")
    return KnownFaults(report["results"])


def regenerate(reports: Iterable[Record], path: Path = FILE) -> None:
    """Rewrite the shipped record from stored reports, joining releases that fail alike."""
    merged: dict[str, list[dict[str, Any]]] = defaultdict(list)
    commits = {}
    for report in reports:
        release = release_name(report["build"]["version"])
        commits[f"{report['build']['flavour']} {release}"] = report["build"]["commit"]
        for result in report["results"]:
            verdict, signature = result["verdict"], result["signature"]
            # A timeout may be the machine's doing, and a fault of our own layers is never excused.
            ours = verdict in FAULTY and "fixed" in result["id"].split("/")
            if verdict in ("unsupported", "timeout") or ours:
                continue
            for record in merged[result["id"]]:
                same_inputs = record["signature"].get("inputs") == signature.get("inputs")
                if (
                    record["verdict"] == verdict
                    and same_inputs
                    and same_way(record["signature"], signature)
                ):
                    break
            else:
                record = {
                    "id": result["id"],
                    "verdict": verdict,
                    "signature": signature,
                    "releases": [],
                }
                merged[result["id"]].append(record)
            record["releases"] = sorted({*record["releases"], release}, key=Version)
    lines = ",\n".join(json.dumps(record) for key in sorted(merged) for record in merged[key])
    heading = f'"schema": {SCHEMA}, "commits": {json.dumps(commits, indent=0)}'
    write_text(path, f'{{{heading}, "results": [\n{lines}\n]}}\n')
