"""The gate sees costs that a mean step at the usual size hides, and front ends go by ratios."""

import json
import random
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from helpers import case, python_with
from rnnbench.asv import grid
from rnnbench.measuring.compare import OpenComparison, Rule
from rnnbench.operations.conditions import conditions
from rnnbench.records.build import BuildRecord
from rnnbench.records.case_id import CaseId
from rnnbench.records.comparison import Comparison, Pair
from rnnbench.records.measurement import Measurement
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import Place
from rnnbench.records.settings import DEFAULTS
from rnnbench.records.verdict import Verdict
from rnnbench.results.store import Store
from rnnbench.targets import room
from rnnbench.targets.build import Build

COSTLY = ("--plugin", Path(__file__).parent / "support/costs.py", "--threshold", "20%")
slow = pytest.mark.slow


@slow
@pytest.mark.parametrize(
    ("cost", "verdict", "words"),
    [
        ("rare stalls", "slower", ""),
        ("first step", "slower", "building and the first steps take 2"),
        ("small leak", "heavier", "grows by 8"),
    ],
)
def test_a_cost_outside_the_usual_step(cli, tmp_path, cost, verdict, words):
    changed = python_with(tmp_path / "changed", COST=f"'{cost}'")
    done = cli("compare", sys.executable, changed, *COSTLY, "-k", "costly/*/forward", status=1)
    (result,) = done.report["results"]
    assert result["verdict"] == verdict
    assert words in result["detail"]


@slow
@pytest.mark.parametrize(
    ("cost", "condition"),
    [
        ("batch 1", "at batch 1"),
        ("growth", "at ids 32"),
        ("page faults", "with glibc's own heap"),
        ("threads", "on 2 threads"),
    ],
)
def test_a_slowdown_under_one_condition_alone(cli, tmp_path, cost, condition):
    changed = python_with(tmp_path / "changed", COST=f"'{cost}'")
    done = cli("compare", sys.executable, changed, *COSTLY, "-k", "costly/*/train", status=1)
    assert done.report["results"][0]["verdict"] == "same"
    others = {own["condition"]: own["verdict"] for own in done.report["under_conditions"]}
    assert others.pop(condition) == "slower"
    assert list(others.values()) == ["same"] * 3
    assert f"costly/eager/train, {condition}" in done.stdout


@slow
def test_a_quick_comparison_checks_what_it_does_not_time(cli, broken):
    target = broken("nesterov_ignored")
    results = cli("compare", sys.executable, target, "--quick", "--size", "tiny", status=1).results
    assert results["sweep/optimisers/eager"]["verdict"] == "incorrect"
    assert {name.split("/")[1] for name, own in results.items() if own["ratio"]} == {"eager"}


def after_starts(starts, field="starts"):
    """The comparison of two builds whose steps are alike, with pairs added until it is decided."""
    chosen, passed = case("bilstm/eager/train"), Outcome(verdict=Verdict.PASS)
    comparison = OpenComparison(chosen, Rule())
    comparison.add(Comparison(id=chosen.id, base=passed, new=passed))
    same = dict.fromkeys(("seconds", "tails", "peaks", "growths", "imports", "starts"), (1, 1))
    for own in starts:
        if comparison.open:
            comparison.add(Pair(**{**same, field: own}, steps=9, cost=1))
    with Build(None, DEFAULTS) as build:
        return comparison.result(build, build, memory=False)


def test_a_slower_import_is_named():
    result = after_starts([(2, 4), (2.1, 4.2), (2, 4.1), (2, 4.05)], "imports")
    assert (result.verdict, result.detail) == ("slower", "the import takes 4 s, from 2 s")


def test_a_start_that_is_slow_three_times_running_is_only_in_doubt():
    unlucky = [(0.45, 1.06), (0.44, 0.98), (0.46, 0.8)]
    result = after_starts(unlucky)
    assert result.verdict == "inconclusive"
    assert result.detail.startswith("perhaps building and the first steps take 800 ms, from 440 ms")
    assert after_starts([*unlucky, (0.45, 0.46)]).verdict == "same"


@pytest.mark.parametrize(("more", "verdict"), [(0, "same"), (0.6, "slower")])
def test_starts_with_stalls_on_either_side(more, verdict):
    chance = random.Random(0)

    def start():
        return chance.uniform(0.43, 0.47) + (chance.random() < 0.25) * chance.uniform(0.2, 0.6)

    results = [after_starts((start(), start() + more) for _ in range(40)) for _ in range(200)]
    assert sum(result.verdict == verdict for result in results) >= (190 if more else 200)


def test_stored_times_differ_as_their_ratios_do_whatever_the_machine_did(tmp_path):
    store, build = Store(tmp_path, DEFAULTS), BuildRecord(target="3.3.1", version="3.3.1")
    first = Measurement(id=CaseId("bilstm/eager/train"), verdict=Verdict.PASS, reference="2.6.2")

    def stored(release, seconds, ratio):
        times = {"seconds": seconds, "quartiles": (seconds, seconds), "reference_ratio": ratio}
        return store.add(Place.of_release(release), replace(first, **times), build).seconds

    times = [stored("3.1.0", 0.3, 1.0), stored("3.2.0", 0.9, 1.0), stored("3.1.0", 0.1, 1.1)]
    assert times == pytest.approx([0.3, 0.3, 0.33])


def test_a_larger_size_that_does_not_fit_gives_way_to_a_smaller(monkeypatch):
    chosen = case("bilstm/eager/train")

    def names():
        return {own.name for own in conditions([chosen], DEFAULTS)}

    ample = names()
    monkeypatch.setattr(room, "available_memory", lambda: 2 * room._host_bytes(chosen, DEFAULTS))
    assert (ample - names(), names() - ample) == ({"at steps 512"}, {"at steps 32"})


def test_asvs_grid_does_not_jump_where_a_peer_or_a_machine_is_added(tmp_path):
    name, cases = "suite.bilstm.track_ratio", ["'eager/train'", "'torch/train'"]
    graphs = {"a": [[1, [2, None]], [2, [3, 0.1]], [3, [3, 9]]], "b": [[3, [50, None]]]}
    for machine, points in graphs.items():
        (tmp_path / "graphs" / machine).mkdir(parents=True)
        (tmp_path / "graphs" / machine / f"{name}.json").write_text(json.dumps(points))
    (tmp_path / "index.json").write_text(json.dumps({"benchmarks": {name: {"params": [cases]}}}))
    grid.redraw(tmp_path, lambda implementation: implementation != "torch")
    drawn = json.loads((tmp_path / "graphs/summary" / f"{name}.json").read_text())
    assert dict(drawn) == pytest.approx({1: 1, 2: 1.5, 3: 1.5})


@slow
def test_run_says_the_main_thing_on_one_screen(cli):
    done = cli("run", "--quick")
    assert len(done.stdout.splitlines()) < 20
    assert done.stdout.count("/eager/train") == 3
    assert "sparse_adam_bias_correction" in done.stdout
