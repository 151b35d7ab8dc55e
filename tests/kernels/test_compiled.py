"""Building, caching and loading the kernels' machine code."""

import os
import shutil
import subprocess
import sys

import numpy as np
import paddle
import pytest

from rnnbench_kernels import _path, nn
from rnnbench_kernels._tuned import compiled, loader


@pytest.fixture
def unloaded():
    def forget():
        compiled.kernels.cache_clear()
        _path._loading_problem.cache_clear()

    forget()
    yield forget
    forget()


def scored():
    paddle.seed(0)
    users, items = nn.SparseEmbedding(3, 20), nn.SparseEmbedding(4, 20)
    ids = paddle.to_tensor([[2], [0]]), paddle.to_tensor([[1, 3], [0, 2]])
    return nn.bpr_step(users, items, *ids)[1].numpy()


def test_running_the_layers_loads_neither_numba_nor_llvm():
    script = """if True:
        import sys, paddle
        from rnnbench_kernels import nn
        nn.LSTM(3, 4)(paddle.ones([2, 5, 3]))[0].sum().backward()
        first, table = nn.last_path(), nn.SparseEmbedding(3, 2)
        adam = nn.SparseAdam([table])
        table(paddle.to_tensor([1])).sum().backward()
        adam.step()
        print(first, nn.last_path(), {"numba", "llvmlite"} & set(sys.modules))"""
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1:] == ["tuned tuned set()"], done.stderr


def test_llvms_loader_gives_the_same_results(unloaded, monkeypatch):
    expected, before = scored(), len(loader._in_use)
    unloaded()
    monkeypatch.setattr(loader, "_X86_64_ELF", None)
    assert (scored() == expected).all()
    assert {type(held).__name__ for held in loader._in_use[before:]} == {"ExecutionEngine"}


def test_the_cache_is_used_and_damaged_code_is_built_again(unloaded, monkeypatch, tmp_path):
    expected, builds = scored(), []
    places = [
        folder / compiled._file_name("rows", "float32") for folder in compiled._cache_folders()
    ]
    good = next(place for place in places if place.exists()).read_bytes()
    monkeypatch.setattr(compiled, "_compile", lambda *arguments: builds.append(arguments) or good)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def builds_for_a_run():
        unloaded()
        builds.clear()
        assert (scored() == expected).all()
        return len(builds)

    assert [builds_for_a_run(), builds_for_a_run()] == [1, 0]
    [stored] = tmp_path.rglob("*.zip")
    for damaged in (
        good[:1000],
        good[:300] + bytes([good[300] ^ 1]) + good[301:],
        good.replace(b"adam.o", b"adam.x"),
    ):
        stored.write_bytes(damaged)
        assert [builds_for_a_run(), builds_for_a_run()] == [1, 0]
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(stored / "cannot be made"))
    assert [builds_for_a_run(), builds_for_a_run()] == [1, 1]


def test_code_for_another_processor_is_not_reused(monkeypatch):
    here = compiled._file_name("rows", "float32")
    monkeypatch.setattr(compiled, "_processor", lambda: "another")
    assert compiled._file_name("rows", "float32") != here


def test_a_failed_build_warns_and_leaves_the_work_to_paddle(unloaded, monkeypatch, tmp_path):
    expected = scored()
    unloaded()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiled, "_COMPILER", "raise SystemExit('out of luck')")
    with pytest.warns(UserWarning, match="slower operators.*out of luck"):
        np.testing.assert_allclose(scored(), expected, rtol=1e-5)
    assert nn.last_path() == "ops (the kernels could not be built)"


@pytest.mark.parametrize(
    "array", [np.ones((4, 4)), np.ones(4, "float32"), np.ones((4, 4), "float32")[:, ::2]]
)
def test_an_array_of_the_wrong_kind_never_reaches_machine_code(array):
    with pytest.raises(TypeError, match="C-ordered float32 of rank 2"):
        compiled.kernels("recurrence", "float32").panel_span(array)


def test_the_copy_in_use_is_compiled_and_not_the_one_on_the_path(monkeypatch, tmp_path):
    copy = shutil.copytree(compiled._SOURCE.parent, tmp_path / "rnnbench_kernels")
    (copy / "_jit" / "rows.py").write_text("raise SystemExit('this copy')")
    monkeypatch.setattr(compiled, "_SOURCE", copy / "_jit")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "work" / ".numba_config.yaml").write_text("[")
    with pytest.raises(OSError, match="this copy"):
        compiled._compile("rows", "float32")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise ImportError('needs another NumPy')", "import fails: needs another NumPy"),
        ("__version__ = '0.61.2'\nclass version_info: short = (0, 61)", "install 0.62 or later"),
    ],
)
def test_an_unusable_numba_is_explained(source, words, unloaded, monkeypatch, tmp_path):
    (tmp_path / "numba.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with pytest.warns(UserWarning, match=words):
        scored()
    assert nn.last_path().startswith("ops")
