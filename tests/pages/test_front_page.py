"""What the front page answers, on a phone."""

import itertools
import json
import re
from collections import defaultdict

import pytest
from packaging.version import Version
from playwright.sync_api import expect

from rnnbench.catalogue import cases
from rnnbench.checking import record
from rnnbench.output.pages import translation, uses
from rnnbench.records.settings import Settings
from studies import translate


def listed(page, panel):
    """Folded lines too."""
    cases = page.locator(f"#{panel} li").evaluate_all("all => all.map(li => li.dataset.cases)")
    return [own.split("/")[1] for own in cases]


@pytest.mark.parametrize(
    ("language", "labels", "words"),
    [
        ("en", ("My Paddle", "Sparse Embedding", "Mode"), ("Take 3.", "it never learns", "slower")),
        (
            "zh",
            ("我的 Paddle", "稀疏 Embedding", "模式"),
            ("建议使用 3.", "完全学不到", "耗时增至"),
        ),
    ],
)
def test_a_newcomer_learns_what_is_wrong_and_what_to_take(visit, language, labels, words):
    page, (take, harm, slower) = visit(f"index.html?lang={language}"), words
    for label, value in zip(labels, ("2.6.2", "yes", "to_static"), strict=True):
        page.get_by_label(label).select_option(value)
    advice, worst = page.locator("#advice"), page.locator("#silent li").first
    assert take in advice.inner_text() and slower in advice.inner_text()
    assert harm in worst.inner_text()
    assert worst.bounding_box()["y"] + worst.bounding_box()["height"] < 700
    assert len(page.inner_text("#chooser").split()) < 450
    worst.locator("a").last.click()
    expect(page.locator("#remedy + dd")).to_contain_text("sparse=False")
    expect(page.locator("html")).to_have_attribute("lang", re.compile(f"^{language}"))


def test_the_newest_release_is_not_said_to_be_safe(visit):
    page = visit("index.html?from=3.1.0&layer=GRU&sparse=no&mode=eager&export=no")
    assert "No other release is better" in page.inner_text("#advice")
    assert "saturated_gru" in listed(page, "silent")


def test_only_what_i_use_is_shown(visit):
    def faults(choices):
        page = visit(f"index.html?from=3.3.1&{choices}")
        return {*listed(page, "silent"), *listed(page, "loud")}

    every = faults("")
    for choices, kept, gone in (
        ("layer=LSTM", "projection_padding", "saturated_gru"),
        ("layer=GRU", "bidirectional_ragged_state", "projection_padding"),
        ("layer=none", "accumulated_over_shapes", "frozen_weight"),
        ("sparse=no", "momentum_rescale", "sparse_momentum"),
        ("optimiser=Momentum", "sparse_momentum", "tensor_betas"),
        ("mode=static", "bidirectional_ragged_state", "converted_branch"),
        ("mode=eager", "exported_cell_loop", "graph_asgd"),
        ("export=no", "moved_layer", "exported_cell_loop"),
    ):
        assert {kept, gone} <= every
        assert {kept, gone} & faults(choices) == {kept}, choices


def test_the_filter_hides_no_model_that_was_seen_to_be_hit():
    layers = {"lstm": "LSTM", "gru": "GRU", "tanh": "SimpleRNN", "relu": "SimpleRNN"}
    for case in cases.fault_cases(Settings()):
        if (hit := record.whom().get(case.fault.name)) and not case.implementation.kernels:
            found = uses.of_fault(case)
            assert set(hit.get("optimizer", ())) <= set(found.get("optimiser", uses.OPTIMISERS))
            assert "sparse" not in found or hit["sparse"] == [True]
            assert case.name == "export" or set(hit["mode"]) <= set(found["mode"]), case.id
            if "layer" in hit.get("form", ()):
                assert {layers[k] for k in hit["cell"]} <= set(found.get("layer", uses.LAYERS))


def test_a_mode_that_was_never_checked_is_said_to_be(visit):
    assert "under to_static" in visit("index.html?from=2.5.2").inner_text("#never")
    assert not visit("index.html?from=2.5.2&mode=eager&export=no").locator("#never").count()
    assert "2.5." not in visit("index.html?from=2.6.2").inner_text("#advice")


