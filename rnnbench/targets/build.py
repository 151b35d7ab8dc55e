"""A target made ready to run: it hands out workers, and knows what they are made of."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from rnnbench.catalogue import cases, plugins
from rnnbench.catalogue.keys import key_of
from rnnbench.records.base import decode
from rnnbench.records.build import BuildRecord, TargetSpec, with_flags
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.support.progress import log
from rnnbench.support.stamps import stamp
from rnnbench.support.text import printable, without_password
from rnnbench.targets import loader
from rnnbench.targets.environment import environment, flags_of, inherited_flags, script_environment
from rnnbench.targets.import_pool import ImportPool
from rnnbench.targets.install import Target, install_peers
from rnnbench.targets.patches import Change
from rnnbench.targets.resolve import change_of, names_release, resolve
from rnnbench.targets.worker import Failure, Worker, launch

# The offcuts of aligned blocks stay in this cache and split the heap, which then grows at random
# for a hundred steps. The page faults of that moved a ratio by up to 20%.
_STEADY_HEAP = "glibc.malloc.tcache_count=0"
# An executor's threads otherwise get their own heaps, which are unmapped at random: 5% of a step.
_ONE_HEAP = "glibc.malloc.arena_max=1"
_SET_UP = (
    "Name `paddlepaddle-gpu`, with no CUDA on LD_LIBRARY_PATH, and rnnbench fetches a build that "
    "suits the card with its libraries"
)


def _gpu_problem(parent: Worker, described: BuildRecord) -> str:
    if not described.gpu:
        return ""
    try:
        return described.gpu.problem or str(parent.ask("gpu_problem"))
    except Failure as failure:
        return f"a first sum on the card fails: {failure}"
    finally:
        parent.close()  # CUDA does not survive a fork, and this process would hold memory


def _package_file(name: str) -> str:
    spec = importlib.util.find_spec(name)
    assert spec is not None and spec.origin is not None
    return spec.origin


class Build(contextlib.AbstractContextManager["Build"]):
    """`source` is the target as the user named it. `kernels` is a folder to use for our own."""

    def __init__(
        self, source: str | Change | None, settings: Settings, kernels: Path | None = None
    ) -> None:
        self.source = source  # once it is started, a diff or a checkout as that was then
        source = source.label if isinstance(source, Change) else source
        package = str(kernels.absolute() / "__init__.py") if kernels else None
        self.spec = TargetSpec(source=source, flags=flags_of(settings), kernels=package)
        self.settings = settings
        self.packages = {
            "rnnbench_workloads": _package_file("rnnbench_workloads"),
            "rnnbench_worker": _package_file("rnnbench_worker"),
            "rnnbench_kernels": package or _package_file("rnnbench_kernels"),
        }
        self._stack = contextlib.ExitStack()
        self._own: Target | None = None
        self._targets: dict[str, Target] = {}
        self._parents: dict[str, Worker] = {}
        self._with_numba: Worker | None = None
        self._absent: dict[str, Failure] = {}
        self._described: dict[str, BuildRecord] = {}
        self._files: dict[str, list[str]] = {}
        self._stamps: dict[str, str] = {}
        self._stock: Build | None = None
        self._imports: dict[str, ImportPool] = defaultdict(ImportPool)

    @classmethod
    def yardstick(cls, source: str, settings: Settings) -> Build:
        """The build that others are timed beside. `--flag` is for them, and not for this one."""
        return cls(source, replace(settings, flags={}))

    @classmethod
    def without_flags(cls, source: str, settings: Settings, kernels: Path | None = None) -> Build:
        """Not even those of the shell reach this one."""
        build = cls(source, settings, kernels)
        build.spec = replace(build.spec, flags={})
        return build

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def label(self) -> str:
        if self.spec.source:
            return without_password(self.spec.source)
        return self._described.get("paddle", BuildRecord()).version or "default"

    @property
    def name(self) -> str:
        return with_flags(self.label, self.spec.flags)

    @property
    def record(self) -> BuildRecord:
        """Of its Paddle and of the peers, as far as they have been started."""
        peers = {name: found for name, found in self._described.items() if name != "paddle"}
        return replace(self._described.get("paddle", BuildRecord()), target=self.label, peers=peers)

    @property
    def is_published_release(self) -> bool:
        """We installed it ourselves, by its release's name, and it runs with no flags."""
        named = names_release(self.spec.source or "latest") and not self.spec.flags
        altered = self.settings.index_url or isinstance(self.source, Change)
        return bool(named and self._own and self._own.managed and not altered)

    @property
    def arguments(self) -> list[str]:
        """The words that name it on a command line."""
        words = [self.label] if self.spec.source else []
        if isinstance(self.source, Change):
            words += ["--onto", without_password(str(self.settings.onto))]
            words += ["--since", self.source.since] if self.source.since else []
        return words

    def stock(self, release: str) -> Build:
        """The release that this build says it is, as published, with none of its flags."""
        if not self._stock:
            self._stock = self._stack.enter_context(Build.without_flags(release, self.settings))
        self._stock.settings = self.settings
        return self._stock

    def describe(self, framework: str = "paddle") -> BuildRecord:
        """Install and start what is needed."""
        if framework in self._absent:
            raise self._absent[framework]
        if framework not in self._described:
            self._described[framework] = self._find(framework)
        return self._described[framework]

    def identity(self, framework: str = "paddle") -> object:
        """Changes if any file of the build does."""
        try:
            described = self.describe(framework)
        except Failure:
            return self.spec
        if framework not in self._stamps:
            self._stamps[framework] = stamp(
                [self._targets[framework].python, *self._files[framework]]
            )
        return self.spec, described, self._stamps[framework]

    def key(self, case: cases.Case) -> str:
        identity = self.identity(case.implementation.framework)
        return key_of(identity, case, self.settings, self.spec.kernels)

    def prepare(self, chosen: Sequence[cases.Case]) -> None:
        """Fail now, and not case by case, if these need a Paddle that cannot be had."""
        if cases.on_paddle(chosen):
            self.describe()

    def _candidates(self, framework: str) -> Iterator[Target]:
        if self.spec.source or framework == "paddle":
            if not self._own:
                self.source = change_of(self.source, self.settings) or self.source
                self._own = resolve(self.source, self.settings, self._stack)
            yield self._own
        if framework != "paddle":
            yield Target(Path(sys.executable), here=True)
            if self.settings.peers:
                yield install_peers(self._stack)

    def _find(self, framework: str) -> BuildRecord:
        reason = f"{framework} is not installed; `--peers` installs it"
        for target in self._candidates(framework):
            self._targets[framework] = target
            parent = self._start_parent(framework)
            if not parent:
                continue
            try:
                described = self._interview(parent, framework)
            except CannotRun as error:
                if framework == "paddle":
                    raise
                reason = f"{framework} is left out: {error}"
                continue
            problem = _gpu_problem(parent, described)
            if not problem:
                return described
            if framework == "paddle":
                raise CannotRun(
                    f"--device {self.settings.device}: {self.name} is not set up for this card, so "
                    f"there are no verdicts: {problem}. {_SET_UP}"
                )
            reason = f"{framework} is left out on this card: {problem}"
        if framework == "paddle":
            raise UsageError(
                f"{self.label} has no Paddle. Install paddlepaddle into it, or name a release, "
                "as in `rnnbench check 3.3.1`"
            )
        self._absent[framework] = Failure(Verdict.UNSUPPORTED, reason)
        raise self._absent[framework]

    def _interview(self, parent: Worker, framework: str) -> BuildRecord:
        try:
            described = decode(parent.ask("describe"), BuildRecord)
            self._files[framework] = parent.ask("files")
            if framework == "paddle":
                self._check_flags(parent)
        except Failure as failure:
            raise CannotRun(f"{self.name} starts but cannot describe itself: {failure}") from None
        return described

    def _check_flags(self, parent: Worker) -> None:
        if not self.spec.flags:
            return
        inherited = inherited_flags()
        for name in inherited.keys() - self.settings.flags.keys():
            log.warning("%s inherits FLAGS_%s=%s from the shell", self.label, name, inherited[name])
        for name in parent.ask(
            "unknown_flags", names=sorted(self.settings.flags.keys() - inherited)
        ):
            raise UsageError(
                f"{self.label} has no flag {name}, and would ignore it. Check its spelling, "
                f"or export FLAGS_{name} to pass it all the same"
            )

    def _start_parent(self, framework: str) -> Worker | None:
        target = self._targets[framework]
        while True:
            worker = self._stack.enter_context(self._launch(framework))
            try:
                worker.reply()
            except Failure as failure:
                worker.close()
                if failure.verdict is Verdict.UNSUPPORTED:
                    return None
                if loader.mend(target, failure.detail + "\n" + worker.output(), self._stack):
                    continue
                said = printable(worker.output()).strip().splitlines()[-1:]
                reason = (
                    failure.detail
                    if failure.verdict is Verdict.ERROR
                    else [failure.detail, *said][-1]
                )
                raise CannotRun(
                    f"{self.name} cannot import {framework}: {reason}. Install what is missing, "
                    f"until `{target.python} -c 'import {framework}'` works (Python 3.7 or later)"
                ) from None
            self._parents[framework] = worker
            return worker

    def _launch(
        self, framework: str, steady: bool = False
    ) -> contextlib.AbstractContextManager[Worker]:
        config = {
            "framework": framework,
            "threads": self.settings.threads,
            "packages": self.packages,
            "plugins": plugins.locate(self.settings.plugins),
        }
        target = self._targets[framework]
        variables = environment(target, self.settings, self.spec.flags)
        if steady and self.settings.steady_heap:
            one = _ONE_HEAP if self.settings.threads == 1 else ""  # several would queue for it
            tunables = _STEADY_HEAP, one, variables.get("GLIBC_TUNABLES")
            variables["GLIBC_TUNABLES"] = ":".join(filter(None, tunables))
        return launch(target.python, variables, config)

    def interpreter(self) -> tuple[Path, dict[str, str]]:
        """Its Python, and the environment variables that its Paddle needs."""
        self.describe()
        target = self._targets["paddle"]
        return target.python, environment(target, self.settings, self.spec.flags)

    def script_interpreter(self) -> tuple[Path, dict[str, str]]:
        """The same for a user's script, which keeps its own threads, devices and flags."""
        self.describe()
        target = self._targets["paddle"]
        return target.python, script_environment(target, self.settings.flags)

    @contextlib.contextmanager
    def _before_any_case(self) -> Iterator[None]:
        """Nothing of a case has run yet, so a failure here is no verdict."""
        try:
            yield
        except Failure as failure:
            raise CannotRun(
                f"{self.name} started before, and now does not: {failure}. Was it changed?"
            ) from None

    def _imported(
        self, framework: str, stack: contextlib.ExitStack, steady: bool = False
    ) -> Worker:
        worker = stack.enter_context(self._launch(framework, steady))
        with self._before_any_case():
            worker.reply()
        return worker

    def _fork(
        self,
        parent: Worker | None,
        framework: str,
        stack: contextlib.ExitStack,
        steady: bool = False,
    ) -> tuple[Worker, Worker]:
        """The parent, which is a new one if there was none or it has died, and its copy."""
        if parent and parent.alive:
            with contextlib.suppress(Failure):
                return parent, stack.enter_context(parent.fork())
        parent = self._imported(framework, self._stack, steady)
        with self._before_any_case():
            return parent, stack.enter_context(parent.fork())

    @contextlib.contextmanager
    def worker(
        self, framework: str = "paddle", fresh: bool = False, kernels: bool = False
    ) -> Iterator[Worker]:
        """A worker that has run nothing yet. A `fresh` one also has its own memory layout.

        Only fresh ones can be had two at a time. One for `kernels` starts with Numba loaded.
        """
        self.describe(framework)
        with contextlib.ExitStack() as stack:
            if fresh or self.settings.device.gpu:
                worker = self._imported(framework, stack)
            elif kernels:
                if not self._with_numba or not self._with_numba.alive:
                    self._with_numba = self._imported(framework, self._stack)
                    with self._before_any_case():
                        self._with_numba.ask("load_numba")
                self._with_numba, worker = self._fork(self._with_numba, framework, stack)
            else:
                self._parents[framework], worker = self._fork(
                    self._parents[framework], framework, stack
                )
            worker.allow(self.settings.timeout)
            yield worker

    @contextlib.contextmanager
    def unrelated_worker(self, case: cases.Benchmark, number: int) -> Iterator[Worker]:
        """For a round of timing. It shares no memory layout with the case's other rounds."""
        framework = case.implementation.framework
        self.describe(framework)
        with contextlib.ExitStack() as stack:
            if self.settings.device.gpu:
                worker = self._imported(framework, stack, steady=True)
                worker.allow(self.settings.timeout)
            else:
                kept = stack.enter_context(self._imports[framework].lend(case.id, number))
                kept.parent, worker = self._fork(kept.parent, framework, stack, steady=True)
            yield worker
