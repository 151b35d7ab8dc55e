"""No output overwrites an input, and our own lack of memory is never Paddle's fault."""

import os
import resource
import shutil
import subprocess
import sys

import pytest

from helpers import PLUGIN, case
from rnnbench.checking.check import check
from rnnbench.operations.problems import Problems
from rnnbench.records.settings import Settings
from rnnbench.support import tools
from rnnbench.support.errors import OutOfMemory, UsageError
from rnnbench.targets import memory_limits, pythons
from rnnbench.targets.build import Build
from rnnbench.targets.room import require_room

GIB = 2**30
FAULT = "faults/sparse_momentum/eager"


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "audit --json train.py train.py",
        "audit --junit link train.py",
        "audit --markdown ./package/../train.py -m train",
        "audit --json data.csv train.py data.csv",
        "audit --json hard train.py --data=data.csv",
        "audit --capture calls.py --with-data train.py",
        "audit --capture new.py --json new.py train.py",
        "list --plugin train.py --json train.py",
        "check --plugin package --json package/sizes.json",
        "check a.whl --junit a.whl",
        "check env --json env/bin/python",
        "check --baseline baseline.json --markdown baseline.json",
        "check --json new --junit package/../new",
        "bisect a b --repo . --build sh;build.sh --json build.sh",
        "run --json results/runs/here/a.json",
        "run --output site --json site/data.json",
        "run --junit results/site/index.html",
        "history --junit results/paddle/here/a.json",
        f"repro {FAULT} -o train.py",
        f"repro {FAULT} -o data.csv",
        "fuzz --output linked",
        "publish --output linked",
        "publish --output results/runs",
        "publish --results site/asv --output site",
    ],
)
def test_no_output_overwrites_an_input(cli, tmp_path, line):
    names = "train.py data.csv calls.1.npz a.whl baseline.json build.sh package/__init__.py"
    names += " package/sizes.json results/runs/here/a.json results/paddle/here/a.json"
    write_tree(tmp_path, {**dict.fromkeys(names.split(), "mine = 1"), "env/bin/python": "#!/bin"})
    (tmp_path / "linked").mkdir()
    for link in ("link", "linked/index.html", "linked/fuzz_layers_1.py"):
        (tmp_path / link).symlink_to(tmp_path / "train.py")
    os.link(tmp_path / "data.csv", tmp_path / "hard")
    before = contents(tmp_path)
    assert "would overwrite" in cli(*line.split(), status=2, report=False).stderr
    assert contents(tmp_path) == before


def test_earlier_outputs_are_replaced(cli, tmp_path):
    write_tree(tmp_path, {"list.json": "{}", "empty.py": "", "old.py": "# sweep/layers/eager"})
    cli("list", "cases", "--json", "list.json", report=False)
    assert FAULT in (tmp_path / "list.json").read_text()
    assert '"schema"' in cli("list", "cases", "--json", "/dev/stdout", report=False).stdout
    for name in ("empty.py", "old.py"):
        cli("repro", FAULT, "-o", name, report=False)
        assert (tmp_path / name).read_text().startswith(f"# {FAULT}")


V1 = {
    "proc/self/cgroup": "5:cpu:/other\n4:memory:/jobs/ours\n0::/\n",
    "sys/fs/cgroup/memory/jobs/ours/memory.limit_in_bytes": 2**63 - 4096,
    "sys/fs/cgroup/memory/jobs/ours/memory.usage_in_bytes": 0,
    "sys/fs/cgroup/memory/jobs/memory.limit_in_bytes": 900,
    "sys/fs/cgroup/memory/jobs/memory.usage_in_bytes": 700,
    "sys/fs/cgroup/memory/jobs/memory.stat": "inactive_file 1\ntotal_inactive_file 100\n",
}
V2 = {
    "proc/self/cgroup": "0::/jobs/ours\n",
    "sys/fs/cgroup/jobs/memory.max": "max\n",
    "sys/fs/cgroup/jobs/memory.current": 700,
    "sys/fs/cgroup/jobs/ours/memory.max": 900,
    "sys/fs/cgroup/jobs/ours/memory.current": 700,
    "sys/fs/cgroup/jobs/ours/memory.stat": "anon 600\nactive_file 40\ninactive_file 60\n",
}
CONTAINER = {
    "proc/self/cgroup": "4:memory:/docker/unseen\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 900,
    "sys/fs/cgroup/memory/memory.usage_in_bytes": 600,
}


