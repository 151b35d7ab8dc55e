"""The pages, in a real browser with the network off."""

import copy
import csv
import functools
import http.server
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import defaultdict

import pytest
from packaging.version import Version
from playwright.sync_api import expect, sync_playwright

from rnnbench.catalogue import cases
from rnnbench.checking import record
from rnnbench.records.settings import Settings

HOSTILE = "=1+$\\bad{<img src=x onerror=alert(1)></script>$"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    rnnbench = [sys.executable, "-m", "rnnbench"]
    subprocess.run([*rnnbench, "run", "--quick", "-k", "sparse_bpr/eager"], cwd=folder, check=True)
    (path,) = (folder / "results" / "runs").rglob("*.json")
    report = json.loads(path.read_text())
    hostile = copy.deepcopy({**report, "place": None})
    hostile["build"]["version"] = hostile["results"][1]["detail"] = HOSTILE
    unusable = {
        "cut": path.read_text()[:300],
        "newer": json.dumps({**report, "schema": 2}),
        "foreign": "[1, 2]",
        "outside": json.dumps({**report, "place": {"history": "../x", "label": "x"}}),
        "partial": json.dumps({**report, "results": [{"id": "a/b/c"}]}),
    }
    elsewhere = {**report, "machine": {**report["machine"], "machine": HOSTILE}}
    for name, text in {
        **unusable,
        "hostile": json.dumps(hostile),
        "elsewhere": json.dumps(elsewhere),
    }.items():
        path.with_name(f"{name}.json").write_text(text)
    (stored,) = (folder / "results" / "paddle").glob("*/*-tiny-*.json")
    in_asv = json.loads(stored.read_text())
    unusable_in_asv = {
        "asv-cut": stored.read_text()[:300],
        "asv-newer": json.dumps({**in_asv, "version": 3}),
        "asv-foreign": json.dumps({**in_asv, "commit_hash": "f" * 40}),
        "asv-partial": json.dumps({**in_asv, "results": {"x": [["text"], [["'a'"]], "1"]}}),
    }
    for name, text in unusable_in_asv.items():
        stored.with_name(f"{name}.json").write_text(text)
    stored.write_text(json.dumps({**in_asv, "params": {**in_asv["params"], "cpu": HOSTILE}}))
    done = subprocess.run(
        [*rnnbench, "publish", "--output", "a/b c"],
        cwd=folder,
        check=True,
        capture_output=True,
        text=True,
    )
    for name, text in unusable.items():
        assert f"{name}.json" in done.stdout
        assert path.with_name(f"{name}.json").read_text() == text
    for name, text in unusable_in_asv.items():
        assert f"{name}.json" in done.stdout
        assert stored.with_name(f"{name}.json").read_text() == text
    return folder / "a" / "b c"


