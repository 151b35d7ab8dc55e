"""Writes the site. It uses relative links and nothing from outside, so it opens from a file."""

from __future__ import annotations

import csv
import io
import itertools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from rnnbench import cases, repro
from rnnbench.checking.outcome import FAULTY
from rnnbench.pages import charts
from rnnbench.pages.archive import Archive, Column, Series
from rnnbench.settings import Settings
from rnnbench.storage.files import SCHEMA, write_json, write_text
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


def _verdict(column: Column, case_id: str) -> str:
    return str(column.results.get(case_id, {}).get("verdict", "unsupported"))


def _spans(columns: Sequence[Column], case_id: str) -> list[tuple[str, list[str]]]:
    runs = itertools.groupby(columns, lambda column: _verdict(column, case_id))
    return [(v, [column.label for column in group]) for v, group in runs if v != "unsupported"]


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return "'" + value if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value


def _csv(archive: Archive) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    settings, own, memory = (
        ("size", "device", "threads"),
        ("id", "verdict", "seconds"),
        ("host_peak", "gpu_peak"),
    )
    writer.writerow(["date", "machine", "version", *settings, *own, *memory])
    for report in archive.reports:
        start = [report["date"], report["machine"]["machine"], report["build"].get("version")]
        start += [report["settings"][name] for name in settings]
        for result in report["results"]:
            rest = [*map(result.get, own), *map(result.get("memory", {}).get, memory)]
            writer.writerow(map(_cell, start + rest))
    return text.getvalue()


class _Site:
    def __init__(self, archive: Archive, output: Path) -> None:
        self.archive, self.output = archive, output
        self.columns, self.series = archive.columns(), archive.series()
        ids = {
            i
            for column in self.columns
            for i in column.results
            if _verdict(column, i) != "unsupported"
        }
        self.topics: dict[str, list[str]] = defaultdict(list)
        for case_id in sorted(ids):
            self.topics[_topic(case_id)].append(case_id)
        self.faults = {case.id: case for case in cases.fault_cases(Settings())}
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
            verdict=_verdict,
            spans=lambda case_id: _spans(self.columns, case_id),
            workloads=[topic for topic in self.topics if topic.startswith("workload-")],
        )

    def page(self, name: str, template: str, /, **values: Any) -> None:
        text = self.templates.get_template(f"{template}.html").render(**values)
        write_text(self.output / f"{name}.html", printable(text))

    def _chart(self, name: str, svg: str | None) -> str | None:
        if svg is None:
            return None
        write_text(self.output / "charts" / f"{file_name(name)}.svg", svg)
        return f"charts/{file_name(name)}.svg"

    def _sections(self, number: int, series: Series, ids: Sequence[str]) -> list[dict[str, Any]]:
        sections, columns, newest = [], series.ordered(), series.columns[series.newest].results
        for group in sorted({_group(i) for i in ids}):
            members = [i for i in ids if _group(i) == group]
            rows = [newest[i] for i in members if i in newest]
            rows.sort(key=lambda r: (r["verdict"] != "pass", r["seconds"] or 0))
            timed = [row for row in rows if row["seconds"]]
            drawn = {"now": charts.side_by_side(timed) if timed else None}
            for quantity in ("seconds", "host_peak", "gpu_peak") if len(columns) > 1 else ():
                drawn[quantity] = charts.across_builds(columns, members, quantity)
            files = {k: self._chart(f"{number}-{k}-{group}", svg) for k, svg in drawn.items()}
            if rows or any(files.values()):
                sections.append({"group": group, "rows": rows, "charts": files})
        return sections

    def workload(self, topic: str, ids: list[str]) -> None:
        measured = [(s, self._sections(n, s, ids)) for n, s in enumerate(self.series)]
        self.page(
            topic,
            "workload",
            name=ids[0].split("/")[0],
            ids=ids,
            measured=[m for m in measured if m[1]],
        )

    def fault(self, topic: str, ids: list[str]) -> None:
        own = [self.faults[i] for i in ids if i in self.faults]
        failing = [
            c for c in own if any(_verdict(column, c.id) in FAULTY for column in self.columns)
        ]
        scripts = {}
        for case in failing or own[:1]:
            scripts[case.id] = f"repro/{case.fault.name}_{case.implementation}.py"
            write_text(self.output / scripts[case.id], repro.of_case(case))
        seen = {
            i: (column.label, column.results[i]["detail"])
            for column in self.columns
            for i in ids
            if _verdict(column, i) in FAULTY and column.results[i]["detail"]
        }
        fault = own[0].fault if own else None
        self.page(
            topic,
            "fault",
            name=ids[0].split("/")[1],
            ids=ids,
            fault=fault,
            scripts=scripts,
            seen=seen,
        )

    def front(self) -> None:
        ids = [case_id for topic in sorted(self.topics) for case_id in self.topics[topic]]
        troubled = [i for i in ids if any(_verdict(column, i) in FAULTY for column in self.columns)]
        stock = [i for i in ids if "fixed" not in i.split("/") or i in troubled]
        chooser = {
            "builds": [
                [c.label, {i: v for i in stock if (v := _verdict(c, i)) != "unsupported"}]
                for c in self.columns
            ],
            "pages": {i: _topic(i) for i in stock},
            "words": {verdict: words for verdict, (_, words) in MARKS.items()},
        }
        self.page(
            "index",
            "index",
            troubled=troubled,
            sound=[i for i in ids if i not in troubled],
            chooser=chooser,
            latest=self.series[0] if self.series else None,
        )


def write(archive: Archive, output: Path) -> Path:
    """Return the front page."""
    site = _Site(archive, output)
    for topic, ids in site.topics.items():
        (site.fault if topic.startswith("fault-") else site.workload)(topic, ids)
    site.page("method", "method")
    for asset in (_HERE / "static").iterdir():
        write_text(output / asset.name, asset.read_text(encoding="utf-8"))
    write_json(
        output / "data.json", {"schema": SCHEMA, "reports": archive.reports}, None, allow_nan=True
    )
    write_text(output / "data.csv", printable(_csv(archive)))
    site.front()
    return output / "index.html"
