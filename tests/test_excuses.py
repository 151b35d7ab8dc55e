"""An excuse covers one named failure, and what was not run is counted."""

import json
import re

import pytest

import fake_paddle
from helpers import PLUGIN, SUPPORT
from studies.patching import environment_with

GIVES_NAN = "sweep/layers/static/catalogued"
RAGGED = "bilstm/eager/train/ragged"
LARGE_GAP = "faults/softmax_large_gap/eager"
TOY = "faults/toy/eager"


@pytest.fixture
def impostor(tmp_path_factory):
    """As `broken`, with the changes of support/impostors.py, and perhaps another version."""

    def make(*names, version=None):
        patch = f"import impostors; impostors.after_import(*{(version, *names)!r})"
        return environment_with(tmp_path_factory.mktemp("build"), str(SUPPORT), patch)

    return make


def how(result):
    return result["verdict"], result["known"]


def test_a_segfault_does_not_pass_for_a_recorded_nan(cli, impostor):
    done = cli("check", impostor("segfault_for_nan"), "-k", GIVES_NAN, status=(0, 1))
    assert (*how(done.results[GIVES_NAN]), done.returncode) == ("crash", False, 1)


def test_a_crash_in_a_baseline_does_not_excuse_wrong_values(cli, impostor, tmp_path):
    before = cli("check", impostor("segfault_for_nan"), "-k", GIVES_NAN, status=(0, 1))
    assert before.results[GIVES_NAN]["verdict"] == "crash"
    (tmp_path / "report.json").rename(tmp_path / "b.json")
    build = impostor("wrong_values_for_nan")
    done = cli("check", build, "-k", GIVES_NAN, "--baseline", "b.json", status=(0, 1))
    assert (*how(done.results[GIVES_NAN]), done.returncode) == ("wrong", False, 1)


@pytest.fixture
def toy(cli, tmp_path):
    """Check a case that passed in the baseline a.json, and has gone wrong since."""
    fake_paddle.install(tmp_path / "env")
    command = ("check", "env", "--plugin", PLUGIN, "-k", TOY)
    cli(*command, "--json", "a.json", report=False)

    def check(*options, status, planted="wrong"):
        env = {"TOY": planted}
        return cli(*command, *options, status=status, env=env, report="--json" not in options)

    return check


@pytest.mark.parametrize("written", ["a.json", "b.json"])
def test_writing_a_report_does_not_absorb_a_new_fault(toy, tmp_path, written):
    toy("--baseline", "a.json", "--json", written, status=1)
    (result,) = json.loads((tmp_path / written).read_text())["results"]
    assert (result["id"], *how(result)) == (TOY, "wrong", False)
    toy("--baseline", written, "--json", written, status=1)
    assert how(toy("--baseline", written, status=1).results[TOY]) == ("wrong", False)


def test_an_accepted_fault_is_known_from_then_on_and_no_other(toy):
    toy("--baseline", "a.json", "--accept", status=0)
    toy("--baseline", "a.json", "--json", "a.json", status=0)
    assert how(toy("--baseline", "a.json", status=0).results[TOY]) == ("wrong", True)
    toy("--baseline", "a.json", status=1, planted="other")


def test_accepting_needs_a_baseline(cli):
    assert "--baseline" in cli("check", "-k", LARGE_GAP, "--accept", status=2).stderr


@pytest.mark.parametrize("version", ["3.9.0", "0.0.0"])
def test_a_newer_build_inherits_the_faults_of_the_newest_release(cli, impostor, version):
    done = cli("check", impostor(version=version), "-k", RAGGED, "-k", LARGE_GAP)
    assert done.report["build"]["version"] == version
    assert [how(done.results[case]) for case in (RAGGED, LARGE_GAP)] == [("wrong", True)] * 2
    assert "3.3.1" in done.stdout


def test_a_newer_build_inherits_no_fault_that_fails_differently(cli, impostor):
    build = impostor("known_tensor_slightly_off", version="3.9.0")
    done = cli("check", build, "-k", RAGGED, "-k", LARGE_GAP, status=1)
    assert how(done.results[RAGGED]) == ("wrong", False)
    assert how(done.results[LARGE_GAP]) == ("wrong", True)


def test_whatever_is_known_names_its_faults(cli):
    names = {case.split("/")[1] for case in cli("list", "-k", "faults").results}
    chosen = ("-k", "sweep/sparse_optimisers/eager", "-k", RAGGED, "-k", LARGE_GAP)
    results = cli("check", "3.3.1", *chosen).results
    known = {case: result.get("faults") for case, result in results.items() if result["known"]}
    assert [case for case, faults in known.items() if not faults] == []
    assert {name for faults in known.values() for name in faults} <= names
    assert known[RAGGED] == ["bidirectional_ragged_state"]
    assert known[LARGE_GAP] == ["softmax_large_gap"]


def test_trials_that_were_not_run_are_counted(cli):
    case = "sweep/sparse_optimisers/eager/catalogued"  # its AdamW trials raise or crash
    done = cli("check", "3.3.1", "-k", case, env={"COLUMNS": "200"})
    reasons = done.results[case].get("not_checked")
    assert reasons
    assert all(reason and count > 0 for reason, count in reasons.items())
    total = sum(reasons.values())
    assert re.search(rf"\b{total}\b.*not checked|not checked.*\b{total}\b", done.stdout)
