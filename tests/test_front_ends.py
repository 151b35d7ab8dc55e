"""Real asv and real pytest-benchmark."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from helpers import case, git
from rnnbench.targets import cache

LAYERS = "kernels/rnnbench_kernels/_layers.py"
GATE = ("--benchmark-compare", "--benchmark-compare-fail=mean:50%")


def run(folder, *command, status=0, **variables):
    env = {**os.environ, **variables}
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def asv(folder, *command, **options):
    # asv keeps its machine file in the home folder, and everything else must stay where it is.
    (folder / "asv_here.py").write_text(
        "import asv.main, asv.machine\n"
        f"place = staticmethod(lambda: {str(folder / 'machines.json')!r})\n"
        "asv.machine.MachineCollection.get_machine_file_path = place\n"
        "raise SystemExit(asv.main.main())\n"
    )
    return run(folder, "asv_here", *command, **options)


def asv_task(folder, *chosen, status=0):
    quick = {
        "RNNBENCH_SIZE": "tiny",
        "RNNBENCH_KERNELS": "ops",
        "RNNBENCH_CACHE": str(cache.root()),
    }
    return run(folder, "nox", "-s", "asv", "--", *chosen, status=status, HOME=str(folder), **quick)


@pytest.fixture
def clone(repository, tmp_path):
    folder = tmp_path / "clone"
    for name in git(
        repository, "ls-files", "--cached", "--others", "--exclude-standard"
    ).splitlines():
        if not name.startswith("results/") and (repository / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(repository / name, folder / name)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "sound")
    asv(folder, "machine", "--yes")
    return folder


@pytest.mark.slow
def test_a_commit_that_breaks_the_kernels_is_a_regression_in_asv(clone):
    source = (clone / LAYERS).read_text()
    assert "    return out, tuple(" in source
    (clone / LAYERS).write_text(
        source.replace("    return out, tuple(", "    return out * 1.002, tuple(")
    )
    git(clone, "commit", "-am", "broken")
    quick = {"RNNBENCH_SIZE": "tiny", "RNNBENCH_KERNELS": "ops"}
    said = asv(
        clone,
        "continuous",
        "-e",
        "-b",
        r"bilstm.*'fixed/forward'",
        "HEAD~",
        "HEAD",
        status=2,
        **quick,
    )
    assert "NewFault: bilstm/fixed/forward: wrong" in said

    values = {}
    for name in ("HEAD~", "HEAD"):
        (file,) = (clone / "results" / "suite").rglob(git(clone, "rev-parse", name)[:8] + "*")
        rows = json.loads(file.read_text())["results"]
        at = rows["suite.bilstm.track_time"][1][0].index("'fixed/forward'")
        values[name] = {
            key.rpartition(".")[2]: (row[0] or [None] * 99)[at] for key, row in rows.items()
        }
    before, after = values.values()
    assert (before["track_correctness"], after["track_correctness"]) == (1, 3)
    assert min(before["track_time"], before["track_ratio"], before["track_host_memory"]) > 0
    assert not (after["track_time"] or 0) > 0
    assert after["track_time_when_wrong"] > 0

    assert not git(clone, "status", "--porcelain", "--untracked-files=no")
    asv(clone, "publish")
    regressions = json.loads((clone / ".asv" / "html" / "regressions.json").read_text())[
        "regressions"
    ]
    assert "suite.bilstm.track_correctness('fixed/forward')" in [entry[0] for entry in regressions]

    assert "Left out" not in run(clone, "rnnbench", "publish")
    page = (clone / "results" / "site" / "workload-bilstm.html").read_text()
    assert "</code> broken" in page
    assert 'href="asv/suite/index.html"' in page


@pytest.mark.slow
def test_the_asv_task_fails_on_a_wrong_result(clone):
    source = (clone / LAYERS).read_text()
    (clone / LAYERS).write_text(
        source.replace("    return out, tuple(", "    return out * 1.002, tuple(")
    )
    git(clone, "commit", "-am", "broken")
    chosen = ("HEAD^!", "-e", "-b", r"bilstm.track_time.*'fixed/forward'")
    said = asv_task(clone, *chosen, status=1)
    assert "bilstm/fixed/forward: wrong" in said


@pytest.mark.slow
def test_the_asv_task_confirms_a_commit_that_slows_the_kernels(clone):
    slow_down(clone)
    git(clone, "commit", "-am", "slow")
    chosen = ("ALL", "-b", r"bilstm.track_ratio.*'fixed/forward'")
    said = asv_task(clone, *chosen)
    assert "bilstm/fixed/forward: slower" in said
    run(clone, "rnnbench", "publish")
    assert 'slower">confirmed' in (clone / "results" / "site" / "regressions.html").read_text()


@pytest.mark.slow
def test_only_a_declared_version_cuts_a_line_in_asv(clone):
    def versions():
        asv(clone, "run", "--python=same", "--bench", "just-discover")
        index = json.loads((clone / "results" / "suite" / "benchmarks.json").read_text())
        return {
            name.split(".")[1]: entry["version"] for name, entry in index.items() if "." in name
        }

    before = versions()
    assert before["bilstm"] == case("bilstm/eager/train").workload.version
    package = clone / "workloads" / "rnnbench_workloads"
    with (package / "runners" / "eager.py").open("a") as file:
        file.write("# a comment\n")
    with (package / "sparse_bpr" / "__init__.py").open("a") as file:
        file.write('WORKLOAD = Workload(**{**vars(WORKLOAD), "version": "next"})\n')
    after = versions()
    assert [name for name in before if before[name] != after[name]] == ["sparse_bpr"]
    assert "No problems found" in asv(clone, "check", "--python=same")


@pytest.mark.slow
def test_asv_reads_what_run_stores(cli, tmp_path):
    from asv.results import iter_results

    for chosen in ("sparse_bpr/eager/forward", "sparse_bpr/eager/train"):
        report = cli("run", "--quick", "-k", chosen).report
    (stored,) = iter_results(str(tmp_path / "results" / "paddle"))
    assert stored.commit_hash == git(tmp_path / "results/.asv/paddle.git", "rev-parse", "3.3.1")
    both = [["'eager/forward'", "'eager/train'"]]
    assert stored.get_result_value("suite.sparse_bpr.track_correctness", both) == [1, 3]
    wrong_times = stored.get_result_value("suite.sparse_bpr.track_time_when_wrong", both)
    assert wrong_times[1] == report["results"][0]["seconds"]


@pytest.mark.slow
def test_pytest_benchmark_checks_saves_and_compares(repository, broken, tmp_path):
    def bench(*options, target=sys.executable, **expected):
        chosen = f"{repository}/benchmarks/test_workloads.py::test_step[bilstm/eager/forward]"
        brief = ("--benchmark-max-time=0.1", "-p", "no:cacheprovider")
        variables = {"RNNBENCH_SIZE": "tiny", "RNNBENCH_TARGET": target, "PYTEST_XDIST_WORKER": ""}
        variables["RNNBENCH_REFERENCE"] = sys.executable
        return run(tmp_path, "pytest", chosen, *brief, *options, **expected, **variables)

    bench("--benchmark-autosave")
    (saved,) = json.loads(next(tmp_path.glob(".benchmarks/*/*.json")).read_text())["benchmarks"]
    assert saved["group"] == "bilstm/forward"
    assert saved["extra_info"]["verdict"] == "pass"
    assert saved["extra_info"]["memory"]["host_peak"] > 0
    assert saved["extra_info"]["build"]["commit"]
    assert "has failed PercentageRegressionCheck" in bench(
        *GATE, target=broken("slow_operator"), status=1
    )
    assert "got nan" in bench(target=broken("one_nan"), status=1)


def slow_down(clone):
    nap = "    __import__('time').sleep(0.02)\n    return out, tuple("
    (clone / LAYERS).write_text((clone / LAYERS).read_text().replace("    return out, tuple(", nap))


def gate_in(clone, case_id, *options, status=0, **variables):
    chosen = f"benchmarks/test_workloads.py::test_step[{case_id}]"
    own = {"RNNBENCH_SIZE": "tiny", "RNNBENCH_KERNELS": "ops", "PYTEST_XDIST_WORKER": ""}
    own.update(RNNBENCH_TARGET=sys.executable, PYTHONPATH=str(clone / "kernels"), **variables)
    return run(clone, "pytest", chosen, *options, status=status, **own)


@pytest.mark.slow
def test_the_twin_of_a_saved_run_keeps_its_kernels_through_later_commits(clone):
    gate_in(clone, "bilstm/fixed/forward", "--benchmark-autosave")
    (file,) = clone.glob(".benchmarks/*/*.json")
    (saved,) = json.loads(file.read_text())["benchmarks"]
    yardstick = saved["extra_info"]["yardstick"]
    assert (yardstick["target"], yardstick["implementation"]) == ("3.3.1", "fixed")
    assert yardstick["commit"] == git(clone, "rev-parse", "HEAD")

    slow_down(clone)
    git(clone, "commit", "-am", "slow")
    assert "Performance has regressed" in gate_in(clone, "bilstm/fixed/forward", *GATE, status=1)

    file.write_text(file.read_text().replace(yardstick["commit"], "0" * 40))
    assert "Fetch it" in gate_in(clone, "bilstm/fixed/forward", *GATE, status=3)
    file.write_text(file.read_text().replace('"yardstick"', '"other"'))
    assert "has raw times" in gate_in(clone, "bilstm/fixed/forward", *GATE, status=2)


@pytest.mark.slow
def test_an_edited_plug_in_is_not_timed_beside_its_edited_self(clone):
    plugin, chosen = clone / "studies" / "planted.py", "planted_bilstm/eager/forward"
    gate_in(clone, chosen, "--benchmark-autosave", RNNBENCH_PLUGINS=str(plugin))
    plugin.write_text(plugin.read_text().replace("        sound()\n", "        sound()\n" * 3))
    said = gate_in(clone, chosen, *GATE, status=1, RNNBENCH_PLUGINS=str(plugin))
    assert "is not what it was in the saved run" in said


@pytest.mark.slow
def test_asv_times_a_commit_beside_one_on_record(clone):
    git(clone, "commit", "--allow-empty", "-m", "the same")
    quick = {"RNNBENCH_SIZE": "tiny", "RNNBENCH_KERNELS": "ops"}
    asv(clone, "run", "-b", r"bilstm.track_ratio.*'fixed/forward'", "ALL", **quick)
    files = (clone / "results" / "runs").rglob("*.json")
    results = [json.loads(file.read_text())["results"][0] for file in files]
    first, second = sorted(results, key=lambda own: own["date"])
    assert first["reference"] == second["reference"] == "2.6.2"
    assert first["reference_step_seconds"]
    assert not second["reference_step_seconds"]
    ratio = second["reference_ratio"] / first["reference_ratio"]
    assert second["seconds"] / first["seconds"] == pytest.approx(ratio)

    # A change that would reach the twin too must not inherit the old time.
    with (clone / "workloads" / "rnnbench_workloads" / "bilstm" / "fixed.py").open("a") as file:
        file.write("# edited\n")
    asv(clone, "run", "-b", r"bilstm.track_ratio.*'fixed/forward'", "HEAD~^!", **quick)
    files = (clone / "results" / "runs").rglob("*.json")
    assert all(json.loads(f.read_text())["results"][0]["reference_step_seconds"] for f in files)
