"""Tasks. `./dev nox -s NAME` runs one in the development environment."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

nox.options.default_venv_backend = "none"  # `./dev` has made the one environment that all share
nox.options.sessions = ["lint", "types", "tests"]


def _module(session: nox.Session, *arguments: str) -> None:
    session.run(sys.executable, "-m", *arguments)


@nox.session
def tests(session: nox.Session) -> None:
    _module(session, "pytest", "-n", "2", "--dist", "worksteal", *session.posargs)


@nox.session
def slow(session: nox.Session) -> None:
    """The tests that would take `tests` past a quarter of an hour."""
    _module(session, "pytest", "-n", "2", "--dist", "worksteal", "-m", "slow", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    _module(session, "ruff", "check", ".")
    _module(session, "ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache", external=True)
    if shutil.which("actionlint"):
        session.run("actionlint", external=True)


@nox.session
def types(session: nox.Session) -> None:
    _module(session, "mypy")


@nox.session
def bench(session: nox.Session) -> None:
    """pytest-benchmark on the Paddle here, or on RNNBENCH_TARGET."""
    _module(session, "pytest", "benchmarks", *session.posargs)


@nox.session
def asv(session: nox.Session) -> None:
    """Measure the last commit, or a range, confirm its speed changes, and write asv's site."""
    _module(session, "asv", "machine", "--yes")
    _module(session, "asv", "run", *(session.posargs or ["HEAD^!"]))
    _module(session, "studies.confirm_commits")
    _module(session, "asv", "publish")


@nox.session
def manual(session: nox.Session) -> None:
    """Run the commands that the docs show with their output, and compare the two."""
    _module(session, "studies.manual", *session.posargs)


@nox.session
def publish(session: nox.Session) -> None:
    _module(session, "rnnbench", "publish", *session.posargs)


@nox.session
def gate(session: nox.Session) -> None:
    """Compare the working tree's kernels with a revision's: `-- [REVISION] [compare's options]`."""
    options = list(session.posargs)
    base = options.pop(0) if options and not options[0].startswith("-") else "HEAD"
    if "-k" not in options:
        options += ["-k", "*/fixed*"]
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "kernels.tar")
        tree = f"{base}:kernels/rnnbench_kernels"
        if subprocess.run(["git", "archive", "-o", archive, tree]).returncode:
            session.error(f"{base} is no revision with kernels in it: name a commit or a branch")
        session.run("tar", "-xf", str(archive), "-C", folder, external=True)
        here = sys.executable
        _module(session, "rnnbench", "compare", here, here, "--base-kernels", folder, *options)


@nox.session
def verdicts(session: nox.Session) -> None:
    """Check what results/ lacks on every release, and update the known faults."""
    history = ["rnnbench", "history", "--verdicts", *session.posargs]
    machine = {"RNNBENCH_MACHINE": "reference"}
    session.run(sys.executable, "-m", *history, env=machine, success_codes=[0, 1])
    _module(session, "studies.known_faults")
    _module(session, "studies.whom")


@nox.session
def gpu(session: nox.Session) -> None:
    """The GPU tests, and the main job, into results/: `-- [TARGET] [options]`."""
    arguments = list(session.posargs)
    if not arguments or arguments[0].startswith("-"):
        arguments.insert(0, "paddlepaddle-gpu")
    given = [arguments[n + 1] for n, word in enumerate(arguments[:-1]) if word == "--index-url"]
    chosen = {"RNNBENCH_GPU_TARGET": arguments[0], "RNNBENCH_GPU_INDEX": "".join(given[-1:])}
    session.run(sys.executable, "-m", "pytest", "-m", "gpu", "tests/gpu", env=chosen)
    _module(session, "rnnbench", "run", "--device", "gpu", *arguments)
