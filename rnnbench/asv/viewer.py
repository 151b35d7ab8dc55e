"""Adapts a site that asv has written: it names releases, opens on data, and needs no network."""

from __future__ import annotations

import itertools
import json
import operator
import re
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from asv.graph import Graph

from rnnbench.asv import grid
from rnnbench.asv.tracks import TRACKS
from rnnbench.support import tools
from rnnbench.support.errors import CannotRun
from rnnbench.support.files import read_json, write_json
from rnnbench.support.text import digest
from rnnbench.targets import cache

_PACKAGES = (
    "jquery@3.3.1",
    "flot@0.8.3",
    "flot-orderbars@1.0.0",
    "stupid-table-plugin@1.1.3",
    "blueimp-md5@2.19.0",
    "bootstrap@3.1.1",
)
# For each file that asv takes from the network, its place in those packages.
_FILES = {
    "jquery-3.3.1.min.js": "jquery/dist/jquery.min.js",
    "jquery.flot.min.js": "flot/jquery.flot.js",
    "jquery.flot.time.min.js": "flot/jquery.flot.time.js",
    "jquery.flot.selection.min.js": "flot/jquery.flot.selection.js",
    "jquery.flot.categories.min.js": "flot/jquery.flot.categories.js",
    "jquery.flot.orderBars.js": "flot-orderbars/js/jquery.flot.orderBars.js",
    "stupidtable.min.js": "stupid-table-plugin/stupidtable.min.js",
    "md5.min.js": "blueimp-md5/js/md5.min.js",
    "bootstrap.min.js": "bootstrap/dist/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap/dist/css/bootstrap.min.css",
}
_MOST_LINES = 8  # that asv draws at first
_REMOTE = re.compile(r'"https://[^"]*/([^"/]+)" integrity="[^"]*" crossorigin="anonymous"')


def _cases_with_data(site: Path, name: str, cases: list[str]) -> list[str]:
    own = (case for case in cases if any(grid.lines(site, name, [k == case for k in cases])))
    return list(itertools.islice(own, _MOST_LINES))


def _benchmarks_listed(site: Path, conditions: dict[str, Any]) -> int:
    path = site / f"{Graph.get_file_path(conditions, 'summary')}.json"
    return len({row["name"] for row in read_json(path)}) if path.exists() else 0


def adapt(site: Path, build_link: str) -> None:
    """`build_link` is what a build's name is appended to."""
    index = read_json(site / "index.json")
    opening = {k: _cases_with_data(site, k, v["params"][0]) for k, v in index["benchmarks"].items()}
    index["benchmarks"] = {name: own for name, own in index["benchmarks"].items() if opening[name]}
    for path in site.rglob("summary.json"):
        rows = (row for row in read_json(path) if row["last_value"] is not None)
        write_json(path, [row for row in rows if opening[row["name"]]], None)
    # The list opens on the first value of each condition.
    richest = max(index["graph_param_list"], key=partial(_benchmarks_listed, site))
    for name, values in index["params"].items():
        values.sort(key=partial(operator.ne, richest.get(name)))
    write_json(site / "index.json", {**index, "show_commit_url": build_link})

    script = Path(__file__).with_name("names.js").read_text(encoding="utf-8")
    (site / "names.js").write_text(f"const OPENING = {json.dumps(opening)};\n{script}", "utf-8")
    added = (
        '<li><a href="../../index.html">Back to rnnbench</a></li>'
        f'<li><p class="navbar-text">Correctness: {TRACKS["track_correctness"].title}</p></li>'
    )
    page = (site / "index.html").read_text(encoding="utf-8")
    page = page.replace("</head>", '<script src="names.js"></script></head>')
    (site / "index.html").write_text(page.replace("</ul>", added + "</ul>", 1), encoding="utf-8")


def _fetch(folder: Path) -> None:
    quick = ["--ignore-scripts", "--no-audit", "--fetch-retries=0", "--fetch-timeout=20000"]
    tools.run(["npm", "install", "--prefix", str(folder), *quick, *_PACKAGES])


def bring_scripts(site: Path) -> None:
    """They are fetched once, with npm, into the cache."""
    if not shutil.which("npm"):
        raise CannotRun("npm, which fetches them, is not installed")
    with ExitStack() as leases:
        packages = cache.obtain(f"asv-scripts-{digest(_PACKAGES)}", _fetch, leases, room=2**25)
        for name, place in _FILES.items():
            shutil.copy(packages / "node_modules" / place, site / name)
    page = (site / "index.html").read_text(encoding="utf-8")
    page = _REMOTE.sub(lambda found: f'"{found[1]}"' if found[1] in _FILES else found[0], page)
    (site / "index.html").write_text(page, encoding="utf-8")
