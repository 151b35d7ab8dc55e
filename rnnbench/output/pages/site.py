"""Writes the site. It uses relative links and nothing from outside, so it opens from a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import SUBJECTS
from rnnbench.checking import repro
from rnnbench.checking.advice import advice, remedy_code
from rnnbench.operations.publish import Publication
from rnnbench.output.pages import charts, chooser, downloads, findings
from rnnbench.output.rows import shown
from rnnbench.records.case_id import CaseId
from rnnbench.records.metrics import METRICS, TIME, Metric
from rnnbench.records.place import History
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results.archive import Archive
from rnnbench.results.changes import NOTABLE, speed_changes
from rnnbench.results.columns import Column, Series, Step
from rnnbench.support.files import write_text
from rnnbench.support.text import amount, duration, file_name, printable

_HERE = Path(__file__).parent
_SHOWN_VERDICTS = [verdict for verdict in Verdict if verdict.supported]


def _topic(case_id: CaseId) -> str:
    """The page that an id belongs to."""
    kind = "fault" if case_id.is_fault else "sweep" if case_id.is_sweep else "workload"
    return file_name(f"{kind}-{case_id.subject}")


def _caption(metric: Metric, series: Series) -> str:
    title = metric.title.replace("the yardstick build", str(series.reference))
    return title[0].upper() + title[1:]


class _Site:
    def __init__(self, archive: Archive, output: Path, asv_sites: Mapping[str, str]) -> None:
        self.output, self.columns = output, archive.columns()
        self.series = sorted(archive.series(), key=lambda series: series.history is History.SUITE)
        every: list[Column[Any]] = [
            *self.columns,
            *(c for series in self.series for c in series.columns.values()),
        ]
        self.ids = sorted(
            {
                i
                for column in every
                for i in column.results
                if column.verdict(i).supported and not i.is_catalogued
            },
            key=lambda case_id: (_topic(case_id), case_id),
        )
        self.topics: dict[str, list[CaseId]] = defaultdict(list)
        for case_id in self.ids:
            self.topics[_topic(case_id)].append(case_id)
        self.troubled = [i for i in self.ids if any(c.verdict(i).faulty for c in self.columns)]
        self.faults = {case.id: case for case in cases.fault_cases(Settings())}
        self.summaries = {c.workload.name: c.workload.summary for c in cases.benchmarks(Settings())}
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE / "templates"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters.update(duration=duration, amount=amount, shown=shown, topic=_topic)
        self.templates.globals.update(
            verdicts=_SHOWN_VERDICTS,
            metrics=[metric for metric in METRICS if metric is not TIME],
            columns=self.columns,
            findings=findings,
            causes=self._causes,
            asv_sites=asv_sites,
            notable=f"{NOTABLE:.0%}",
            workloads=[topic for topic in self.topics if topic.startswith("workload-")],
        )

    def _causes(self, label: str, benchmark: CaseId) -> list[CaseId]:
        own = (column for column in self.columns if column.label == label)
        return [i for c in own for i in findings.causes(c, benchmark, self.faults.values())]

    def page(self, name: str, template: str, /, **values: Any) -> None:
        text = self.templates.get_template(f"{template}.html").render(**values)
        write_text(self.output / f"{name}.html", printable(text))

    def _sections(self, number: int, series: Series, ids: Sequence[CaseId]) -> list[dict[str, Any]]:
        sections, columns = [], series.ordered()
        latest = columns[-1] if series.history is History.SUITE else series.columns[series.newest]
        confirmed = [
            Step(c.before.label, c.after.label, c.id) for c in speed_changes(series) if c.confirmed
        ]
        for group in sorted({i.group for i in ids}, key=lambda g: ("/train" not in g, g)):
            members = [i for i in ids if i.group == group]
            rows = [latest.results[i] for i in members if i in latest.results]
            rows.sort(key=lambda r: (r.verdict is not Verdict.PASS, r.seconds or 0))
            timed = [row for row in rows if row.seconds]
            drawn = {
                m.name: (_caption(m, series), charts.across_builds(columns, members, m, confirmed))
                for m in METRICS
            }
            if len(timed) > 1:
                drawn["now"] = f"Side by side on {latest.label}", charts.side_by_side(timed)
            figures = {}
            for name, (caption, chart) in drawn.items():
                if chart:
                    file = f"charts/{file_name(f'{number}-{name}-{group}')}.svg"
                    write_text(self.output / file, chart.svg)
                    figures[file] = caption, chart.points
            if rows or figures:
                sections.append(
                    {"group": group, "rows": rows, "figures": figures, "on": latest.label}
                )
        return sections

    def workload(self, topic: str, ids: list[CaseId]) -> None:
        name = ids[0].subject
        measured = [
            (s, own) for n, s in enumerate(self.series) if (own := self._sections(n, s, ids))
        ]
        summary = self.summaries.get(name)
        self.page(topic, "workload", name=name, summary=summary, ids=ids, measured=measured)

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
        name, fault = ids[0].subject, own[0].fault if own else None
        ids = sorted(ids, key=lambda case_id: case_id not in self.troubled)
        self.page(
            topic,
            "fault",
            name=name,
            ids=ids,
            fault=fault,
            scripts=scripts,
            seen=seen,
            advice=advice(own) if own else "",
            remedies=remedy_code(own),
            remedied=[case.id for case in own if case.name in case.fault.remedies],
            ours=[case.id for case in own if case.implementation.kernels],
            swept=SUBJECTS.get(name) if ids[0].is_sweep else None,
        )

    def front(self) -> None:
        declared = {case.id: case.implementation for case in cases.everything(Settings())}
        ours = {i for i, own in declared.items() if own.kernels}
        peers = {i for i, own in declared.items() if own.framework != "paddle"}
        pages = {i: _topic(i) for i in self.ids if i in self.troubled or i not in ours | peers}
        self.page(
            "index",
            "index",
            troubled=self.troubled,
            sound=[i for i in self.ids if i not in self.troubled],
            chooser=chooser.data(self.columns, self.series, pages, self.faults),
            latest=next(
                (series for series in self.series if series.history is not History.SUITE), None
            ),
        )


def write(publication: Publication) -> Path:
    """Return the front page."""
    archive, output, asv_sites = publication
    site = _Site(archive, output, asv_sites)
    for topic, ids in site.topics.items():
        (site.workload if topic.startswith("workload-") else site.fault)(topic, ids)
    site.page("method", "method")
    site.page("regressions", "regressions", ids=site.troubled, series=site.series)
    for asset in (_HERE / "static").iterdir():
        write_text(output / asset.name, asset.read_text(encoding="utf-8"))
    downloads.write(archive, output)
    site.front()
    return output / "index.html"
