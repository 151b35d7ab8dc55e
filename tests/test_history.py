"""`history` on real releases, and asv's own commands on what it stores."""

import json
import math
import shutil
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from helpers import PLUGIN, asv, git, write_wheel
from rnnbench.asv import timeline, writer
from rnnbench.asv.files import ResultFile
from rnnbench.operations import selection
from rnnbench.operations.merge import merge
from rnnbench.records.build import Machine
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.place import History, Place
from rnnbench.records.settings import Conditions, Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results import archive
from rnnbench.results.places import conditions_name, place_of_build
from rnnbench.results.store import Store
from rnnbench.targets import host, series

MEMORY = "faults/output_dependent_memory/fluid"
TWO = ("history", "1.8.5..2.0.2", "--milestones", "--size", "tiny")
JOB = (*TWO, "--reference", "none", "-k", MEMORY, "-k", "dynamic_rnn/fluid")


def contents(results):
    """What was measured and what asv has of it, without the figures."""
    found = {}
    for path in results.glob("runs/*/*.json"):
        stored = json.loads(path.read_text())["results"]
        found[path.name] = [(r["id"], r["verdict"], bool(r.get("seconds"))) for r in stored]
    for path in results.glob("paddle/*/*-*.json"):
        found[path.name] = {
            (name, case)
            for name, (values, (cases,), *_) in json.loads(path.read_text())["results"].items()
            for value, case in zip(values, cases, strict=True)
            if value and value > 0
        }
    return found


@pytest.mark.slow
def test_killed_or_in_shards_a_history_ends_with_the_same_results(cli, tmp_path):
    cli(*JOB)
    whole = contents(tmp_path / "results")
    assert len(whole) == 4

    command = [sys.executable, "-m", "rnnbench", *JOB, "--results", "killed"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("killed/runs/*/*.json")):
            time.sleep(0.02)
        process.kill()
    assert contents(tmp_path / "killed") != whole
    (book,) = tmp_path.glob("killed/runs/*/*.json")
    first = json.loads(book.read_text())["results"][0]
    cli(*JOB, "--results", "killed")
    assert contents(tmp_path / "killed") == whole
    assert first in json.loads(book.read_text())["results"]

    for shard in "12":
        cli(*JOB, "--shard", f"{shard}/2", "--results", shard)
        assert len(contents(tmp_path / shard)) == 2
    cli("merge", "1", "2", "--results", "merged", report=False)
    assert contents(tmp_path / "merged") == whole

    for folder in ("results", "merged"):
        config = tmp_path / folder / "paddle.conf.json"
        lines = asv(config, "compare", "1.8.5", "2.0.2").splitlines()
        assert any(line.startswith("| +") and MEMORY[7:] in line for line in lines)
        assert "track_host_memory" in asv(config, "show", "2.0.2")
    asv(config, "publish")
    graphs = list(tmp_path.glob("merged/.asv/paddle-html/graphs/arch*/**/suite.faults.*.json"))
    assert [len(json.loads(graph.read_text())) for graph in graphs] == [2]

    # What is done is not even installed again.
    cli(*JOB, env={"RNNBENCH_CACHE": str(tmp_path / "empty")})
    assert not (tmp_path / "empty" / "builds").exists()

    book.write_text("{")
    assert book.name in cli(*JOB, "--results", "killed", status=3).stderr
    assert book.read_text() == "{"


