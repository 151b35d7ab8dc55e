"""Ordinary scripts. A comment, `# finds FAULT [on MAJOR]`, marks where a faulty one goes wrong."""

import ast
import re
import subprocess
from pathlib import Path

import pytest

from rnnbench.catalogue import plugins
from rnnbench.checking import record
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build

SCRIPTS = Path(__file__).with_name("scripts")
TOGETHER = SCRIPTS / "one_after_another.py"
FAULTY = sorted(SCRIPTS.glob("faulty/*.py"))
RIGHT = sorted(set(SCRIPTS.glob("right/*.py")) - {SCRIPTS / "right/training.py"})
on_both = pytest.mark.parametrize(
    ("target", "release"), [pytest.param("2.6.2", "2.6.2", marks=pytest.mark.slow), (None, "3.3.1")]
)


def mark(script, release):
    """The fault's name, the lines of the marked statement, and whether it shows in every run."""
    text = script.read_text()
    found = re.search(
        r"# finds (\w+)(?: on (\d))?(, in most processes|, on some processors)?", text
    )
    if found[2] not in (None, release[0]):
        return None
    last = text[: found.start()].count("\n") + 1
    starts = (node.lineno for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt))
    return found[1], range(max(n for n in starts if n <= last), last + 1), not found[3]


@on_both
def test_the_audit_can_name_every_silent_fault_on_record(target, release):
    own = (r for r in record.results() if release in r.releases and r.verdict.silent)
    silent = {r.id.subject for r in own if r.id.is_fault}
    assert [name for name in silent if not plugins.registry().faults[name].signs] == []


@on_both
def test_each_fault_is_named_at_its_line(audit, target, release):
    marks = {script: marked for script in FAULTY if (marked := mark(script, release))}
    where = ["--target", target] * bool(target)
    done = audit(*where, TOGETHER, *marks, status=1)
    assert done.report["script_status"] == 0, done.stderr
    for script, (fault, lines, always) in marks.items():
        own = [result for result in done.wrong if result["file"] == str(script)]
        assert {result["fault"] for result in own} == {fault} or not (own or always), script
        assert all(r["line"] in lines and r["remedy"] and r["releases"] for r in own), own


@on_both
def test_right_scripts_pass_and_end_as_they_do_alone(audit, target, release):
    done = audit(*["--target", target] * bool(target), TOGETHER, *RIGHT, status=3)
    passed = (r for r in done.results if r["verdict"] == "pass")
    assert set(map(str, RIGHT)) <= {result["file"] for result in passed}
    others = [(Path(r["file"]).name, r["detail"]) for r in done.results if r["verdict"] != "pass"]
    if release == "2.6.2":
        assert any("cannot repeat the random numbers" in detail for _, detail in others)
        others = [own for own in others if own[0] != "converted.py"]
    assert others == [("long_and_double.py", "rounding alone changes its results by over 10%")]
    with Build(target, Settings()) as build:
        python, environment = build.script_interpreter()
        alone = subprocess.check_output([python, TOGETHER, *RIGHT], env=environment, text=True)
    assert alone.count("digest") >= len(RIGHT) >= 15
    lines = alone.splitlines(keepends=True)
    assert done.stdout.splitlines(keepends=True)[: len(lines)] == lines
