"""Changes to Paddle's source, laid over the wheel here, from a repository of Paddle's shape."""

import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest

from helpers import SUPPORT, git
from rnnbench.operations.compare import ComparedBuild, _compiled_alike
from rnnbench.records.settings import Settings
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.stamps import stamp
from rnnbench.targets import commits, patches
from rnnbench.targets.build import Build

WHEEL = Path(sysconfig.get_paths()["purelib"], "paddle")
ONTO = ("--onto", sys.executable)
RNN, KERNEL = "python/paddle/nn/layer/rnn.py", "paddle/phi/kernels/cpu/sparse_grad_kernel.cc"
LSTM, PADDING = "bilstm/eager/forward", "faults/sparse_padding_row/eager"
SWAPPED = ("return out, tuple(state) if", "return out, tuple(state[::-1]) if")
MEAN = """
#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/core/kernel_registry.h"
namespace phi {
template <typename T, typename Context>
void MeanRawKernel(const Context& c, const DenseTensor&, const IntArray&, bool, bool,
                   DenseTensor* out) { *c.template Alloc<T>(out) = 42; }
}
PD_REGISTER_KERNEL(mean_raw, CPU, ALL_LAYOUT, phi::MeanRawKernel, float) {}
"""


def edit(repo, path, old="", new="\n"):
    file = repo / path
    file.parent.mkdir(parents=True, exist_ok=True)
    text = file.read_text() if file.exists() else ""
    assert old in text
    file.write_text(text.replace(old, new) if old else text + new)


def commit(repo, subject):
    git(repo, "add", ".")
    git(repo, "commit", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def paddle(tmp_path_factory):
    """A tag on a release branch, and 16 commits on develop since that branched."""
    repo = tmp_path_factory.mktemp("Paddle source")
    for file in WHEEL.rglob("*.py"):
        copy = repo / "python/paddle" / file.relative_to(WHEEL)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    edit(repo, KERNEL, new=(SUPPORT / "sparse_grad.cc").read_text())
    git(repo, "init", "-qb", "develop")
    row = [commit(repo, "Start")]
    git(repo, "switch", "-qc", "release/3.3")
    edit(repo, "python/setup.py.in")
    commit(repo, "Cherry-pick")
    git(repo, "tag", "v3.3.1")
    git(repo, "switch", "-q", "develop")
    faults = {6: (RNN, *SWAPPED), 11: (KERNEL, "== padding", "== -1")}
    harmless = [(RNN,), ("docs/a.md",), ("test/test_rnn.py",), ("python/paddle/nn/new/one.py",)]
    for n in range(1, 17):
        edit(repo, *faults.get(n, harmless[n % 4]))
        row.append(commit(repo, f"Change <b>{n}</b>"))
    return SimpleNamespace(repo=repo, row=row)


@pytest.fixture
def checkout(paddle, tmp_path):
    git(tmp_path, "clone", "-q", paddle.repo, "Paddle")
    git(tmp_path / "Paddle", "reset", "-q", "--hard", paddle.row[0])
    return tmp_path / "Paddle"


@pytest.mark.slow
@pytest.mark.parametrize(("case_id", "culprit"), [(LSTM, 6), (PADDING, 11)])
def test_bisect_names_a_python_fault_and_a_kernel_fault(cli, paddle, case_id, culprit):
    before = stamp([WHEEL])
    where = ("--repo", paddle.repo, *ONTO, "--size", "tiny")
    done = cli("bisect", "v3.3.1", "develop", *where, "-k", case_id, status=1)
    result = done.results[case_id]
    assert (result["first_bad"], result["exact"]) == (paddle.row[culprit], True)
    assert "merge base" in done.stderr
    assert stamp([WHEEL]) == before


@pytest.mark.slow
def test_commits_reach_asv_and_the_pages_with_their_subjects(cli, paddle, tmp_path):
    span = f"{paddle.row[5]}..{paddle.row[6]}"
    options = ("--repo", paddle.repo, *ONTO, "-k", LSTM, "--size", "tiny", "--reference", "none")
    right, wrong = cli("history", span, *options, status=1).report["results"]
    assert (right["verdict"], wrong["verdict"]) == ("pass", "wrong")
    assert cli(*shlex.split(wrong["rerun"])[1:], status=1).results[LSTM]["verdict"] == "wrong"
    cli("publish", report=False)
    assert (
        "Change &lt;b&gt;6&lt;/b&gt;"
        in (tmp_path / "results/site/workload-bilstm.html").read_text()
    )
    (timeline,) = (tmp_path / "results/.asv").glob("builds*/refs")
    assert git(timeline.parent, "log", "-1", "--format=%s").endswith("Change <b>6</b>")


def test_a_checkout_counts_what_is_not_committed_and_stays_as_it_is(cli, checkout):
    edit(checkout, "docs/a.md")
    commit(checkout, "Only docs")
    edit(checkout, RNN, SWAPPED[0], "from .new import f; return out, tuple(f(state)) if")
    edit(checkout, "python/paddle/nn/layer/new.py", new="f = reversed\n")
    edit(checkout, "notes.txt")
    before = git(checkout, "status", "--short")
    done = cli("check", "Paddle", *ONTO, "--since", "origin/develop", "-k", LSTM, status=1)
    assert done.results[LSTM]["verdict"] == "wrong"
    assert git(checkout, "status", "--short") == before


def test_a_diff_is_gated_however_it_was_saved(cli, checkout, tmp_path):
    edit(checkout, RNN, *SWAPPED)
    text = git(checkout, "diff")  # without its last line break
    (tmp_path / "pr.diff").write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = cli("compare", sys.executable, "pr.diff", *ONTO, "-k", LSTM, "--size", "tiny", status=1)
    assert done.results[LSTM]["verdict"] == "incorrect"
    (tmp_path / "pr.diff").write_text(git(checkout, "diff", "-R"))
    done = cli("check", "pr.diff", *ONTO, "-k", LSTM, status=3)
    assert not done.results
    assert RNN in done.report["unavailable"]["pr.diff"]


def test_the_base_gets_its_own_version_of_a_changed_kernel(checkout):
    before = (checkout / KERNEL).read_text()
    edit(checkout, KERNEL)
    git(checkout, "diff", "--output=pr.diff")
    sides = [ComparedBuild(str(own), {}) for own in (sys.executable, checkout / "pr.diff")]
    base, new = _compiled_alike(*sides, Settings(onto=sys.executable))
    assert (base.source.kernels, new.source.kernels) == ({KERNEL: before}, {KERNEL: before + "\n"})
    other = ComparedBuild("2.6.2", {})
    assert _compiled_alike(other, sides[1], Settings(onto=sys.executable))[0] == other


def test_a_kernel_that_calls_the_changed_one_reaches_the_new_code(checkout):
    edit(checkout, "paddle/phi/kernels/cpu/reduce_mean_kernel.cc", new=MEAN)
    with Build(str(checkout), Settings(onto=sys.executable, since="HEAD")) as build:
        python, env = build.interpreter()
        script = "import paddle; print(float(paddle.ones([3]).mean()))"
        assert subprocess.check_output([python, "-c", script], env=env, text=True) == "42.0\n"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("paddle/phi/kernels/cpu/rnn_functor.h",), "rnn_functor.h"),
        (("paddle/fluid/pybind/eager.cc",), "eager.cc"),
        (("paddle/phi/kernels/gpu/rnn_kernel.cu",), "rnn_kernel.cu"),
        (("paddle/phi/kernels/funcs/blas.cc",), "blas.cc: it is no kernel"),
        (("paddle/phi/ops/yaml/ops.yaml",), "ops.yaml"),
        ((KERNEL, ", double", ""), "embedding_sparse_grad for double"),
        ((KERNEL, "// Stands", "#ifdef PADDLE_WITH_DNNL\n#endif //"), "without oneDNN"),
    ],
)
def test_what_cannot_be_laid_over_is_named(checkout, change, words):
    edit(checkout, *change)
    commit(checkout, "Change")
    with pytest.raises(CannotRun, match=words):
        patches.read(str(checkout), "3.3.1", "HEAD~")