@pytest.mark.slow
def test_merging_keeps_what_either_side_added(cli, tmp_path):
    def add(name, folder):
        cli("history", "1.8.5", "--verdicts", "-k", f"faults/{name}/fluid", "--results", folder)

    add("bpr_large_gap", "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    add("output_dependent_memory", "a")
    add("shared_operand_gradient", "b")
    cli("merge", "b", "--results", "a", report=False)
    assert [len(found) for found in contents(tmp_path / "a").values()] == [3, 3]

    config = tmp_path / "a" / "paddle.conf.json"
    asv(config, "machine", "--yes")
    asv(config, "run", "1.8.5^!", "-b", "integer_id_reshape/fluid", RNNBENCH_SIZE="tiny")
    assert [len(found) for found in contents(tmp_path / "a").values()] == [4, 4]


@pytest.mark.slow
def test_a_speed_change_is_confirmed_and_published(cli, tmp_path):
    nap = ("--plugin", PLUGIN, "-k", "nap/eager/forward", "--reference", "1.8.5")
    said = cli(*TWO, *nap, "--confirm", env={"TOY_SLOW_ON": "2.0.2"}).stdout
    assert said.split()[-1] == "slower"
    cli("publish", report=False)
    page = (tmp_path / "results" / "site" / "regressions.html").read_text()
    assert '<span class="badge slower">confirmed' in page
    assert "wheel paddlepaddle → paddlepaddle-gpu" in page


def test_a_partly_done_build_is_not_done_and_a_timeout_is_tried_again(cli):
    toy = ("history", "1.8.5", "--verdicts", "--plugin", PLUGIN, "-k", "nap/eager/forward")
    slow = {"TOY_SECONDS": "0.6"}
    assert (
        cli(*toy, "--timeout", 0.3, env=slow, status=1).report["results"][0]["verdict"] == "timeout"
    )
    done = cli(*toy, "-k", "faults/toy", "--new", env=slow)
    assert [result["verdict"] for result in done.report["results"]] == ["pass", "pass"]
    assert cli(*toy, "--new").report["results"] == []


def test_a_replaced_wheel_does_not_inherit_the_old_ones_results(stock, tmp_path):
    def place(text):
        write_wheel(tmp_path, "0.0.0", {"paddle.py": text})
        return series.of_wheels(None, None, tmp_path)[0].place

    store = Store(tmp_path, stock.settings)
    store.add(place("old"), Outcome(id=MEMORY, verdict=Verdict.PASS, key="k"), stock.record)
    assert list(store.results(place("old"))) == ["k"]
    assert store.results(place("new")) == {}


def test_a_fault_survives_passes_elsewhere_and_older_passes(stock, tmp_path, monkeypatch):
    def add(folder, machine, verdict, date):
        monkeypatch.setenv("RNNBENCH_MACHINE", machine)
        outcome = Outcome(id=MEMORY, verdict=Verdict(verdict), date=f"{date}-01")
        place = Place(history=History.BUILDS, label="mine")
        Store(tmp_path / folder, stock.settings).add(place, outcome, stock.record)

    add("ours", "a", "crash", "2026-02")
    add("theirs", "a", "pass", "2026-01")
    add("theirs", "b", "pass", "2026-03")
    assert merge([tmp_path / "theirs"], tmp_path / "ours").problems == []
    (column,) = (c for c in archive.read(tmp_path / "ours").columns() if c.label == "mine")
    assert column.verdict(MEMORY) == "crash"


def test_a_pass_on_inputs_that_hide_a_fault_is_not_shown(stock, tmp_path):
    tried = {
        "broken": {"tiny": "pass", "large": "wrong"},
        "mended": {"tiny": "pass", "large": "pass"},
        "unproven": {"tiny": "pass"},
    }
    for label, verdicts in tried.items():
        for size, verdict in verdicts.items():
            outcome = Outcome(
                id="toy/eager/train",
                verdict=Verdict(verdict),
                signature=Signature(inputs={size: 1}),
            )
            place = Place(history=History.BUILDS, label=label)
            Store(tmp_path, Settings(size=size)).add(place, outcome, stock.record)
    shown = {c.label: c.verdict("toy/eager/train") for c in archive.read(tmp_path).columns()}
    assert [shown[label] for label in tried] == ["wrong", "pass", "unsupported"]


def test_a_patched_build_is_not_filed_as_the_release(stock):
    build = replace(stock.describe(), target="3.3.1")
    assert place_of_build(build).label == "3.3.1"
    assert place_of_build(replace(build, commit="f" * 40)).label == "3.3.1 (ffffffff)"


def test_asv_results_of_one_commit_are_joined(tmp_path):
    for name, values in (("ours", [1, math.nan]), ("theirs", [2, 3])):
        rows = {"suite.x.track_time": [values, [["'a'", "'b'"]], "v"]}
        (tmp_path / name).write_text(
            json.dumps({"version": 2, "commit_hash": "", "params": {}, "results": rows})
        )
    writer.join(tmp_path / "theirs", tmp_path / "ours")
    assert ResultFile.read(tmp_path / "ours").rows()["suite.x.track_time"].values == {
        "'a'": 1,
        "'b'": 3,
    }


def test_a_commit_keeps_its_hash_when_a_build_arrives_before_it(tmp_path):
    labels = {"2": "two", "3": "--upload-pack=$(x) ..<b>.lock", "1": "one"}
    places = [
        Place(history=History.BUILDS, label=label, version=version)
        for version, label in labels.items()
    ]
    found = []
    for count in (2, 3):
        timeline.write_repository(tmp_path / "git", History.BUILDS, places[:count])
        found.append(git(tmp_path / "git", "rev-list", timeline.BRANCH).split())
    assert found[1] == [*found[0], timeline.commit_hash(places[2])]


def test_machines_that_share_a_name_share_no_file():
    settings = Conditions()
    generations = [f"cpu family\t: {n}\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n" for n in (25, 26)]
    one, another = (Machine(machine="m", cpu=host.processor_in(cpuinfo)) for cpuinfo in generations)
    assert one.cpu == "AMD EPYC (family 25, model 17)"
    assert conditions_name(one, settings) != conditions_name(another, settings)


def test_milestones_and_shards():
    points = selection.milestones(series.of_releases("2.5.0", "3.1.1", Settings()))
    assert [point.label for point in points] == ["2.5.2", "2.6.2", "3.0.0", "3.1.0", "3.1.1"]
    shares = [points[selection.shard(f"{n}/3")] for n in (1, 2, 3)]
    assert sorted((p for share in shares for p in share), key=points.index) == points


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--shard", "0/2"], "I from 1 to N"),
        (["1.8.5...2.0.2"], "FIRST..LAST"),
        (["--wheels", "."], "no wheels"),
        (["--repo", "."], "one of --onto and --build"),
        (["--repo", ".", "--build", "true"], "name the first commit"),
    ],
)
def test_wrong_usage(cli, arguments, remedy):
    assert remedy in cli("history", *arguments, status=2).stderr
