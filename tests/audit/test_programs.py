"""The sweep's whole programs, as scripts under the audit."""

import pytest

from rnnbench.checking import repro
from rnnbench_workloads.models.programs import PROGRAMS


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["eager", "to_static", "static"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_whole_program_is_right_under_the_audit(audit, tmp_path, program, mode):
    script = tmp_path / "program.py"
    script.write_text(repro.of_spec("", "programs", {"program": program, "mode": mode}, False))
    assert {"update", "exported"} <= {own["kind"] for own in audit(script).report["results"]}
