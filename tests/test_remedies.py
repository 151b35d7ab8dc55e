"""Advice is code: it passes where the fault stands. `studies.remedies` tries older releases."""

import subprocess
import sys

import pytest

from rnnbench.catalogue import cases
from rnnbench.checking import record
from rnnbench.checking.faults import check_remedy
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build

FAULTS = cases.fault_cases(Settings())


@pytest.mark.parametrize(
    "release", ["1.8.5", pytest.param("2.6.2", marks=pytest.mark.slow), "3.3.1"]
)
def test_each_remedy_passes_where_its_fault_stands(release):
    faulty = {r.id for r in record.results() if r.verdict.faulty and release in r.releases}
    chosen = [case for case in FAULTS if case.id in faulty and case.name in case.fault.remedies]
    with Build(release, Settings()) as build:
        outcomes = {case.id: check_remedy(build, case) for case in chosen}
    assert len(outcomes) >= 5
    assert {name: o.detail for name, o in outcomes.items() if o.verdict != "pass"} == {}


def test_no_advice_is_only_words():
    assert [c.id for c in FAULTS if bool(c.fault.remedy) != bool(c.fault.remedies)] == []


def test_the_script_with_the_remedy_passes_and_one_without_its_api_says_so(cli, tmp_path):
    def run(*arguments):
        cli("repro", *arguments, "-o", "script.py", report=False)
        return subprocess.run(
            [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
        )

    assert run("accumulated_over_shapes").returncode == 1
    assert run("accumulated_over_shapes", "--remedy").returncode == 0
    absent = run("bpr_large_gap")
    assert (absent.returncode, "skipped" in absent.stderr) == (3, True)


def test_explain_shows_the_code_or_the_first_right_release(cli):
    said = cli("explain", "accumulated_over_shapes", report=False).stdout
    assert "    def convert_with_open_shape(layer, width):\n" in said
    refused = cli("repro", "overwritten_loop_variable", "--remedy", status=2, report=False).stderr
    assert "no tested way around. In static it is right from 3.0.0b2 on" in refused
