"""What release abaf3f9 wrote, in tests/released/abaf3f9. The capture there is of its train.py."""

import json
import shutil

import pytest

from test_released import RELEASED, holds


@pytest.fixture(autouse=True)
def stored(tmp_path):
    """Copy it all to where the command runs, and read a JSON file of the original."""
    shutil.copytree(RELEASED / "abaf3f9", tmp_path, dirs_exist_ok=True)
    return lambda name: json.loads((RELEASED / "abaf3f9" / name).read_text())


def verdicts(results):
    return {result["id"]: result["verdict"] for result in results}


def test_reports_are_published_whole_and_left_as_they_are(cli, stored, tmp_path):
    files = {path: path.read_bytes() for path in tmp_path.glob("results/*/released/*.json")}
    assert "Left out" not in cli("publish", report=False).stdout
    published = json.loads((tmp_path / "results" / "site" / "data.json").read_text())
    assert len(published["reports"]) == 2
    assert holds(published, stored("data.json"))
    assert {path: path.read_bytes() for path in files} == files


def test_a_renewed_baseline_still_excuses_its_faults(cli, stored, tmp_path):
    baseline, before = stored("baseline.json"), (tmp_path / "baseline.json").read_bytes()
    # Only `earlier_results` can excuse the plug-in's fault: no release has it on record.
    expected = verdicts(baseline["results"] + baseline["earlier_results"])
    own = ("--plugin", RELEASED / "plugin.py", *(f"-k{case}" for case in expected))
    done = cli("check", "3.3.1", *own, "--baseline", "baseline.json")
    assert verdicts(done.results.values()) == expected
    assert all(result["known"] for result in done.results.values())
    assert (tmp_path / "baseline.json").read_bytes() == before


def test_a_capture_gets_the_verdicts_of_its_baseline_which_excuses_its_fault(cli, stored):
    own = ("--plugin", "calls.py", "-k", "captured_*")
    done = cli("check", "3.3.1", *own, "--baseline", "captured.json", status=1)
    # That release replayed a sparse table as a dense one on 3.3.1, and so passed it.
    repaired = {"captured_2_embedding_under_adam/eager/train": "wrong"}
    assert (
        verdicts(done.results.values()) == verdicts(stored("captured.json")["results"]) | repaired
    )
    assert done.results["captured_1_lstm/eager/train"]["known"]
