"""`audit`: is the user's own script computing rightly?"""

from __future__ import annotations

import dataclasses
import json
import tempfile
from pathlib import Path

from msgspec.structs import replace
from packaging.version import Version

from rnnbench.auditing import afterwards, capture, script
from rnnbench.auditing.findings import findings
from rnnbench.auditing.script import Script
from rnnbench.catalogue import cases
from rnnbench.checking import record
from rnnbench.operations.compare import ComparedBuild
from rnnbench.operations.moves import moves
from rnnbench.records.report import AuditReport
from rnnbench.records.settings import Settings
from rnnbench.results.journal import Journal
from rnnbench.results.reports import heading
from rnnbench.support.errors import RnnbenchError, UsageError
from rnnbench.support.files import require_writable_file
from rnnbench.support.progress import log
from rnnbench.targets.build import Build
from rnnbench.targets.resolve import validate

_OLDEST = Version("2.6.0rc0")


def _require_notebook(file: Path) -> None:
    try:
        json.loads(file.read_bytes())["cells"]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UsageError(f"{file} is no notebook ({error}). Save it again from Jupyter") from None


def _require_usable(own: Script, saved_as: Path | None) -> None:
    if not own.module and not Path(own.script).exists():
        raise UsageError(f"there is no script {own.script}. For a module, write -m {own.script}")
    if own.script.endswith(".ipynb") and not own.module:
        _require_notebook(Path(own.script))
    if own.keeps_data and not saved_as:
        raise UsageError("--with-data needs --capture FILE")
    if saved_as and not (saved_as.suffix == ".py" and saved_as.stem.isidentifier()):
        raise UsageError(f"--capture {saved_as}: name it as a Python module, such as calls.py")
    if saved_as and saved_as.exists() and not capture.wrote(saved_as):
        raise UsageError(f"--capture would overwrite {saved_as}, which is no capture. Name another")
    if saved_as and own.keeps_data:
        earlier = saved_as.read_text(errors="replace") if saved_as.exists() else ""
        for file in saved_as.parent.glob(f"{saved_as.stem}.[0-9]*.npz"):
            if file.name not in earlier or file.is_symlink():
                raise UsageError(
                    f"--capture would overwrite {file}, which is no part of an earlier capture. "
                    "Move it away, or name another"
                )
    require_writable_file(saved_as, "--capture")


def audit(
    settings: Settings,
    journal: Journal,
    own: Script,
    target: str | None = None,
    against: str | None = None,
    saved_as: Path | None = None,
) -> AuditReport:
    _require_usable(own, saved_as)
    for source in (target, *([against] if against else [])):
        validate(source, settings)
    with tempfile.TemporaryDirectory(prefix="rnnbench-audit-") as scratch:
        with Build(target, settings) as build:
            release = build.describe().version or ""
            if Version(record.nearest(release) or "0") < _OLDEST:
                raise UsageError(
                    f"audit needs Paddle 2.6 or later, and {build.label} is {release}. "
                    f"`rnnbench explain {release}` lists that release's faults"
                )
            keeping = dataclasses.replace(own, keeps_data=own.keeps_data or bool(against))
            run = script.run(keeping, build, Path(scratch))
            seen = [*run.events, *afterwards.results(run.events, build)]
        found = findings(seen, release, cases.fault_cases(settings))
        report = AuditReport(
            **heading(settings, [build.record]),
            results=tuple(finding.result for finding in found),
            script=own.script,
            script_status=run.exit_status,
            stopped_after=own.steps if run.stopped else None,
            restored=tuple(run.restored),
        ).with_status()
        if saved_as:
            count = len(capture.save(found, saved_as, own.keeps_data))
            log.warning(f"{count} calls are in %s" if count else "no call to put in %s", saved_as)
        if not against:
            return report
        builds = ComparedBuild(target, {}), ComparedBuild(against, {})
        try:
            changes, compared = moves(settings, journal, builds, found, Path(scratch))
        except RnnbenchError as error:  # the audit itself still stands
            return replace(report, unavailable={against: str(error)})
    unavailable = compared.unavailable if compared else {}
    return replace(report, against=against, moves=changes, unavailable=unavailable)
