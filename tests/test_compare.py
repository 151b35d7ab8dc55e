"""`compare` and `rank` on real workers. The planted changes are far above any noise."""

import sys
import time
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest

from helpers import PLUGIN, case, python_with
from rnnbench.checking.steps import LoadedModel
from rnnbench.measuring.compare import newly_faulty
from rnnbench.measuring.timing import at_once, in_turn
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.host import usable_cores

NAP = ("--plugin", PLUGIN, "-k", "nap/eager/forward", "--budget", 300, "--threshold", "20%")
HERE = sys.executable


def test_a_slowdown_in_every_format(cli, tmp_path):
    slow = python_with(tmp_path / "slow", TOY_SECONDS=0.02)
    done = cli("compare", HERE, slow, *NAP, "--markdown", "pr.md", "--junit", "junit.xml", status=1)
    (result,) = done.report["results"]
    assert result["verdict"] == "slower"
    assert 1 < result["interval"][0] < result["ratio"] < result["interval"][1]
    assert (result["pairs"] >= 3, result["method"]) == (True, "shared core")  # a sleep counts there
    assert 0.9 < result["memory"]["host_peak_ratio"] < 1.1
    assert "**slower**" in (tmp_path / "pr.md").read_text()
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure").get("message") == "slower"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("planted", "verdict", "words"),
    [
        ("stalls", "slower", ""),
        ("leaks", "heavier", "grows by"),
        ("hoards", "heavier", "% higher"),
    ],
)
def test_what_a_median_hides_fails_the_gate(cli, tmp_path, planted, verdict, words):
    changed = python_with(tmp_path / "changed", TOY=planted)
    (result,) = cli("compare", HERE, changed, *NAP, status=1).report["results"]
    assert result["verdict"] == verdict
    assert words in result["detail"]
    assert (result["tail_ratio"] > 3) == (planted == "stalls")


@pytest.mark.slow
def test_several_threads_are_timed_in_turn(cli):
    (result,) = cli("compare", HERE, HERE, *NAP, "--threads", 2).report["results"]
    assert (result["verdict"], result["method"]) == ("same", "in turn")


def test_a_worker_that_has_grown_too_much_takes_no_more_steps(tmp_path, monkeypatch):
    monkeypatch.setattr("rnnbench.measuring.footprint.available_memory", lambda: 100 * 2**20)
    monkeypatch.setenv("TOY", "leaks")
    with Build(None, Settings(plugins=(PLUGIN,))) as build, build.worker() as worker:
        model = LoadedModel(worker, case("nap/eager/forward", PLUGIN), build.settings)
        (sample,) = at_once([model], 600, usable_cores()[0])
    assert 60 < len(sample.times) < 200  # a tenth of that memory is 80 steps' leaks


@pytest.mark.slow
def test_a_fault_on_both_sides_is_compared_and_marked(cli):
    (result,) = cli("compare", HERE, HERE, *NAP, env={"TOY": "wrong"}).report["results"]
    assert (result["verdict"], result["wrong"]) == ("same", True)


def test_a_newly_wrong_build_is_incorrect_however_fast(cli, tmp_path):
    cheat = python_with(tmp_path / "cheat", TOY="wrong", TOY_SECONDS=0)
    results = cli("compare", HERE, cheat, *NAP, "-k", "faults/toy", status=1).report["results"]
    assert [(r["verdict"], r["ratio"]) for r in results] == [("incorrect", None)] * 2


def test_a_build_that_goes_wrong_only_while_it_is_timed_is_incorrect(cli, tmp_path):
    tiring = python_with(tmp_path / "tiring", TOY="tires")
    (result,) = cli("compare", HERE, tiring, *NAP, status=1).report["results"]
    assert result["verdict"] == "incorrect"
    assert "twice (on a later step)" in result["detail"]


def test_an_error_message_stays_text_in_markdown(cli, broken, tmp_path):
    cli(
        "compare",
        HERE,
        broken("raises"),
        "-k",
        "bilstm/eager/forward",
        "--size",
        "tiny",
        "--markdown",
        "pr.md",
        status=1,
    )
    assert (
        r"`` error: RuntimeError: <script>[bold]$x$ \| `planted` ``"
        in (tmp_path / "pr.md").read_text()
    )


