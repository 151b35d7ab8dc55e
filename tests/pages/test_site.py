"""The other pages, the data, and asv's sites."""

import csv
import functools
import json
import re
import shutil
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from helpers import HOSTILE


@functools.cache
def anchors(file):
    return set(re.findall(' id="([^"]*)"', file.read_text()))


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
        for link in set(page.evaluate("[...document.links].map(a => a.getAttribute('href'))")):
            name, _, part = link.partition("#")
            file = site / (name.partition("?")[0] or path.name)
            assert link.startswith("https://github.com/") or file.exists(), link
            if part and not name.startswith("asv/") and part != "remedy":
                assert part in anchors(file), link
    assert trouble == []


def test_my_own_run_is_dated_and_its_wrong_time_is_marked(browser, published):
    page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
    page.goto((published / "index.html").as_uri())
    assert HOSTILE in page.inner_text("#from")
    assert re.fullmatch(r"Your run of 20\d\d-\d\d-\d\d", page.inner_text("#run"))
    page.goto((published / "workload-sparse_bpr.html").as_uri())
    assert page.locator("s.wrong").first.bounding_box()["x"] < 300
    text = page.inner_text("main")
    assert "not measured: the run was on the CPU" in text
    assert re.search(r"1.5× eager mode on 2.6.2\s+on record: [01]\.\d+×", text)
    assert re.search(r"Dimensions: users \d+, items \d+", text)


def test_results_of_a_gpu_stand_apart(browser, published):
    page = browser.new_page(offline=True)
    page.goto((published / "index.html").as_uri() + "?from=3.3.1 on GPU")
    assert "Silently wrong on 3.3.1 on GPU" in page.inner_text("#silent")
    assert "Nothing was checked" in page.inner_text("#never")
    page.goto((published / "workload-sparse_bpr.html").as_uri())
    assert "cuDNN 9.1 on 3.3.0" in page.inner_text("main")
    assert page.locator("figure", has_text="peak GPU memory").count()
    page.goto((published / "regressions.html").as_uri())
    assert "peak GPU memory 1.0 GiB → 2.0 GiB" in page.inner_text("main")


def test_the_committed_history_shows_the_founding_fault(browser, committed):
    page = browser.new_page(offline=True)
    page.goto((committed / "fault-output_dependent_memory.html").as_uri())
    assert "First bad release: 2.0.0b0, after 2.0.0a0" in page.inner_text("#fluid")

    site = committed / "asv" / "paddle"
    tags = json.loads((site / "index.json").read_text())["tags"]
    listed = json.loads((site / "regressions.json").read_text())["regressions"]
    name = "suite.faults.track_correctness('output_dependent_memory/fluid')"
    assert [None, tags["2.0.0b0"], 1, 3] in [jump for r in listed if r[0] == name for jump in r[-1]]


def test_the_largest_regression_comes_first_with_its_cause(visit):
    page = visit("regressions.html")
    first, second = (page.locator(".slowdowns li").nth(n) for n in (0, 1))
    expect(first).to_contain_text("2.6.2 → 3.0.0: A sparse Embedding trains 30")
    expect(second).to_contain_text('It runs as "dense gradient, adam"')
    for row in (first, second):
        names = row.locator("tbody th").all_text_contents()
        assert names[0] == "adam" and not {"adam_", "_grad", "elementwise_mul"} & set(names)
    assert "-" not in second.locator("tbody tr").first.text_content()
    expect(page.locator(".memory li").first).to_contain_text("leaks 111 MiB a step")
    assert "leaks 111 MiB" in visit("workload-dynamic_rnn.html").inner_text("main")


def test_a_chart_gives_its_values_on_the_screen_and_is_one_stop_for_the_keyboard(visit):
    page = visit("workload-sparse_bpr.html")
    figure = page.locator("figure", has_text="Time over that of eager mode on 2.6.2").first
    point = figure.locator(".point:has(+ .tip :text('2.6.2, eager'))").first
    tip = figure.locator(".tip:visible")
    expect(tip).to_have_count(0)
    # Forced, because another mode's mark lies on this one.
    point.hover(force=True)
    expect(tip).to_contain_text("2.6.2, eager: 1×")
    expect(tip).to_contain_text("2.6.2, static")
    page.mouse.move(0, 0)
    figure.locator(".point").first.focus()
    for _ in range(figure.locator(".point").count()):
        box = tip.bounding_box()
        assert 0 <= box["x"] <= 375 - box["width"] and 0 <= box["y"] <= 700 - box["height"]
        page.keyboard.press("ArrowRight")
    expect(figure.locator(".point").last).to_be_focused()
    figure.locator(".point").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "confirmed change" in figure.locator("tr", has_text="2.3.2eager").inner_text()


def test_the_matrix_keeps_its_headings_in_view(visit):
    page = visit("faults.html")
    page.locator("#troubled tbody th").last.scroll_into_view_if_needed()
    expect(page.locator("#troubled thead th").last).to_be_in_viewport()


def test_dark_mode_is_dark(browser, committed):
    page = browser.new_page(color_scheme="dark", offline=True)
    page.goto((committed / "faults.html").as_uri())
    for part in ("body", ".scroll", ".matrix th", ".pass"):
        colour = page.locator(part).first.evaluate("own => getComputedStyle(own).backgroundColor")
        assert max(map(int, re.findall(r"\d+", colour))) < 64, part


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
    page.go_back()
    row.first.get_by_text("2.0.0b0", exact=True).click()
    expect(page.locator("#from")).to_have_value("2.0.0b0")


@pytest.mark.skipif(not shutil.which("npm"), reason="asv's scripts are fetched with npm")
@pytest.mark.parametrize("visit", ["server"], indirect=True)
@pytest.mark.parametrize("history", ["paddle", pytest.param("suite", marks=pytest.mark.slow)])
def test_no_view_of_asvs_site_opens_empty(visit, committed, history):
    drawn = """() => $("#main-graph").data("plot")?.getData().some(
        line => line.data.some(([x, y]) => y !== null))"""
    for name in json.loads((committed / "asv" / history / "index.json").read_text())["benchmarks"]:
        page = visit(f"asv/{history}/index.html?{name}#{name}")
        page.wait_for_function(drawn, timeout=20_000)
    page = visit(f"asv/{history}/index.html#/summarylist")
    expect(page.locator("#summarylist-body tr", has_text="peak host memory").first).to_be_visible()
    page.click("text=Back to rnnbench")
    expect(page.locator("#advice")).to_be_visible()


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


def test_the_data_tells_apart_rows_that_disagree(committed):
    verdicts = defaultdict(set)
    rows = list(csv.DictReader((committed / "data.csv").read_text().splitlines()))
    for row in rows:
        where = "machine processor history build size device threads dims seed inputs id"
        verdicts[tuple(row[name] for name in where.split())].add(row["verdict"])
    assert [case for case, own in verdicts.items() if len(own) > 1] == []
    leak = max(rows, key=lambda row: float(row["host_growth_per_step"] or 0))
    assert (leak["id"], leak["memory_unit"]) == ("dynamic_rnn/to_static/forward", "bytes")
    assert float(leak["reference_ratio_low"]) < float(leak["reference_ratio_high"])
