"""The pages, in a real browser with the network off."""

import copy
import csv
import json
import os
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright

HOSTILE = "=1+$\\bad{<img src=x onerror=alert(1)></script>$"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    rnnbench = [sys.executable, "-m", "rnnbench"]
    subprocess.run([*rnnbench, "run", "--quick", "-k", "sparse_bpr/eager"], cwd=folder, check=True)
    (path,) = (folder / "results" / "runs").rglob("*.json")
    report = json.loads(path.read_text())
    hostile = copy.deepcopy(report)
    hostile["build"]["version"] = hostile["results"][1]["detail"] = HOSTILE
    unusable = {
        "cut": path.read_text()[:300],
        "newer": json.dumps({**report, "schema": 2}),
        "foreign": "[1, 2]",
        "partial": json.dumps({**report, "results": [{"id": "a/b/c"}]}),
    }
    elsewhere = {**report, "machine": {**report["machine"], "machine": HOSTILE}}
    for name, text in {
        **unusable,
        "hostile": json.dumps(hostile),
        "elsewhere": json.dumps(elsewhere),
    }.items():
        path.with_name(f"{name}.json").write_text(text)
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
    return folder / "a" / "b c"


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


@pytest.mark.parametrize("width", [1280, 375])
def test_every_page_is_whole_offline_and_inert(browser, published, width):
    page, trouble = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)
    page.on("requestfailed", trouble.append)
    page.on("request", lambda r: r.url.startswith("file:") or trouble.append(r.url))
    for path in sorted(published.glob("*.html")):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path.name
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for link in page.evaluate(
            "[...new Set([...document.links].map(a => a.getAttribute('href')))]"
        ):
            assert link.startswith("https://github.com/") or (published / link).exists(), link
    assert trouble == []


def test_the_chooser_and_the_marks(browser, published):
    page = browser.new_page(offline=True)
    page.goto((published / "index.html").as_uri())
    assert HOSTILE in page.inner_text("#from")
    page.select_option("#from", "1.8.5")
    page.select_option("#to", "2.4.2")
    assert "output_dependent_memory/fluid silently wrong" in page.inner_text("#breaks")
    assert "bilstm_output_width/fluid" in page.inner_text("#fixes")
    page.goto((published / "workload-sparse_bpr.html").as_uri())
    assert page.locator("s").count() == 2  # the wrong time, once for each machine
    assert "not measured: the run was on the CPU" in page.inner_text("main")


def test_no_cell_of_the_data_is_a_formula(published):
    cells = [
        cell
        for row in csv.reader((published / "data.csv").read_text().splitlines())
        for cell in row
    ]
    assert "'" + HOSTILE in cells
    assert not any(cell.startswith("=") for cell in cells)
