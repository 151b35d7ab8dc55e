import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from packaging.version import Version

from helpers import write_wheel
from rnnbench.records.settings import Settings
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.targets import cache, loader, pythons, releases
from rnnbench.targets.import_pool import ImportPool
from rnnbench.targets.install import Target
from rnnbench.targets.resolve import resolve


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RNNBENCH_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("spec", "wheel"),
    [
        ("v3.3.1", "paddlepaddle 3.3.1"),
        ("3.2", "paddlepaddle 3.2.2"),
        ("2", "paddlepaddle 2.6.2"),
        ("1.8.5", "paddlepaddle 1.8.5"),
        ("1.7.0", "paddlepaddle-gpu 1.7.0.post107"),
        ("1.7.0.post97", "paddlepaddle-gpu 1.7.0.post97"),
        ("2.0.0-rc1", "paddlepaddle-gpu 2.0.0rc1"),
        ("paddlepaddle==3.3.1", "paddlepaddle 3.3.1"),
        ("paddlepaddle_gpu == 2.6.2", "paddlepaddle-gpu 2.6.2"),
        ("paddlepaddle-gpu>=2.3,<2.4", "paddlepaddle-gpu 2.3.2"),
        ("latest", "paddlepaddle 3.3.1"),
    ],
)
def test_names_mean_what_people_expect_even_offline(spec, wheel, monkeypatch):
    monkeypatch.setattr(releases, "on_index", lambda *_: [])
    release = releases.choose(spec)
    assert f"{release.distribution} {release.version}" == wheel


def test_only_a_request_by_name_gets_the_unconfirmed_wheel(monkeypatch):
    monkeypatch.setattr(releases, "on_index", lambda *_: [])
    with pytest.raises(UsageError, match=r"nearest are 1\.7\.0"):
        releases.choose("1.6.1")
    with pytest.raises(UsageError, match="--index-url"):
        releases.choose("3.3.1", gpu=True)


def test_a_release_newer_than_our_file_installs_from_another_index(tmp_path):
    folder = tmp_path / "index" / "paddlepaddle"
    folder.mkdir(parents=True)
    wheels = [
        write_wheel(folder, v, {"paddle.py": f"print({v!r})"}) for v in ("9.0.0", "9.1.0.dev1")
    ]
    (folder / "index.html").write_text("".join(f'<a href="{w.name}">{w.name}</a>' for w in wheels))
    settings = Settings(index_url=folder.parent.as_uri())
    assert releases.choose("9.1.0.dev1", index_url=settings.index_url).version == Version(
        "9.1.0.dev1"
    )
    with ExitStack() as leases:
        python = resolve("9", settings, leases).python
        assert subprocess.check_output([python, "-c", "import paddle"], text=True) == "9.0.0\n"


def test_a_damaged_wheel_is_refused(tmp_path):
    wheel = write_wheel(tmp_path, "3.0.0", {})
    wheel.write_bytes(wheel.read_bytes()[:50])
    with pytest.raises(UsageError, match="damaged"):
        resolve(str(wheel), Settings(), ExitStack())


def test_missing_tools_are_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    target = Target(sys.executable)
    with ExitStack() as leases:
        with pytest.raises(CannotRun, match="needs a C compiler"):
            loader.mend(target, "undefined symbol: _dl_sym", leases)
        with pytest.raises(CannotRun, match="Install micromamba"):
            loader.mend(target, "libcudart.so.10.2: cannot open shared object file", leases)
    with pytest.raises(CannotRun, match=r"needs Python 3\.99"):
        pythons.fetch("3.99", tmp_path)


def fill(folder):
    (folder / "data").write_bytes(bytes(2**20))


def names():
    return sorted(entry.path.name for entry in cache.entries())


def test_eviction_takes_the_oldest_and_spares_what_is_in_use(monkeypatch):
    monkeypatch.setenv("RNNBENCH_CACHE_GB", str(3.5 / 1024))
    with ExitStack() as held:
        cache.obtain("held", fill, held, room=2**20)
        for name in ("old", "recent", "new"):
            with ExitStack() as leases:
                cache.obtain(name, fill, leases, room=2**20)
            time.sleep(0.02)
        assert names() == ["held", "new", "recent"]


def test_two_runs_at_once_install_once():
    made = []

    def use(_):
        with ExitStack() as leases:
            folder = cache.obtain(
                "one", lambda f: (made.append(f), time.sleep(0.3), fill(f)), leases, room=0
            )
            return (folder / "data").stat().st_size

    assert list(ThreadPoolExecutor().map(use, range(3))) == [2**20] * 3
    assert len(made) == 1


def test_an_install_killed_halfway_is_made_again(cli):
    code = (
        "import contextlib, os; from rnnbench.targets import cache\n"
        "cache.obtain('one', lambda f: ((f / 'half').touch(), os.kill(os.getpid(), 9)), "
        "contextlib.ExitStack())"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    assert "incomplete" in cli("cache", "show", report=False).stdout
    with ExitStack() as leases:
        assert sorted(os.listdir(cache.obtain("one", fill, leases, room=0))) == [
            "data",
            "ready.json",
        ]
        assert "in use" in cli("cache", "clear", report=False).stdout
    cli("cache", "clear", report=False)
    assert names() == []


def test_an_import_serves_many_benchmarks_but_one_round_of_each():
    pool, parents = ImportPool(), {}
    for benchmark, rounds in (("a", 7), ("b", 4), ("c", 9)):
        for number in range(rounds):
            with pool.lend(benchmark, number) as kept:
                kept.parent = kept.parent or Mock()
                assert not kept.parent.close.called
                parents.setdefault(benchmark, []).append(kept.parent)
        assert len(set(parents[benchmark])) == rounds
    assert set(parents["b"]) <= set(parents["a"])
    every = {parent for own in parents.values() for parent in own}
    assert sum(not parent.close.called for parent in every) == 4
