import json
import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def audit(tmp_path):
    """Run the real command. `source`, if given, is saved as train.py after the usual imports."""

    def run(*arguments, source=None, status=0, env=None):
        if source:
            imports = "import paddle; from paddle import nn; paddle.seed(0)"
            (tmp_path / "train.py").write_text(imports + textwrap.dedent(source))
        file = tmp_path / "report.json"
        file.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-m", "rnnbench", "audit", "--json", file, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **(env or {})},
            capture_output=True,
            errors="replace",
        )
        assert "rnnbench_worker/audit" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        if file.exists():
            done.report = json.loads(file.read_text())
            done.results = done.report["results"]
            done.wrong = [r for r in done.results if r["verdict"] not in ("pass", "unsupported")]
        return done

    return run
