import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import PLUGIN, SUPPORT, asv, case, git, write_wheel
from rnnbench.measuring.compare import Rule
from rnnbench.operations import bisect
from rnnbench.operations.search import Side, narrow
from rnnbench.records.comparison import Comparison, Profile
from rnnbench.records.outcome import Outcome
from rnnbench.records.place import Place
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Judgement, Verdict
from rnnbench.results.journal import Journal
from rnnbench.support.errors import UsageError
from rnnbench.targets import series


class Judge:
    def __init__(self, culprit, unbuildable=(), lie=None):
        self.culprit, self.unbuildable, self.lie = culprit, unbuildable, lie

    def side(self, index):
        if index in self.unbuildable:
            return "does not build"
        return Side.BAD if (index >= self.culprit) != (index == self.lie) else Side.GOOD

    def confirm(self, good, bad):
        return good < self.culprit <= bad


@given(st.integers(1, 30), st.sets(st.integers(1, 29), max_size=12), st.none() | st.integers(1, 29))
def test_the_culprit_is_always_inside_the_answer(culprit, unbuildable, lie):
    found = narrow(31, Judge(culprit, unbuildable, lie))
    assert found.good < culprit <= found.bad
    if lie is None:
        assert set(range(found.good + 1, found.bad)) == found.skipped.keys() <= unbuildable


def test_ends_that_do_not_differ_a_second_time_blame_nobody():
    assert narrow(2, Judge(culprit=5)) is None


def test_releases_run_in_either_direction():
    labels = [point.label for point in series.of_releases("2.0.0", "1.8.5", Settings())]
    assert labels == ["2.0.0", "2.0.0rc1", "2.0.0rc0", "2.0.0b0", "2.0.0a0", "1.8.5"]


def test_wheels_go_by_version_and_not_by_name(tmp_path):
    for version in ("3.10", "3.2", "3.9", "4"):
        write_wheel(tmp_path, version, {})
    points = series.of_wheels("3.2", "paddlepaddle-3.10-py3-none-any.whl", tmp_path)
    assert [point.label.split("-")[1] for point in points] == ["3.2", "3.9", "3.10"]
    with pytest.raises(UsageError, match="matches 0 wheels"):
        series.of_wheels("3.2", "5", tmp_path)


@pytest.fixture
def simulated(tmp_path, monkeypatch):
    """Bisect builds whose times are given, noting each measurement."""
    monkeypatch.setenv("RNNBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(bisect.Build, "describe", lambda build: {})
    right = Outcome(id=case("bilstm/eager/train").id, verdict=Verdict.PASS)
    monkeypatch.setattr(bisect, "check", lambda build, case: right)
    measured = []

    def run(times, interrupt_at=None, versions=None):
        def compare(base, new, case, rule, memory):
            if len(measured) == interrupt_at:
                raise KeyboardInterrupt
            measured.append((base.label, new.label))
            ratio = times[int(new.label)] / times[int(base.label)]
            verdict = (
                "same"
                if abs(ratio - 1) < rule.threshold * 2 / 3
                else "slower"
                if ratio > 1
                else "faster"
            )
            return Comparison(
                id=case.id, base=right, new=right, verdict=Judgement(verdict), ratio=ratio
            )

        def operators(base, new, case):
            return Profile(note=f"{base.label} to {new.label}")

        monkeypatch.setattr(bisect, "compare", compare)
        monkeypatch.setattr(bisect.differences, "operators", operators)
        places = map(Place.of_release, versions or map(str, range(len(times))))
        points = [series.ready(place, str(n)) for n, place in enumerate(places)]
        with contextlib.closing(Journal(resume=True)) as journal:
            result = bisect.Bisector(points, case(right.id), Settings(), Rule(), journal).run()
        journal.discard()
        return result

    run.measured = measured
    return run


def test_a_search_by_time_resumes(simulated):
    times = [1.0] * 11 + [1.05] * 5
    with pytest.raises(KeyboardInterrupt):
        simulated(times, interrupt_at=3)
    result = simulated(times)
    assert (result.last_good, result.first_bad, result.exact, result.status) == (
        "10",
        "11",
        True,
        1,
    )
    assert len(simulated.measured) == len(set(simulated.measured)) == 6
    assert result.profile.note == "10 to 11"


def test_no_build_is_blamed_for_no_change_or_a_gradual_one(simulated):
    assert (simulated([1.0] * 8).first_bad, simulated([1.0] * 8).change) == (None, "none")
    gradual = simulated([1.01**n for n in range(16)])
    assert not gradual.exact
    assert len(gradual.suspects) >= 7


def test_builds_of_one_day_on_an_index_are_all_suspects(simulated):
    versions = ["3.3.1", "3.3.1.post20270105+a", "3.3.1.post20270105+b", "3.3.1.post20270106+c"]
    result = simulated([1, 1, 1, 2], versions=versions)
    assert (result.suspects, result.exact) == ((versions[1], versions[3]), False)


@pytest.mark.slow
def test_commits_of_a_checkout_with_a_real_wheel(cli, tmp_path):
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--python-version=3.7"]
    subprocess.run([*download, "-d", tmp_path, "paddlepaddle==1.8.5"], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    repo, commits = tmp_path / "a checkout", []
    repo.mkdir()
    git(repo, "init")
    (repo / "repack.py").write_text((SUPPORT / "repack.py").read_text())
    fault = "import os; os.environ['TOY'] = 'wrong'"
    for planted in ("", "", "# does not compile", "", fault, fault):
        (repo / "planted.py").write_text(planted)
        git(repo, "add", ".")
        git(repo, "commit", "--allow-empty", "-m", "change")
        commits.append(git(repo, "rev-parse", "HEAD"))
    (repo / "planted.py").write_text("work in progress")

    build = ("--repo", repo, "--build", f"{sys.executable} repack.py {wheel}")
    env = {"RNNBENCH_CACHE": str(tmp_path / "cache")}
    done = cli(
        "bisect",
        commits[0],
        "HEAD",
        *build,
        "--plugin",
        PLUGIN,
        "-k",
        "faults/toy",
        status=1,
        env=env,
    )
    (result,) = done.report["results"]
    assert (result["last_good"], result["first_bad"], result["exact"]) == (
        commits[3],
        commits[4],
        True,
    )
    assert "does not compile" in done.stderr
    assert (repo / "planted.py").read_text() == "work in progress"
    assert git(repo, "rev-parse", "HEAD") == commits[-1]

    span = f"{commits[3]}..{commits[4]}"
    toy = ("--plugin", PLUGIN, "-k", "faults/toy", "--verdicts")
    done = cli("history", span, *build, *toy, status=1, env=env)
    assert [result["verdict"] for result in done.report["results"]] == ["pass", "wrong"]
    tags = [commit[:12] for commit in commits[3:5]]
    assert "\n| +" in asv(tmp_path / "results" / "builds.conf.json", "compare", *tags)
    cli("cache", "clear", report=False, env=env)
