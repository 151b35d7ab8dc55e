"""The pages, in a real browser with the network off."""

import copy
import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from playwright.sync_api import sync_playwright

from helpers import HOSTILE


def on_a_card(report, version):
    """On 3.3.1 it needs twice the memory."""
    made = copy.deepcopy({**report, "place": None, "date": report["date"].replace("20", "19", 1)})
    made["settings"]["device"], made["machine"]["gpu"] = "gpu", "Some card"
    made["build"].update(version=version, target=version, flavour="a GPU wheel", cudnn="9.1")
    for result in made["results"]:
        result["memory"].update(gpu_peak=2**30 * (1 + (version == "3.3.1")), gpu_note="by NVML")
    return made


@pytest.fixture(scope="session")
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
    elsewhere = copy.deepcopy(elsewhere)
    elsewhere["settings"]["size"] = "standard"
    for result in elsewhere["results"]:
        result.update(reference="2.6.2", reference_ratio=1.5)
    for name, text in {
        **unusable,
        **{f"gpu-{own}": json.dumps(on_a_card(report, own)) for own in ("3.3.0", "3.3.1")},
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


@pytest.fixture(scope="session")
def committed(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("committed")
    command = [sys.executable, "-m", "rnnbench", "publish", "--output", folder]
    subprocess.run(command, cwd=repository, check=True)
    return folder


@pytest.fixture(scope="session")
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


@pytest.fixture(scope="session")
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
