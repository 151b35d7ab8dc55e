"""Builds of Paddle's release branches, and its own index."""

import zipfile
from contextlib import ExitStack

import pytest

from helpers import write_wheel
from rnnbench.operations import selection
from rnnbench.records.build import BuildRecord
from rnnbench.records.settings import Settings
from rnnbench.results.places import place_of_build
from rnnbench.targets import cache, releases, series

EARLY, LATE = "9.0.0.post20270105+ffff000", "9.0.0.post20270105+1111aaa"


@pytest.fixture
def index(tmp_path):
    folder = tmp_path / "index" / "paddlepaddle"
    folder.mkdir(parents=True)
    wheels = [write_wheel(folder, version, {}) for version in ("2.6.1", "9.0.0", EARLY, LATE)]
    (folder / "index.html").write_text("".join(f'<a href="{w.name}">{w.name}</a>' for w in wheels))
    releases._on_paddles_index.cache_clear()
    yield folder
    releases._on_paddles_index.cache_clear()


def test_a_build_of_a_release_branch_is_not_the_release(index):
    url = index.parent.as_uri()
    for name in ("9.0.0", "9", "latest"):
        assert str(releases.choose(name, index_url=url).version) == "9.0.0"
    points = series.of_releases("9.0.0", None, Settings(index_url=url))
    assert {p.label: p.place.history for p in points} == {
        "9.0.0": "paddle",
        EARLY: "builds",
        LATE: "builds",
    }
    assert [point.label for point in selection.milestones(points)] == ["9.0.0"]
    assert place_of_build(BuildRecord(target=LATE, version=LATE)).key == ("builds", LATE, LATE)


def test_wheels_of_one_day_go_by_their_time(tmp_path):
    for hour, version in enumerate((EARLY, LATE)):
        with zipfile.ZipFile(tmp_path / f"paddlepaddle-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(zipfile.ZipInfo("paddle.py", (2027, 1, 5, hour, 0, 0)), "")
    assert [p.place.version for p in series.of_wheels(None, None, tmp_path)] == [EARLY, LATE]


def test_latest_looks_at_paddles_own_index(index, monkeypatch):
    monkeypatch.setenv("RNNBENCH_PADDLE_INDEX", index.parent.as_uri())
    latest = releases.choose("latest")
    assert (latest.name, latest.index) == ("9.0.0", index.parent.as_uri())
    assert "9.0.0" in [point.label for point in series.of_releases("3.3.1", None, Settings())]
    assert releases.choose("2.6.1").index is None


def test_an_index_that_cannot_be_reached_is_said_to_be_so(index, monkeypatch):
    said = []
    monkeypatch.setattr(releases.log, "warning", lambda *words: said.append(words[0]))
    monkeypatch.setenv("RNNBENCH_PADDLE_INDEX", (index / "nowhere").as_uri())
    assert releases.choose("latest").name >= "3.3.1"
    assert "cannot be reached" in said[0]


def test_a_clone_over_the_budget_is_kept_until_the_cache_is_cleared(tmp_path, monkeypatch):
    monkeypatch.setenv("RNNBENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("RNNBENCH_CACHE_GB", "0")
    for name in (cache.CHECKOUT + "one", "wheel"):
        with ExitStack() as leases:
            cache.obtain(name, lambda folder: (folder / "built").write_text("1"), leases, room=0)
    assert [entry.path.name for entry in cache.entries()] == [cache.CHECKOUT + "one"]
    cache.clear()
    assert not cache.entries()
