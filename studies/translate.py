"""Brings the Chinese catalogue up to date, and lists the texts that lack a translation.

python -m studies.translate
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import write_po

import rnnbench
from rnnbench.asv.sites import TITLES
from rnnbench.catalogue import plugins
from rnnbench.catalogue.sweeps import SUBJECTS
from rnnbench.output.pages import translation, uses
from rnnbench.records.metrics import METRICS
from rnnbench.records.verdict import Verdict

_MARKED = [
    ("checking/advice.py", "python"),
    ("output/pages/static/*.js", "javascript"),
    ("output/pages/templates/*.html", "jinja2.ext:babel_extract"),
]
_OPTIONS: Any = {
    "**.js": {"parse_template_string": True},
    "**.html": {"trimmed": "true", "newstyle_gettext": "true", "silent": "false"},
}
# Common texts of stored results.
_STORED = (
    "backward of a converted function or a PyLayer",
    "dense gradient, adam",
    "sparse gradient, lazy adam",
    "not measured: the run was on the CPU",
)


def _declared() -> Iterator[str]:
    registry = plugins.registry()
    for fault in registry.faults.values():
        yield from (fault.hits, fault.harm, fault.guards, fault.symptom, fault.remedy)
        yield from (fault.control, fault.cause.why if fault.cause else "")
    for workload in registry.workloads.values():
        yield from (workload.summary, *workload.variants)
    for metric in METRICS:
        yield from (metric.heading, metric.title, metric.band_name)
    yield from (subject.about for subject in SUBJECTS.values())
    yield from (verdict.meaning.words for verdict in Verdict)
    yield from (name for name, _ in uses.WORKLOADS.values())
    yield from (*uses.MODES.values(), *uses.SENTENCES.values(), *TITLES.values(), *_STORED)


def texts() -> list[str]:
    marked = extract_from_dir(Path(rnnbench.__file__).parent, _MARKED, _OPTIONS)
    return list(filter(None, dict.fromkeys([*(str(own[2]) for own in marked), *_declared()])))


def main() -> None:
    known = translation.catalogue()
    made = Catalog("zh_CN", header_comment=known.header_comment, fuzzy=False)
    made.mime_headers = known.mime_headers
    for text in texts():
        if not made.add(text, known[text].string if text in known else "").string:
            print(text)
    with translation.FILE.open("wb") as file:
        write_po(file, made, width=0, no_location=True)


if __name__ == "__main__":
    main()
