"""The catalogue and its repro scripts, on real releases."""

import subprocess
import sys

import pytest

from helpers import PLUGIN, case, python_with
from rnnbench.catalogue import cases, plugins
from rnnbench.checking import record
from rnnbench.checking.record import spans
from rnnbench.records.settings import Settings
from studies import known_faults

FAULTS = cases.fault_cases(Settings())
MEMORY = "faults/output_dependent_memory/fluid"


@pytest.mark.parametrize(
    "release",
    [
        pytest.param("1.8.5", marks=pytest.mark.slow),
        pytest.param("2.6.2", marks=pytest.mark.slow),
        None,
    ],
    ids=lambda release: release or "newest",
)
def test_a_stock_release_has_only_its_known_faults(cli, release):
    done = cli("check", *filter(None, [release]))
    verdicts = [result["verdict"] for result in done.results.values()]
    assert verdicts.count("pass") >= 5
    assert verdicts.count("wrong") >= 5
    assert "(known)" in done.stdout
    assert not any(result["newly_fixed"] for result in done.results.values())
    assert not any("control" in result["signature"] for result in done.results.values())
    fixed = {result["verdict"] for name, result in done.results.items() if "/fixed" in name}
    assert fixed == ({"unsupported"} if release == "1.8.5" else {"pass"})


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.6.2", None], ids=lambda release: release or "newest")
def test_our_layers_pass_the_sweep(cli, release):
    done = cli("check", *filter(None, [release]), "-k", "sweep/*/fixed")
    assert [result["verdict"] for result in done.results.values()] == ["pass"] * 4


@pytest.mark.slow
def test_the_founding_fault_across_releases(cli):
    ids = [MEMORY, "dynamic_rnn/fluid/train"]
    done = cli(
        "check",
        "paddlepaddle-tiny==1.6.1",
        "v1.8.5",
        "2.0.2",
        "-k",
        ids[0],
        "-k",
        ids[1],
        "--strict",
        status=1,
    )
    verdicts = [result["verdict"] for result in done.report["results"]]
    assert verdicts == ["error", "error", "pass", "pass", "wrong", "wrong"]
    assert [MEMORY, "error", "pass", "wrong", "(known)"] in [
        line.split() for line in done.stdout.splitlines()
    ]


def test_the_shipped_record_is_made_from_the_stored_verdicts(tmp_path):
    known_faults.regenerate(tmp_path / "known.json")
    assert (tmp_path / "known.json").read_text() == record.FILE.read_text()
    assert all(spans(fault_case.id) for fault_case in FAULTS)


def test_explain(cli):
    said = cli("explain", "output_dependent_memory", report=False).stdout
    assert "issues/21891" in said
    assert "to 2.4.2" in said
    assert case(MEMORY).fault.remedy in said


def test_a_baseline_excuses_only_its_own_faults(cli, tmp_path):
    def check(planted, *more, status):
        return cli(
            "check",
            "--plugin",
            PLUGIN,
            "-k",
            "faults/toy",
            *more,
            status=status,
            env={"TOY": planted},
        )

    check("wrong", "--junit", "junit.xml", status=1)
    assert 'failures="1"' in (tmp_path / "junit.xml").read_text()
    (tmp_path / "report.json").rename(tmp_path / "baseline.json")
    assert check("wrong", "--baseline", "baseline.json", status=0).results["faults/toy/eager"][
        "known"
    ]
    assert "is another" in check("other", "--baseline", "baseline.json", status=1).stdout
    assert "newly fixed" in check("", "--baseline", "baseline.json", status=0).stdout


def test_a_fault_that_comes_and_goes_is_flaky(cli, tmp_path):
    target = python_with(tmp_path / "python", TOY="alternate", TOY_COUNT=tmp_path / "count")
    result = cli("check", target, "--plugin", PLUGIN, "-k", "faults/varying_toy", status=1).report[
        "results"
    ][0]
    assert result["verdict"] == "flaky"
    assert "wrong in 1 of 3 fresh processes" in result["detail"]


def test_a_plugin_from_an_entry_point(cli, tmp_path):
    info = tmp_path / "site" / "toys-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: toys\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rnnbench.plugins]\ntoys = toys\n")
    (info.parent / "toys.py").symlink_to(PLUGIN)
    done = cli("check", "2.6.2", "-k", "nap/*/train", env={"PYTHONPATH": str(info.parent)})
    assert done.results["nap/eager/train"]["verdict"] == "pass"


@pytest.mark.slow
def test_fuzz_finds_shrinks_and_scripts_the_ragged_fault(cli, tmp_path):
    findings = cli("fuzz", "--cases", 300, status=1).report["results"]
    smallest = {"bidirectional": True, "lengths": "ragged", "initial_states": True}
    (found,) = (finding for finding in findings if finding["options"] == smallest)
    shown = subprocess.run(
        [sys.executable, tmp_path / found["repro"]], capture_output=True, text=True
    )
    assert (shown.returncode, "grad weight_hh_l0_reverse" in shown.stderr) == (1, True)


def test_each_silent_fault_of_the_newest_release_says_where_it_is(cli):
    newest = (r for r in record.results() if record.releases()[-1] in r.releases)
    silent = {r.id.subject for r in newest if r.id.is_fault and r.verdict.silent}
    assert [name for name in silent if not plugins.registry().faults[name].cause] == []
    for name, words in [("sparse_padding_row", "makes the case pass"), ("graph_asgd", "was read")]:
        said = " ".join(cli("explain", name, report=False).stdout.split())
        assert plugins.registry().faults[name].cause.file in said
        assert words in said
