"""Writes the site. It uses relative links and nothing from outside, so it opens from a file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from rnnbench import cases, repro
from rnnbench.checking.outcome import FAULTY
from rnnbench.history.changes import NOTABLE
from rnnbench.pages import charts, downloads, findings
from rnnbench.settings import Settings
from rnnbench.storage.archive import Archive, Series
from rnnbench.storage.files import write_text
from rnnbench.storage.places import SUITE
from rnnbench.text import amount, duration, file_name, printable

_HERE = Path(__file__).parent
MARKS = {
    "pass": ("·", "right"),
    "wrong": ("W", "silently wrong"),
    "flaky": ("F", "wrong in some runs"),
    "error": ("E", "raises an error"),
    "crash": ("C", "crashes"),
    "timeout": ("T", "hangs"),
}


def _topic(case_id: str) -> str:
    """The page that an id belongs to."""
    parts = case_id.split("/")
    return file_name(f"fault-{parts[1]}" if parts[0] == "faults" else f"workload-{parts[0]}")


def _group(case_id: str) -> str:
    workload, _, *rest = case_id.split("/")
    return "/".join([workload, *rest])


class _Site:
    def __init__(self, archive: Archive, output: Path, asv_sites: Mapping[str, str]) -> None:
        self.output, self.columns = output, archive.columns()
        self.series = sorted(archive.series(), key=lambda series: series.history == SUITE)
        every = [*self.columns, *(c for series in self.series for c in series.columns.values())]
        self.ids = sorted(
            {i for column in every for i in column.results if column.verdict(i) != "unsupported"},
            key=lambda case_id: (_topic(case_id), case_id),
        )
        self.topics: dict[str, list[str]] = defaultdict(list)
        for case_id in self.ids:
            self.topics[_topic(case_id)].append(case_id)
        self.troubled = [i for i in self.ids if any(c.verdict(i) in FAULTY for c in self.columns)]
        self.faults = {case.id: case for case in cases.fault_cases(Settings())}
        self.summaries = {c.workload.name: c.workload.summary for c in cases.benchmarks(Settings())}
        self.templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_HERE / "templates"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self.templates.filters.update(duration=duration, amount=amount, topic=_topic)
        self.templates.globals.update(
            marks=MARKS,
            columns=self.columns,
            findings=findings,
            asv_sites=asv_sites,
            notable=f"{NOTABLE:.0%}",
            workloads=[topic for topic in self.topics if topic.startswith("workload-")],
        )

    def page(self, name: str, template: str, /, **values: Any) -> None:
        text = self.templates.get_template(f"{template}.html").render(**values)
        write_text(self.output / f"{name}.html", printable(text))

    def _sections(self, number: int, series: Series, ids: Sequence[str]) -> list[dict[str, Any]]:
        sections, columns = [], series.ordered()
        shown = columns[-1] if series.history == SUITE else series.columns[series.newest]
        for group in sorted({_group(i) for i in ids}, key=lambda g: ("/train" not in g, g)):
            members = [i for i in ids if _group(i) == group]
            rows = [shown.results[i] for i in members if i in shown.results]
            rows.sort(key=lambda r: (r["verdict"] != "pass", r["seconds"] or 0))
            timed = [row for row in rows if row["seconds"]]
            drawn = {
                name: (quantity.caption, charts.across_builds(columns, members, quantity))
                for name, quantity in charts.QUANTITIES.items()
            }
            if len(timed) > 1:
                drawn["now"] = f"Side by side on {shown.label}", charts.side_by_side(timed)
            figures = {}
            for name, (caption, svg) in drawn.items():
                if svg:
                    file = f"charts/{file_name(f'{number}-{name}-{group}')}.svg"
                    write_text(self.output / file, svg)
                    figures[file] = caption
            if rows or figures:
                sections.append(
                    {"group": group, "rows": rows, "figures": figures, "on": shown.label}
                )
        return sections

    def workload(self, topic: str, ids: list[str]) -> None:
        name = ids[0].split("/")[0]
        measured = [
            (s, own) for n, s in enumerate(self.series) if (own := self._sections(n, s, ids))
        ]
        summary = self.summaries.get(name)
        self.page(topic, "workload", name=name, summary=summary, ids=ids, measured=measured)

    def fault(self, topic: str, ids: list[str]) -> None:
        own = [self.faults[i] for i in ids if i in self.faults]
        scripts = {}
        for case in [case for case in own if case.id in self.troubled] or own[:1]:
            file, text = f"repro/{case.fault.name}_{case.implementation}.py", repro.of_case(case)
            write_text(self.output / file, text)
            scripts[case.id] = file, text
        seen = {
            i: (column.label, column.results[i]["detail"])
            for column in self.columns
            for i in ids
            if column.verdict(i) in FAULTY and column.results[i]["detail"]
        }
        name, fault = ids[0].split("/")[1], own[0].fault if own else None
        ids = sorted(ids, key=lambda case_id: case_id not in self.troubled)
        self.page(topic, "fault", name=name, ids=ids, fault=fault, scripts=scripts, seen=seen)

    def front(self) -> None:
        stock = [i for i in self.ids if "fixed" not in i.split("/") or i in self.troubled]
        chooser = {
            "builds": [
                [c.label, {i: v for i in stock if (v := c.verdict(i)) != "unsupported"}]
                for c in self.columns
            ],
            "unchecked": {
                c.label: sum(i not in c.results for i in stock)
                for c in self.columns
                if not c.complete
            },
            "pages": {i: _topic(i) for i in stock},
            "words": {verdict: words for verdict, (_, words) in MARKS.items()},
            "speeds": findings.chooser_speeds(self.series),
        }
        self.page(
            "index",
            "index",
            troubled=self.troubled,
            sound=[i for i in self.ids if i not in self.troubled],
            chooser=chooser,
            latest=next((series for series in self.series if series.history != SUITE), None),
        )


def write(archive: Archive, output: Path, asv_sites: Mapping[str, str]) -> Path:
    """Return the front page. `asv_sites` has the titles of asv's own sites, by folder."""
    site = _Site(archive, output, asv_sites)
    for topic, ids in site.topics.items():
        (site.fault if topic.startswith("fault-") else site.workload)(topic, ids)
    site.page("method", "method")
    site.page("regressions", "regressions", ids=site.troubled, series=site.series)
    for asset in (_HERE / "static").iterdir():
        write_text(output / asset.name, asset.read_text(encoding="utf-8"))
    downloads.write(archive, output)
    site.front()
    return output / "index.html"