def test_too_little_time_is_inconclusive_and_the_profile_names_the_operator(cli, broken):
    options = ("-k", "bilstm/eager/forward", "--size", "tiny", "--budget", 3, "--profile")
    heavier = ("--memory-threshold", "100%")  # 3.3.1 is, than 2.6.2
    done = cli("compare", "2.6.2", broken("slow_operator"), *options, *heavier, status=3)
    (result,) = done.report["results"]
    assert result["verdict"] == "inconclusive"
    assert result["profile"]["operators"][0]["name"] in ("erf", "cumsum")
    assert done.report["differences"]["version"][0] == "2.6.2"


def test_a_step_taken_after_the_other_side_has_stopped_does_not_count(stock):
    with stock.worker(fresh=True) as a, stock.worker(fresh=True) as b:
        models = [LoadedModel(w, case("bilstm/eager/forward"), stock.settings) for w in (a, b)]
        # The second begins a fourth step just before the end, and the first does not.
        for model, lengths in zip(models, ([0.1, 0.1, 0.5], [0.1, 0.1, 0.1, 2]), strict=True):
            own = iter(lengths)
            model.step = lambda *_, own=own: time.sleep(seconds := next(own)) or seconds
        samples = at_once(models, 0.01, usable_cores()[0])
    assert [sample.times for sample in samples] == [[0.1, 0.1, 0.5], [0.1, 0.1, 0.1]]


def test_equal_steps_do_not_keep_their_places_behind_each_other(stock):
    starts = [], []
    with stock.worker(fresh=True) as a, stock.worker(fresh=True) as b:
        models = [LoadedModel(w, case("bilstm/eager/forward"), stock.settings) for w in (a, b)]
        for model, own in zip(models, starts, strict=True):
            model.step = lambda *_, own=own: own.append(time.monotonic()) or time.sleep(0.01) or 1
        at_once(models, 0, usable_cores()[0], least=200)
    places = np.interp(starts[1], starts[0], range(len(starts[0]))) % 1
    assert np.histogram(places, 4, (0, 1))[0].min() > 5


def test_what_counts_as_newly_faulty():
    def wrong(*tensors, known=False):
        return Outcome(
            verdict=Verdict.WRONG,
            known=known,
            signature=Signature(tensors=dict.fromkeys(tensors, (1.0, 0.5))),
        )

    assert newly_faulty(Outcome(verdict=Verdict.PASS), wrong("a", known=True))
    assert newly_faulty(wrong("a", known=True), wrong("a", "b"))
    assert not newly_faulty(wrong("a"), wrong("a"))
    assert not newly_faulty(wrong("a"), Outcome(verdict=Verdict.PASS))


def test_steps_are_balanced_and_the_idle_worker_is_stopped(stock):
    turns, models = [], []
    with stock.worker(fresh=True) as a, stock.worker(fresh=True) as b:
        for name, worker, other in (("a", a, b), ("b", b, a)):
            models.append(LoadedModel(worker, case("bilstm/eager/forward"), stock.settings))

            def ask(command, name=name, real=worker.ask, idle=psutil.Process(other.pid), **given):  # noqa: B008
                seconds = real(command, **given)
                for _ in range(1000 if command == "step" else 0):
                    if idle.status() == psutil.STATUS_STOPPED:
                        turns.append(name)
                        break
                return seconds

            worker.ask = ask
        in_turn(models, 0, least=60)
    assert {"".join(turns[n : n + 4]) for n in range(0, 120, 4)} == {"abba", "baab"}


@pytest.mark.slow
def test_rank(cli):
    done = cli("rank", "-k", "bilstm/[ft][io][xr]*/train/ragged", "--size", "tiny", "--budget", 1)
    *right, eager = done.report["results"]
    assert (eager["id"], eager["verdict"], eager["ratio"]) == (
        "bilstm/eager/train/ragged",
        "wrong",
        1,
    )
    assert {result["path"] for result in right} == {"tuned", "nn.LSTM"}
    for result in right:
        assert abs(result["seconds"] / eager["seconds"] - result["ratio"]) < 1e-9
        assert result["interval"][0] < result["ratio"] < result["interval"][1]
        assert result["items_per_second"] == 9 / result["seconds"]
        assert result["floor_ratio"] > 1