def test_a_kernel_that_does_not_compile_gets_no_verdict(cli, checkout):
    edit(checkout, KERNEL, "// Stands", "#error unfinished\n//")
    done = cli("check", "Paddle", *ONTO, "--since", "HEAD", "-k", PADDING, status=3)
    assert "does not compile" in done.stderr
    assert "unfinished" in done.stderr


def test_bad_input_is_refused_with_the_remedy(checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edit(checkout, KERNEL)
    Path("kernel.diff").write_text(git(checkout, "diff") + "\n")
    with pytest.raises(CannotRun, match="name the checkout"):
        patches.read("kernel.diff", "3.3.1", None)
    Path("page.diff").write_text("<html>Sign in</html>")
    Path("wide.diff").write_text(git(checkout, "diff"), encoding="utf-16")
    Path("out.diff").write_text("--- /dev/null\n+++ b/python/paddle/../../a\n@@ -0,0 +1 @@\n+1\n")
    for *arguments, words in [
        ("kernel.diff", None, None, "--onto 3.3.1"),
        ("Paddle", "3.3.1", None, "--since develop"),
        ("Paddle", "3.3.1", "nowhere", "cannot find nowhere"),
        *((f"{name}.diff", "3.3.1", None, "as a diff") for name in ("page", "wide", "out", "none")),
    ]:
        with pytest.raises(UsageError, match=words):
            patches.read(*arguments)


def test_a_row_runs_in_either_direction(paddle):
    for ends, row in [
        (("v3.3.1", "develop"), paddle.row),
        (("develop", paddle.row[0]), paddle.row[::-1]),
    ]:
        assert [own.hash for own in commits.between(paddle.repo, *ends)] == row