def test_the_answer_is_a_link(visit):
    page = visit("index.html?from=2.6.2&to=3.3.1&layer=GRU")

    def shows(now):
        expect(page.locator("#silent h3")).to_contain_text(f"on {now}:")
        expect(page.locator("#from")).to_have_value(now)
        expect(page.locator("#layer")).to_have_value("GRU")
        assert page.url.endswith(f"?from={now}&to=3.3.1&layer=GRU")

    shows("2.6.2")
    page.focus("#from")
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    page.reload()
    shows("3.0.0rc1")
    page.click("#silent li a >> nth=0")
    page.wait_for_url(re.compile("/fault-"))
    page.go_back()
    shows("3.0.0rc1")
    page.go_back()
    shows("2.6.2")
    assert "no results for <b>9" in visit("index.html?from=<b>9").inner_text("#unknown")


def test_a_move_is_told_in_users_words(visit):
    page = visit("index.html?from=2.6.2&to=3.3.1")
    assert re.match(
        r"A sparse Embedding trains [23]\d.\d times slower under to_static",
        page.inner_text("#slower li"),
    )
    assert "an initial state: the reverse weight_hh gets a wrong" in page.text_content("#stays")
    assert 'avoided. It runs as "dense gradient' in page.text_content("#fixes")
    assert "for a CPU" in page.inner_text("main")
    assert page.locator("figure").count() == 6  # time and memory, of three workloads
    page = visit("index.html?from=2.4.1&to=3.3.1")
    assert "Speeds are of 2.4.2 and 3.3.1" in page.inner_text("#move")
    assert "packaging changes too" in page.inner_text("#move")


def test_the_language_is_the_browsers_unless_the_link_says(browser, committed):
    page = browser.new_page(locale="zh-CN", offline=True)
    page.goto((committed / "index.html").as_uri() + "?from=2.6.2")
    assert "由语言模型翻译" in page.inner_text("main")
    page.click("#language")
    expect(page.locator("#silent h3")).to_contain_text("Silently wrong on 2.6.2")
    page.click("nav >> text=Regressions")
    expect(page.locator("h1")).to_have_text("Regressions")


def test_every_text_has_its_translation():
    chinese = translation.chinese()
    assert set(chinese) == set(translate.texts()), "run python -m studies.translate"
    for english, own in chinese.items():
        holes = (re.findall(r"%\(\w+\)s|%s|%%|<[^>]*>", text) for text in (english, own))
        assert sorted(next(holes)) == sorted(next(holes)), english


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
  history.pushState = () => {};
  const Real = URLSearchParams;
  URLSearchParams = function () { return new Real(asked); };
  const answers = [];
  const timedOnes = ANSWERS.speeds.builds.map((own) => ({ value: own.label }));
  for (const now of from.options) for (const next of timedOnes) {
    window.asked = { from: now.value, to: next.value };
    from.dispatchEvent(new Event("change"));
    const lines = [...document.querySelectorAll("#chooser li")].map((li) =>
      [li.closest("div").id, li.dataset.cases, li.querySelector(".badge")?.classList[1]].join("|"));
    const speeds = [...document.querySelectorAll("#faster li, #slower li")].map((li) =>
      `${li.closest("div").id} ${li.dataset.cases} ${li.textContent}`);
    const timed = window.move.textContent.match(/Speeds are of (\\S+) and (\\S+),/);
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
            if not re.search("/(catalogued$|fixed|torch|jax|onnx)", name):
                own[name] = max(own[name], LEVEL.get(result["verdict"], 0))
    assert {now for now, *_ in answers} == set(stored)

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
            "breaks": {(name, b[name]) for name in moved if b[name] > a[name] > 0},
            "untried": {(name, b[name]) for name in moved if b[name] > 1 and not a[name]},
            "gone": {(name, a[name]) for name in moved if a[name] > 1 and not b[name]},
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
        label, fullest = report["place"]["label"], "family 25" in report["machine"]["cpu"]
        for result in (
            report["results"] if fullest and report["place"]["history"] == "paddle" else []
        ):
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
            assert float(re.search(r"(\S+) times " + word, line)[1]) == pytest.approx(
                size, rel=0.02
            )
            assert plain if "not confirmed" in line else proof, line
            wrong = {release for release in pair if timed[release][name]["verdict"] != "pass"}
            assert set(re.findall(r"wrong results on (\S+)", line)) == wrong, line
        assert not said
    assert claims > 300
