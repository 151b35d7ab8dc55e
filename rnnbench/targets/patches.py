"""Reads a change to Paddle's source, from a diff or a checkout, and sorts its files by kind."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rnnbench.support import tools
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.files import expanded

Sources = Mapping[str, str]  # the text of files, by their paths in Paddle's repository

PYTHON = "python/paddle/"
_HARMLESS = re.compile(
    r"(docs?|ci|tools|security|paddle/scripts)/.*|\.[^/]*(/.*)?|(.*/)?(tests?|unittests)/.*"
    r"|.*(\.(md|rst|pyi|png|jpg|svg)|_test\.(cc|cu))|LICENSE|pyproject\.toml"
)
_KERNEL_FILE = re.compile(r"paddle/phi/kernels/.*\.cc")
_REGISTRATION = re.compile(r"PD_REGISTER_KERNEL\(\s*(\w+),\s*CPU,([^)]*)\)")
_NEW_SOURCES = (PYTHON + "*.py", "paddle/*.cc", "paddle/*.h", "paddle/*.cu")
_MOST_NAMED = 8


@dataclasses.dataclass(frozen=True)
class Change:
    """All of it can be laid over a wheel."""

    label: str  # the target that names it
    since: str | None = None
    patch: str = dataclasses.field(default="", repr=False)
    python: Sequence[str] = ()  # the files that `patch` is applied to
    kernels: Sources = dataclasses.field(default_factory=dict, repr=False)
    kernels_before: Sources = dataclasses.field(default_factory=dict, repr=False)
    passed_over: Sequence[str] = ()

    def also_compiling(self, others: Sources) -> Change:
        """So that the builds that are timed beside each other differ by no compiler."""
        unchanged = {path: text for path, text in others.items() if path not in self.kernels_before}
        return dataclasses.replace(self, kernels={**unchanged, **self.kernels})


def git(repo: Path, *arguments: str | Path, **env: str) -> str:
    return tools.run(["git", "-C", repo, *arguments], env)


def _apply(patch: str, folder: Path, *options: str) -> str:
    (folder / ".patch").write_text(patch)
    # With no repository, since inside one git would skip the paths that are outside `folder`.
    return git(folder, "apply", "--whitespace=nowarn", *options, ".patch", GIT_DIR=os.devnull)


def applied(patch: str, paths: Sequence[str], before: Sources) -> Sources:
    """What the patch makes of those files. One that is absent, before or after, is left out."""
    if not paths:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        for path, text in before.items():
            Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, path).write_text(text)
        _apply(patch, Path(scratch), *(f"--include={path}" for path in paths))
        files = {path: Path(scratch, path) for path in paths}
        return {path: file.read_text() for path, file in files.items() if file.is_file()}


def _paths(patch: str) -> list[str]:
    """Backwards too, for the old name of a file that it renames."""
    with tempfile.TemporaryDirectory() as scratch:
        listed = "".join(_apply(patch, Path(scratch), "--numstat", "-z", *r) for r in ([], ["-R"]))
    paths = sorted({entry.split("\t", 2)[2] for entry in listed.split("\0") if entry})
    if outside := [path for path in paths if ".." in path.split("/")]:
        raise CannotRun(f"it leaves the repository, in {outside[0]}")
    return paths


def _before(patch: str, path: str, repos: Sequence[Path]) -> str | None:
    """Found by the hash in the diff's header. Empty for a new file."""
    name = re.escape(path)
    header = r"(?:(?!diff |@@).*\n)*?"
    if not re.search(rf"^(--- \S*?/|rename from ){name}\s", patch, re.M):
        return ""
    blob = re.search(rf"^diff --git a/{name} .*\n{header}index (\w+)\.\.", patch, re.M)
    for repo in repos:
        with contextlib.suppress(CannotRun):
            return git(repo, "cat-file", "blob", blob[1]) if blob else None
    return None


def _registered(texts: Iterable[str]) -> set[tuple[str, str]]:
    """Each kernel with each of its types, whatever namespace they are written in."""
    found = (match for text in texts for match in _REGISTRATION.finditer(text))
    return {(m[1], kind.rpartition(":")[2].strip()) for m in found for kind in m[2].split(",")[2:]}


def is_cpu_kernel(path: str, text: str) -> bool:
    # The wheel's headers for oneDNN are incomplete, so that code would silently be left out.
    usable = _KERNEL_FILE.fullmatch(path) and "PADDLE_WITH_DNNL" not in text
    return bool(usable and _registered([text]))


def _refusal(label: str, paths: Sequence[str], why: str) -> CannotRun:
    more = f" and {len(paths) - _MOST_NAMED} more" if paths[_MOST_NAMED:] else ""
    named = ", ".join(paths[:_MOST_NAMED]) + more
    return CannotRun(f"{label} cannot be laid over a wheel, because of {named}: {why}")


