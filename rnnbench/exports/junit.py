"""JUnit XML, for CI systems."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from rnnbench.checking.outcome import Outcome
from rnnbench.compare import Comparison
from rnnbench.storage.files import write_text
from rnnbench.text import printable

# Suite, name, element (failure, error, skipped, or none for a pass), verdict, detail.
_Row = tuple[str, str, str, str, str]


def _write(path: Path, rows: Iterable[_Row]) -> None:
    root = ElementTree.Element("testsuites")
    suites: dict[str, ElementTree.Element] = {}
    for label, name, element, verdict, detail in rows:
        label = printable(label)
        if label not in suites:
            suites[label] = ElementTree.SubElement(root, "testsuite", name=label)
        case = ElementTree.SubElement(suites[label], "testcase", classname=label, name=name)
        if element:
            ElementTree.SubElement(case, element, message=verdict).text = printable(detail)
    for suite in suites.values():
        suite.set("tests", str(len(suite)))
        for count, element in (
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            suite.set(count, str(len(suite.findall(f"testcase/{element}"))))
    write_text(path, ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n")


def write_outcomes(
    path: Path, outcomes: Sequence[Outcome], strict: bool, unavailable: Mapping[str, str]
) -> None:
    def row(o: Outcome) -> _Row:
        element = "failure" if o.fails(strict) else "" if o.verdict == "pass" else "skipped"
        detail = "\n".join(filter(None, [o.detail, o.rerun]))
        return o.target, o.id, element, o.verdict + " (known)" * o.known, detail

    broken = [(label, "start", "error", "cannot run", why) for label, why in unavailable.items()]
    _write(path, [*map(row, outcomes), *broken])


def write_comparisons(path: Path, results: Sequence[Comparison], strict: bool) -> None:
    def row(r: Comparison) -> _Row:
        undecided = "error" if r.comparable else "skipped"
        element = "failure" if r.fails(strict) else undecided if r.verdict == "inconclusive" else ""
        return (
            f"{r.base.target} to {r.new.target}",
            r.id,
            element,
            r.verdict,
            f"{r.change} {r.detail}",
        )

    _write(path, map(row, results))