@pytest.mark.parametrize("files", [V1, V2, CONTAINER], ids=["v1", "v2", "container"])
def test_a_size_beyond_a_cgroups_limit_is_refused(tmp_path, monkeypatch, files):
    write_tree(tmp_path, files)
    monkeypatch.setattr(memory_limits, "ROOT", tmp_path)
    assert memory_limits.available_memory() == 300
    with pytest.raises(UsageError, match="lower --size"):
        require_room([case("bilstm/eager/train")], Settings())


def test_a_size_beyond_ulimit_is_refused():
    done = subprocess.run(
        [sys.executable, "-m", "rnnbench", "check", "-k", "bilstm/eager/train", "--size", "large"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * GIB, 2 * GIB)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "ulimit -v" in done.stderr) == (2, True), done.stderr


def test_very_many_layers_are_refused(cli):
    done = cli("check", "-k", "bilstm/eager/train", "--dim", "layers=100000", status=2)
    assert "lower --size or --dim" in done.stderr


GREEDY = """
import os, pathlib, signal, sys
from rnnbench_workloads import Model, Workload

def asks(inputs, train):
    bytearray(2**60)

def aborts(inputs, train):
    print("terminate called after throwing an instance of 'std::bad_alloc'", flush=True)
    os.abort()

def exhausts(inputs, train):
    raise RuntimeError("ResourceExhaustedError: Fail to alloc memory of 64 size")

def killed(inputs, train):
    os.kill(os.getpid(), signal.SIGKILL)

def culled(inputs, train):
    pathlib.Path(__file__).with_name("proc").joinpath("vmstat").write_text("oom_kill 1")
    killed(inputs, train)

def segfaults(inputs, train):
    os.kill(os.getpid(), signal.SIGSEGV)

WORKLOAD = Workload(
    name="greedy",
    summary="fails",
    sizes={"tiny": {"n": 1}, "standard": {"n": 2}},
    inputs=lambda dims, variant, rng: {},
    reference=lambda inputs, train: {},
    implementations={f.__name__: f for f in (asks, aborts, exhausts, killed, culled, segfaults)},
)
"""


def test_a_failed_allocation_is_a_verdict_only_with_memory_to_spare(tmp_path, monkeypatch):
    write_tree(tmp_path, {"greedy.py": GREEDY, "proc/vmstat": "oom_kill 0"})
    monkeypatch.setattr(memory_limits, "ROOT", tmp_path)
    plugin = str(tmp_path / "greedy.py")

    def verdict(name):
        try:
            return check(build, case(f"greedy/{name}/forward", plugin)).verdict
        except OutOfMemory:
            return None

    names = ("asks", "exhausts", "aborts", "segfaults", "killed")
    with Build(None, Settings(size="tiny", plugins=(plugin,))) as build:
        assert [*map(verdict, names)] == ["error", "error", "crash", "crash", "crash"]
        write_tree(tmp_path, V2)
        assert [*map(verdict, names)] == [None, None, None, "crash", "crash"]
        assert verdict("culled") is None


def test_a_case_that_runs_out_of_memory_is_not_checked_and_others_go_on(cli, tmp_path):
    write_tree(tmp_path, {"greedy.py": GREEDY})
    plugins = "--plugin", "greedy.py", "--plugin", PLUGIN
    chosen = "-k", "greedy/asks/forward", "-k", "nap/eager/forward"
    done = cli("check", *plugins, *chosen, "--size", "standard", status=3)
    assert {name: r["verdict"] for name, r in done.results.items()} == {"nap/eager/forward": "pass"}
    assert "lower --size" in done.report["unchecked"]["greedy/asks/forward"]


def test_a_reference_that_runs_out_of_memory_costs_one_case():
    problems = Problems()
    with problems.on_case("large"):
        bytearray(2**60)
    assert "memory ran out" in problems.unchecked["large"]


@pytest.mark.slow
def test_the_oldest_dependencies_work(tmp_path, repository):
    python = next(pythons.installed(["3.10"]), None) or pytest.skip("needs Python 3.10")
    env = tmp_path / "env"
    tools.run([tools.uv(), "venv", "--no-project", "--python", python, env])

    def rnnbench(*arguments):
        return tools.run([env / "bin/rnnbench", *arguments], {"PYTHONPATH": ""}, tmp_path)

    try:
        install = [tools.uv(), "pip", "install", "--python", env, "--resolution", "lowest-direct"]
        tools.run([*install, "-r", repository / "pyproject.toml", repository])
        assert FAULT in rnnbench("list")
        assert "pass" in rnnbench("check", sys.executable, "-k", "bilstm/eager/forward")
        shutil.copytree(repository / "results", tmp_path / "results")
        assert "Pages: " in rnnbench("publish")
        assert (tmp_path / "results/site/asv/paddle/index.html").exists()
    finally:
        shutil.rmtree(env)
