"""Runs an operation, and hands its report to each output that was asked for."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rnnbench.operations.baseline import AuditBaseline, BaselineFile
from rnnbench.output import console, junit, markdown, terminal
from rnnbench.records.base import encode
from rnnbench.records.report import Report
from rnnbench.records.verdict import Status
from rnnbench.results.journal import Journal
from rnnbench.support.errors import RnnbenchError
from rnnbench.support.files import require_writable_file, write_text


def _as_json(report: Report) -> str:
    return json.dumps(encode(report), indent=1) + "\n"


# By the name of the option that asks for it.
FORMATS: dict[str, tuple[Callable[[Report], str], str]] = {
    "json": (_as_json, "Write the results as JSON."),
    "junit": (junit.render, "Write JUnit XML."),
    "markdown": (markdown.render, "Write a summary for a pull request."),
}


@dataclass(frozen=True)
class Delivery:
    files: dict[str, Path]  # by format
    resume: bool = False
    verbose: bool = True

    def _deliver(self, report: Report, baseline: BaselineFile | AuditBaseline | None) -> bool:
        """One output that fails costs no other. False if any did."""
        outputs, failures = [(FORMATS[name][0], path) for name, path in self.files.items()], []
        outputs += [(_as_json, baseline.path)] if baseline and baseline.accept else []
        for render, path in outputs:
            if baseline and path.resolve() == baseline.path.resolve() and not report.results:
                console.note(f"{path} is left as it was, since no case got a verdict")
                continue
            try:
                write_text(path, render(report))
            except RnnbenchError as error:
                failures.append(str(error))
        terminal.show(report, self.verbose)
        for failure in failures:
            console.say_error(failure)
        return not failures

    def __call__(
        self,
        operation: Callable[[Journal], Report],
        baseline: BaselineFile | AuditBaseline | None = None,
        afterwards: Callable[[Report], object] = lambda _: None,
    ) -> Status:
        for name, path in self.files.items():
            require_writable_file(path, f"--{name}")
        journal = Journal(self.resume)
        try:
            with console.progress():
                report = operation(journal)
            report = baseline.renewed(report) if baseline else report  # type: ignore[arg-type, type-var]
            delivered = self._deliver(report, baseline)
            afterwards(report)
            cut_short = report.unavailable and report.results
            if delivered and not (console.lost_output or cut_short):
                journal.discard()
        finally:
            if journal.kept:
                console.note(f"{journal.kept} results are kept. Repeat the command with --resume")
        assert report.status is not None
        return report.status if delivered else Status.UNMEASURED
