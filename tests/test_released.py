"""What release 6a7df48 wrote, and what users wrote against it, in tests/released."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import asv, git
from studies import calibrate

RELEASED = Path(__file__).with_name("released")


def holds(new, old):
    """Fields may have been added, but none lost or changed."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(RELEASED / "results", tmp_path / "results")


@pytest.mark.slow
def test_the_program_and_its_plug_in_run(tmp_path):
    command = [sys.executable, RELEASED / "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_reports_and_comparisons_are_published_whole_and_left_as_they_are(cli, results):
    stored = {path: path.read_bytes() for path in results.glob("*/released/*.json")}
    assert "Left out" not in cli("publish", report=False).stdout
    published = json.loads((results / "site" / "data.json").read_text())
    assert holds(published, json.loads((RELEASED / "data.json").read_text()))
    assert 'slower">confirmed' in (results / "site" / "regressions.html").read_text()
    assert {path: path.read_bytes() for path in stored} == stored


def test_merged_into_an_empty_folder_they_give_the_same_asv_files(cli, results, tmp_path):
    from rnnbench.asv.files import ResultFile, result_paths

    cli("merge", results, "--results", "again", report=False)
    for path in result_paths(results / "paddle"):
        again = ResultFile.read(tmp_path / "again" / path.relative_to(results)).rows()
        for name, row in ResultFile.read(path).rows().items():
            assert again[name].version == row.version
            assert {c: v for c, v in row.values.items() if v}.items() <= again[name].values.items()


def test_a_baseline_still_excuses_its_faults(cli):
    own = ("--plugin", RELEASED / "plugin.py", "-k", "faults/off_by_one")
    done = cli("check", *own, "--baseline", RELEASED / "baseline.json")
    assert done.results["faults/off_by_one/eager"]["known"]


@pytest.mark.slow
def test_publishing_renews_the_generated_configuration_for_plain_asv(cli, results):
    cli("publish", report=False)
    config = results / "paddle.conf.json"
    assert "track_time" in asv(Path(config), "show", "1.8.5")
    asv(Path(config), "machine", "--yes")
    said = asv(Path(config), "run", "1.8.5^!", "-b", "bpr_large_gap/fluid", RNNBENCH_SIZE="tiny")
    assert "failed" not in said
    assert len(list(results.glob("runs/*/1.8.5-*"))) == 2


def test_the_calibration_log_is_read(capsys):
    calibrate.show(RELEASED / "calibration.jsonl")
    assert "'same': 1" in capsys.readouterr().out


def test_a_saved_sparse_adam_trains_on():
    import paddle

    from rnnbench_kernels import nn

    saved, table = paddle.load(str(RELEASED / "sparse_adam.pdopt")), nn.SparseEmbedding(4, 2)
    adam = nn.SparseAdam([table], 0.1)
    table.set_state_dict(saved["table"])
    adam.set_state_dict(saved["adam"])
    (table(paddle.to_tensor([0, 1, 3])) ** 2).sum().backward()
    adam.step()
    as_that_release_went_on = [0.8145076, 0.7197757, 0.9255863, 0.9361187]
    np.testing.assert_allclose(table.weight.numpy()[:, 0], as_that_release_went_on, rtol=1e-6)


def test_a_sparse_adam_with_a_schedule_and_another_parameter_trains_on():
    import paddle

    from rnnbench_kernels import nn

    saved = paddle.load(str(RELEASED / "abaf3f9" / "sparse_adam.pdopt"))
    table, bias = nn.SparseEmbedding(4, 2), paddle.create_parameter([2], "float32")
    adam = nn.SparseAdam([table], paddle.optimizer.lr.StepDecay(0.1, 1, 0.5), parameters=[bias])
    table.set_state_dict(saved["table"])
    bias.set_value(saved["bias"])
    adam.set_state_dict(saved["adam"])
    ((table(paddle.to_tensor([0, 1, 3])) + bias) ** 2).sum().backward()
    adam.step()
    as_that_release_went_on = [0.8786603, 0.8254043, 0.9627932, 0.9840297, 0.8251908, 0.8251908]
    found = [*table.weight.numpy()[:, 0], *bias.numpy()]
    np.testing.assert_allclose(found, as_that_release_went_on, rtol=1e-6)


@pytest.mark.slow
def test_a_run_in_a_clone_changes_no_tracked_file(cli, repository, tmp_path):
    for name in [".gitignore", *git(repository, "ls-files", "results").splitlines()]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(repository / name, tmp_path / name)
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "as cloned")
    cli("run", "--quick", "-k", "bilstm/eager/forward", "-k", "faults/frozen_weight/eager")
    assert git(tmp_path, "status", "--porcelain", "--untracked-files=no") == ""
    assert "track_time" in asv(tmp_path / "results" / "paddle.conf.json", "show", "2.6.2")