@pytest.fixture(scope="module")
def committed(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("committed")
    command = [sys.executable, "-m", "rnnbench", "publish", "--output", folder]
    subprocess.run(command, cwd=repository, check=True)
    return folder


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("RNNBENCH_BROWSER") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not program and not os.environ.get("CI"):
        pytest.skip("no Chromium on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.mark.parametrize("which", [pytest.param("published", marks=pytest.mark.slow), "committed"])
def test_every_page_is_whole_offline_and_inert(browser, request, which):
    site = request.getfixturevalue(which)
    page, trouble = browser.new_page(viewport={"width": 375, "height": 800}, offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("requestfailed", trouble.append)
    page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))
    for path in sorted(site.glob("*.html")):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path.name
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for link in page.evaluate("[...document.links].map(a => a.getAttribute('href'))"):
            file = site / link.partition("#")[0]
            assert link.startswith("https://github.com/") or file.exists(), link
    assert trouble == []


def test_the_chooser_and_the_marks(browser, published):
    page = browser.new_page(offline=True)
    page.goto((published / "index.html").as_uri())
    assert HOSTILE in page.inner_text("#from")
    page.select_option("#from", "1.8.5")
    page.select_option("#to", "2.4.2")
    assert "silently wrong A DynamicRNN or while_loop whose" in page.inner_text("#breaks")
    assert "A bidirectional fluid.layers.lstm" in page.inner_text("#fixes")
    page.goto((published / "workload-sparse_bpr.html").as_uri())
    assert page.locator("s").count() == 2  # the wrong time, once for each machine
    assert "not measured: the run was on the CPU" in page.inner_text("main")


def test_the_committed_history_shows_the_founding_fault(browser, committed):
    page = browser.new_page(offline=True)
    page.goto((committed / "fault-output_dependent_memory.html").as_uri())
    assert "First bad release: 2.0.0b0, after 2.0.0a0" in page.inner_text("#fluid")
    page.goto((committed / "index.html").as_uri())
    page.select_option("#from", "2.4.1")
    page.select_option("#to", "3.3.1")
    assert "timed on 2.4.2 and 3.3.1" in page.inner_text("#move")
    assert "packaging changes too" in page.inner_text("#move")

    site = committed / "asv" / "paddle"
    tags = json.loads((site / "index.json").read_text())["tags"]
    listed = json.loads((site / "regressions.json").read_text())["regressions"]
    name = "suite.faults.track_correctness('output_dependent_memory/fluid')"
    assert [None, tags["2.0.0b0"], 1, 3] in [jump for r in listed if r[0] == name for jump in r[-1]]


@pytest.fixture(scope="module")
def served(committed):
    """The address of the committed site, under a sub-path."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Quiet, directory=committed.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{committed.name}"
        server.shutdown()


@pytest.fixture(params=["file", "server"])
def visit(request, browser, committed, served):
    """Opens a page at a phone's width. Nothing outside the site can be reached."""
    root = committed.as_uri() if request.param == "file" else served
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.route(lambda url: not url.startswith(root), lambda route: route.abort())

    def go(address):
        page.goto(f"{root}/{address}")
        return page

    yield go
    page.close()


def test_the_answer_is_a_link(visit):
    page = visit("index.html?from=2.6.2&to=3.3.1")

    def shows(now, then):
        expect(page.locator("#silent h3")).to_contain_text(f"on {now}:")
        expect(page.locator("#breaks h3")).to_contain_text(f"on {then}:")
        expect(page.locator("#from")).to_have_value(now)
        assert page.url.endswith(f"?from={now}&to={then}")

    shows("2.6.2", "3.3.1")
    page.select_option("#from", "2.4.2")
    page.reload()
    shows("2.4.2", "3.3.1")
    page.click("#silent li a >> nth=0")
    page.go_back()
    shows("2.4.2", "3.3.1")
    page.go_back()
    shows("2.6.2", "3.3.1")
    assert "no results for <b>9" in visit("index.html?from=<b>9").inner_text("#unknown")


def test_the_answer_is_in_words(visit):
    page = visit("index.html?from=2.6.2&to=3.3.1")
    assert not page.locator("#chooser details").count()
    assert "an initial state: the reverse weight_hh gets a wrong" in page.inner_text("#stays")
    assert "Not repaired but avoided: sparse_bpr/static/train" in page.inner_text("#fixes")
    assert re.search(r'runs as "dense .* 1\d.\d× the time of eager', page.inner_text("#routes"))
    assert "rnnbench audit" in page.inner_text("main")
    page.click("#benchmarks [data-cases='bilstm/eager/train/ragged'] a >> nth=1")
    assert page.url.endswith("fault-bidirectional_ragged_state.html")
    assert "def " in page.inner_text("#remedy + dd pre")
    assert "--remedy" in page.inner_text("#remedy + dd")


def test_every_fault_says_who_is_hit_and_leaves_releases_to_the_data():
    silent = {
        result.id
        for result in record.results()
        if result.verdict.silent and not result.signature.control
    }
    for case in cases.fault_cases(Settings()):
        assert case.fault.hits
        assert case.fault.harm or case.id not in silent, case.id
        assert not re.search(
            r"\b(old|older|oldest|newer|newest) (build|release)", case.fault.symptom
        )


READ_EVERY_ANSWER = """() => {
  const [from, to] = ["from", "to"].map((id) => document.getElementById(id));
  // Browsers ration changes of the address.
  history.pushState = (_, __, address) => (window.asked = address);
  const Real = URLSearchParams;
  URLSearchParams = function (what) { return new Real(what === location.search ? asked : what); };
  const answers = [];
  for (const now of from.options) for (const next of to.options) {
    [from.value, to.value] = [now.value, next.value];
    from.dispatchEvent(new Event("change"));
    const lines = [...document.querySelectorAll("#chooser li")].map((li) =>
      [li.closest("div").id, li.dataset.cases, li.querySelector(".badge")?.classList[1]].join("|"));
    const speeds = [...document.querySelectorAll("#faster li, #slower li")].map((li) =>
      `${li.closest("div").id} ${li.textContent}`);
    const timed = window.move.textContent.match(/timed on (\\S+) and (\\S+) is/);
    answers.push([now.value, next.value, lines.join(";"), timed?.slice(1), speeds]);
  }
  return JSON.stringify(answers);
}"""
LEVEL = {"pass": 1, "error": 2, "crash": 2, "timeout": 2, "wrong": 3, "flaky": 3}


@pytest.fixture(scope="module")
def answers(browser, committed):
    page = browser.new_page(offline=True)
    page.goto((committed / "index.html").as_uri())
    return json.loads(page.evaluate(READ_EVERY_ANSWER))


def test_every_statement_on_verdicts_follows_from_the_stored_results(answers, repository):
    stored = defaultdict(lambda: defaultdict(int))
    for path in (repository / "results" / "runs").rglob("*.json"):
        report = json.loads(path.read_text())
        for result in report["results"] if report["place"]["history"] == "paddle" else []:
            own, name = stored[report["place"]["label"]], result["id"]
            if not name.endswith("/catalogued"):
                own[name] = max(own[name], LEVEL.get(result["verdict"], 0))
    assert {(a, b) for a, b, *_ in answers} == set(itertools.product(stored, repeat=2))

    for now, then, lines, *_ in answers:
        a, b, said = stored[now], stored[then], defaultdict(list)
        for panel, names, verdict in (line.split("|") for line in lines.split(";")):
            said[panel] += [(name, LEVEL.get(verdict)) for name in names.split()]
        faults = {name for name in {*a, *b} if name.startswith(("faults/", "sweep/"))}
        moved = faults if now != then else ()
        expected = {
            "silent": {(name, 3) for name in faults if a[name] == 3},
            "loud": {(name, 2) for name in faults if a[name] == 2},
            "benchmarks": {(name, a[name]) for name in set(a) - faults if a[name] > 1},
            "fixes": {(name, a[name]) for name in moved if a[name] > b[name] == 1},
            "breaks": {(name, b[name]) for name in moved if b[name] > max(a[name], 1)},
            "stays": {(name, b[name]) for name in moved if a[name] >= b[name] > 1},
        }
        for panel, wanted in expected.items():
            assert sorted(said[panel]) == sorted(wanted), (now, then, panel)
            levels = [level for _, level in said[panel]]
            assert panel == "benchmarks" or levels == sorted(levels, reverse=True)


def stored_speeds(repository):
    """Each release's timed results, and the comparisons by their two releases and id."""
    timed, compared = defaultdict(dict), {}
    for path in (repository / "results").glob("[rc]*/*/*.json"):
        report = json.loads(path.read_text())
        label = report["place"]["label"]
        for result in report["results"] if report["place"]["history"] == "paddle" else []:
            if result.get("reference_ratio"):
                if (label, result["id"].split("/")[1]) == (result["reference"], "eager"):
                    result.update(reference_ratio=1, reference_interval=[1, 1])
                timed[label][result["id"]] = result
            elif result.get("ratio"):
                compared[report["base"]["label"], label, result["id"]] = result
    return timed, compared


def test_every_statement_on_speed_follows_from_the_stored_results(answers, repository):
    timed, compared = stored_speeds(repository)
    order, claims = sorted(timed, key=Version), 0
    assert {tuple(pair) for *_, pair, _ in answers if pair} >= set(itertools.pairwise(order))
    for now, then, _, pair, lines in answers:
        assert pair or not lines
        if not pair:
            continue
        assert all(a == b or a not in timed for a, b in zip((now, then), pair, strict=True))
        first, last = sorted(map(order.index, pair))
        steps, power = (
            list(itertools.pairwise(order[first : last + 1])),
            (-1) ** (pair[1] == order[first]),
        )
        said = {line.split()[1]: line for line in lines}
        for name in timed[pair[0]].keys() & timed[pair[1]].keys():
            old, new = (timed[release][name] for release in pair)
            between = [compared[(*step, name)] for step in steps if (*step, name) in compared]
            ratio = recorded = new["reference_ratio"] / old["reference_ratio"]
            for a, b in (step for step in steps if (*step, name) in compared):
                noted = timed[b][name]["reference_ratio"] / timed[a][name]["reference_ratio"]
                ratio *= (compared[a, b, name]["ratio"] / noted) ** power
            size, word = max(ratio, 1 / ratio), "slower" if ratio > 1 else "faster"
            forwards = "slower" if ratio**power > 1 else "faster"
            proof = forwards in [comparison["verdict"] for comparison in between]
            lows, highs = zip(old["reference_interval"], new["reference_interval"], strict=True)
            plain = max(lows) > min(highs) and (
                recorded > 1.05 if ratio > 1 else 1 / recorded > 1.05
            )
            if not (line := said.pop(name, None)):
                assert size < 1.05 or not plain, (pair, name)
                continue
            claims += 1
            assert line.startswith(word) and size > 1.05, line
            assert float(line.split()[3][:-1]) == pytest.approx(ratio, rel=0.02, abs=0.006), line
            assert plain if "not yet" in line else proof, line
            wrong = {release for release in pair if timed[release][name]["verdict"] != "pass"}
            assert set(line.partition("wrong results on")[2].split()) - {"and"} == wrong, line
        assert not said
    assert claims > 1000


def test_every_committed_change_was_compared_and_shows_its_operators(visit):
    page = visit("regressions.html")
    assert "not compared" not in page.inner_text("main")
    row = page.locator("tr", has_text=re.compile(r"2.6.2 → 3.0.0\s+sparse_bpr/static/train"))
    row.locator("summary").click()
    expect(row.locator("details tbody th").first).to_have_text("adam_")
    assert "faster, confirmed" in page.locator(".changes").last.inner_text()  # by our own commits


def test_a_chart_gives_its_values(visit):
    page = visit("workload-sparse_bpr.html")
    figure = page.locator("figure", has_text="Time over that of eager mode on 2.6.2").first
    point = figure.locator(".point:has(+ .tip :text('eager on 2.6.2'))").first
    tip = figure.locator(".tip:visible")
    expect(tip).to_have_count(0)
    # Forced, because another mode's mark lies on this one.
    for reach in (point.focus, functools.partial(point.hover, force=True)):
        reach()
        expect(tip).to_contain_text("eager on 2.6.2: 1×")
        expect(tip).to_contain_text("static on 2.6.2")
        point.blur()
    figure.locator("summary").click()
    assert "confirmed change" in figure.locator("tr", has_text="2.3.2eager").inner_text()
    assert "eager mode on 2.6.2" in page.inner_text("main")


def test_a_faults_matrix_opens_on_its_first_bad_release(visit):
    page = visit("fault-bilstm_output_width.html")
    names = page.locator(".matrix tbody th").all_text_contents()
    assert sorted(names) == ["eager", "fixed", "fluid", "static"]
    page = visit("fault-output_dependent_memory.html")
    heading = page.locator(".matrix th", has_text="2.0.0rc0").bounding_box()
    assert page.locator(".matrix th").first.bounding_box()["width"] < heading["x"] < 350


@pytest.mark.skipif(not shutil.which("npm"), reason="asv's scripts are fetched with npm")
@pytest.mark.parametrize("visit", ["server"], indirect=True)
def test_asvs_site_works_offline_and_names_releases(visit):
    page = visit("asv/paddle/index.html#/regressions")
    expect(page.locator("#nav")).to_contain_text("3 silently wrong")
    row = page.locator("tr", has_text="faults.track_correctness('output_dependent_memory/fluid')")
    expect(row.first).to_contain_text("2.0.0b0")
    row.first.locator("a").first.click()
    expect(page.locator("#main-graph canvas").first).to_be_visible()


def test_asvs_site_gets_no_markup(published):
    index = (published / "asv" / "paddle" / "index.json").read_text()
    assert "onerror" in index
    assert "<" not in index


def test_no_cell_of_the_data_is_a_formula(published):
    cells = [
        cell
        for row in csv.reader((published / "data.csv").read_text().splitlines())
        for cell in row
    ]
    assert "'" + HOSTILE in cells
    assert not any(cell.startswith("=") for cell in cells)