def of_patch(label: str, patch: str, repos: Sequence[Path], since: str | None = None) -> Change:
    """`repos` may have the whole of the kernel files that it changes, which a wheel does not."""
    paths = _paths(patch) if patch else []
    harmless = [path for path in paths if _HARMLESS.fullmatch(path)]
    python = [p for p in paths if p.startswith(PYTHON) and p.endswith(".py") and p not in harmless]
    compiled = [p for p in paths if _KERNEL_FILE.fullmatch(p) and p not in harmless]
    build = "Build a wheel, and name that"
    if others := [path for path in paths if path not in (*harmless, *python, *compiled)]:
        raise _refusal(label, others, f"only Python files and CPU kernel files can. {build}")
    found = {path: _before(patch, path, repos) for path in compiled}
    if unknown := [path for path, text in found.items() if text is None]:
        remedy = "Run this in a checkout of Paddle that has the diff's base, or name the checkout"
        raise _refusal(label, unknown, f"a kernel is compiled from its whole file. {remedy}")
    before = {path: text for path, text in found.items() if text}
    after = applied(patch, compiled, before)
    every = (*before.items(), *after.items())
    if others := sorted({path for path, text in every if not is_cpu_kernel(path, text)}):
        raise _refusal(label, others, f"it is no kernel file for a CPU without oneDNN. {build}")
    if lost := sorted(_registered(before.values()) - _registered(after.values())):
        kernels = [f"{name} for {kind}" for name, kind in lost]
        raise _refusal(label, kernels, f"a kernel cannot be removed from a wheel. {build}")
    return Change(label, since, patch, python, after, before, harmless)


def commit_of(repo: Path, revision: str) -> str:
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")[:-1]
    except CannotRun as error:
        raise UsageError(f"cannot find {revision} in {repo}: fetch it first ({error})") from None


def merge_base(repo: Path, *revisions: str) -> str:
    try:
        return git(repo, "merge-base", *(commit_of(repo, own) for own in revisions)).strip()
    except CannotRun:
        raise UsageError(
            f"{' and '.join(revisions)} have no commit in common. If the clone is shallow, "
            "run `git fetch --unshallow`"
        ) from None


def _diff(repo: Path, *commits: str, **env: str) -> str:
    """In one form, whatever the user's settings."""
    form = ["--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--no-relative", "-U3"]
    form += ["--full-index", "--src-prefix=a/", "--dst-prefix=b/", "--submodule=short"]
    return git(repo, "diff", *form, "--ignore-submodules=dirty", *commits, "--", **env)


def of_commit(repo: Path, since: str, commit: str) -> Change:
    label = f"{repo}@{commit[:12]}"
    return of_patch(label, _diff(repo, since, commit), [repo], since[:12])


def _of_working_tree(label: str, repo: Path, since: str) -> Change:
    """New files count without `git add`, which is done here on a copy of the index."""
    top = Path(git(repo, "rev-parse", "--show-toplevel")[:-1])
    new = git(top, "ls-files", "-z", "--others", "--exclude-standard", *_NEW_SOURCES)
    with tempfile.TemporaryDirectory() as scratch:
        index = top / git(top, "rev-parse", "--git-path", "index")[:-1]
        copy = str(shutil.copy2(index, scratch))
        git(top, "add", "--intent-to-add", "--", *new.split("\0")[:-1], GIT_INDEX_FILE=copy)
        patch = _diff(top, merge_base(top, since, "HEAD"), GIT_INDEX_FILE=copy)
    return of_patch(label, patch, [top], since)


def _of_file(label: str, file: Path) -> Change:
    try:
        patch = file.read_text(encoding="utf-8-sig") + "\n"
        _paths(patch)
    except (OSError, ValueError, CannotRun) as error:
        raise UsageError(
            f"{label} cannot be read as a diff in UTF-8: {error}. Write it with `git diff --output`"
        ) from None
    return of_patch(label, patch, [Path(), file.parent])


def read(target: str, onto: str | None, since: str | None) -> Change | None:
    """None if the target is no diff, no checkout, and no `CHECKOUT@COMMIT`."""
    folder, _, commit = (target, "", "") if expanded(target).exists() else target.rpartition("@")
    repo, is_diff = expanded(folder), target.endswith((".diff", ".patch"))
    is_checkout = folder and (repo / ".git").exists() and not (repo / "pyvenv.cfg").exists()
    if not (is_diff or is_checkout):
        return None
    if not onto:
        raise UsageError(f"{target} is Paddle's source: name a wheel for it, as in --onto 3.3.1")
    if is_diff:
        return _of_file(target, expanded(target))
    if not since:
        raise UsageError(
            f"say which changes of {target} to take: --since develop for a branch's, "
            "or --since HEAD for those that are not committed"
        )
    if commit:
        patch = _diff(repo, merge_base(repo, since, commit), commit_of(repo, commit))
        return of_patch(target, patch, [repo], since)
    return _of_working_tree(target, repo, since)
