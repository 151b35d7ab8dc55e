import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from helpers import SUPPORT
from studies.patching import environment_with

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["RNNBENCH_PADDLE_INDEX"] = ""
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # each worker would compile Paddle anew
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def broken(tmp_path_factory):
    """Make a virtual environment whose real Paddle is patched by the named sabotage."""

    def make(*sabotages):
        patch = f"import sabotage; sabotage.after_import(*{sabotages!r})"
        return environment_with(tmp_path_factory.mktemp("build"), str(SUPPORT), patch)

    return make


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments, status=0, env=None, report=True):
        file = tmp_path / "report.json"
        file.unlink(missing_ok=True)
        command = [
            sys.executable,
            "-m",
            "rnnbench",
            *map(str, arguments),
            *["--json", str(file)] * report,
        ]
        done = subprocess.run(
            command, cwd=tmp_path, env={**os.environ, **(env or {})}, capture_output=True, text=True
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode in (status if isinstance(status, tuple) else (status,)), (
            done.stdout + done.stderr
        )
        if file.exists():
            done.report = json.loads(file.read_text())
            done.results = {result["id"]: result for result in done.report["results"]}
        return done

    return run


@pytest.fixture(scope="session")
def stock():
    """The Paddle beside the tests, at the tiny size."""
    from rnnbench.records.settings import Settings
    from rnnbench.targets.build import Build

    with Build(None, Settings(size="tiny")) as build:
        yield build


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[1]
