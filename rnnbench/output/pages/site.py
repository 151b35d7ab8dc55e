"""Writes the site. It uses relative links and nothing from outside, so it opens from a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import SUBJECTS
from rnnbench.checking import repro
from rnnbench.checking.advice import advice, remedy_code
from rnnbench.operations.publish import Publication
from rnnbench.output import summary
from rnnbench.output.pages import chooser, downloads, findings, moves, regressions, timings, uses
from rnnbench.output.pages.translation import Translate, chinese, in_chinese
from rnnbench.output.rows import shown
from rnnbench.records.case_id import CaseId
from rnnbench.records.metrics import METRICS, TIME
from rnnbench.records.place import History
from rnnbench.records.report import RunReport
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results.archive import Archive
from rnnbench.results.changes import NOTABLE
from rnnbench.results.columns import Column, Series
from rnnbench.support.files import write_text
from rnnbench.support.text import amount, duration, file_name, printable

_HERE = Path(__file__).parent


def _templates(translate: Translate, shared: Mapping[str, Any]) -> jinja2.Environment:
    """`_` and `trans` are for the templates' own markup, and the filter `said` for plain text."""
    made: Any = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.i18n"],
    )
    made.policies["ext.i18n.trimmed"] = True
    made.install_gettext_callables(translate, None, newstyle=True)
    made.filters.update(duration=duration, amount=amount, shown=shown, anchor=file_name)
    made.filters.update(said=translate, link=findings.link, leak=regressions.leak)
    made.globals.update(shared, advice=partial(advice, _=translate))
    return made  # type: ignore[no-any-return]


class _Site:
    def __init__(self, archive: Archive, output: Path, asv_sites: Mapping[str, str]) -> None:
        self.archive, self.output, self.columns = archive, output, archive.columns()
        self.series = sorted(
            archive.series(), key=lambda s: (s.history is History.SUITE, -len(s.dates))
        )
        every: list[Column[Any]] = [
            *self.columns,
            *(c for series in self.series for c in series.columns.values()),
        ]
        ran = {i for column in every for i in column.results if column.verdict(i).supported}
        self.ids = sorted(
            (i for i in ran if not i.is_catalogued), key=lambda i: (findings.topic(i), i)
        )
        self.topics: dict[str, list[CaseId]] = defaultdict(list)
        for case_id in self.ids:
            self.topics[findings.topic(case_id)].append(case_id)
        self.troubled = [i for i in self.ids if any(c.verdict(i).faulty for c in self.columns)]
        self.faults = {case.id: case for case in cases.fault_cases(Settings())}
        self.workloads = {c.workload.name: c.workload for c in cases.benchmarks(Settings())}
        self.measured: dict[str, list[tuple[Series, list[timings.Section]]]] = {}
        shared = {
            "verdicts": [verdict for verdict in Verdict if verdict.supported],
            "metrics": [metric for metric in METRICS if metric is not TIME],
            "columns": self.columns,
            "faults": self.faults,
            "findings": findings,
            "regressions": regressions,
            "uses": uses,
            "zip": zip,
            "causes": self._causes,
            "on_record": summary.on_record,
            "asv_sites": asv_sites,
            "notable": f"{NOTABLE:.0%}",
            "workloads": [topic for topic in self.topics if topic.startswith("workload-")],
        }
        self.english, self.chinese = _templates(str, shared), _templates(in_chinese, shared)

    def _causes(self, label: str, benchmark: CaseId) -> list[CaseId]:
        own = (column for column in self.columns if column.label == label)
        return [i for c in own for i in findings.causes(c, benchmark, self.faults.values())]

    def page(self, name: str, template: str, /, **values: Any) -> None:
        """It holds both languages, and static/site.js shows one."""
        chinese = self.chinese.get_template(f"{template}.html").render(**values)
        text = self.english.get_template(f"{template}.html").render(**values, chinese=chinese)
        write_text(self.output / f"{name}.html", printable(text))

    def workload(self, topic: str, ids: list[CaseId]) -> None:
        name = ids[0].subject
        self.measured[name] = measured = [
            (series, own)
            for tag, series in enumerate(self.series)
            if (own := list(timings.sections(series, ids, self.output, tag)))
        ]
        declared = self.workloads.get(name)
        self.page(topic, "workload", name=name, declared=declared, ids=ids, measured=measured)

    def fault(self, topic: str, ids: list[CaseId]) -> None:
        own = [self.faults[i] for i in ids if i in self.faults]
        scripts = {}
        for case in [case for case in own if case.id in self.troubled] or own[:1]:
            file, text = f"repro/{case.fault.name}_{case.name}.py", repro.of_case(case)
            write_text(self.output / file, text)
            scripts[case.id] = file, text
        seen = {
            i: (column.label, column.results[i].detail)
            for column in self.columns
            for i in ids
            if column.verdict(i).faulty and column.results[i].detail
        }
        name = ids[0].subject
        self.page(
            topic,
            "fault",
            name=name,
            ids=sorted(ids, key=lambda case_id: case_id not in self.troubled),
            cases=own,
            scripts=scripts,
            seen=seen,
            remedies=remedy_code(own),
            swept=SUBJECTS.get(name) if ids[0].is_sweep else None,
        )

    def front(self) -> None:
        declared = {case.id: case.implementation for case in cases.everything(Settings())}
        not_paddles = {i for i, own in declared.items() if own.kernels or own.framework != "paddle"}
        ids = [i for i in self.ids if i not in not_paddles]
        answers = htmlsafe_json_dumps(chooser.data(self.columns, self.series, ids, self.faults))
        write_text(self.output / "answers.js", f"const ANSWERS = {answers};\n")
        write_text(self.output / "zh.js", f"const CHINESE = {htmlsafe_json_dumps(chinese())};\n")
        history = moves.most_complete(self.series)
        training = [
            section
            for name, measured in self.measured.items()
            for series, sections in measured
            for section in sections
            if series is history and section.group == f"{name}/train"
        ]
        runs = (
            report for report in reversed(self.archive.reports) if isinstance(report, RunReport)
        )
        self.page("index", "index", history=history, training=training, run=next(runs, None))


def write(publication: Publication) -> Path:
    """Return the front page."""
    archive, output, asv_sites = publication
    site = _Site(archive, output, asv_sites)
    for topic, ids in site.topics.items():
        (site.workload if topic.startswith("workload-") else site.fault)(topic, ids)
    sound = [i for i in site.ids if i not in site.troubled]
    site.page("faults", "faults", troubled=site.troubled, sound=sound)
    site.page("method", "method")
    site.page("regressions", "regressions", ids=site.troubled, series=site.series)
    for asset in (_HERE / "static").iterdir():
        write_text(output / asset.name, asset.read_text(encoding="utf-8"))
    downloads.write(archive, output)
    site.front()
    return output / "index.html"
