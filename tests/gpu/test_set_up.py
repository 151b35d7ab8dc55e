import pytest
from packaging.version import Version

from helpers import case
from rnnbench.checking.check import check
from rnnbench.checking.known import KnownFaults
from rnnbench.records.build import BuildRecord, Gpu
from rnnbench.records.outcome import Outcome
from rnnbench.records.settings import Device, Settings
from rnnbench.records.verdict import Verdict
from rnnbench.results.places import conditions_name
from rnnbench.support.errors import CannotRun, UsageError
from rnnbench.targets import cards, cuda_builds, host, releases, room
from rnnbench.targets.build import Build

GPU = Device("gpu")
ON_GPU = Settings(size="tiny", device=GPU)
V100, A100, H100, BLACKWELL = 70, 80, 90, 120


@pytest.fixture
def chosen(state, monkeypatch):
    def listed(distribution, index):
        return [releases.Release(distribution, Version("3.3.1"), index)] if index else []

    def choose(spec, capability, driver=550):
        state.capability, state.driver = capability, driver
        release = cuda_builds.choose(spec, cards.card_of(GPU))
        return release.name, release.index and release.index.split("/")[-2]

    monkeypatch.setattr(releases, "on_index", listed)
    return choose


@pytest.mark.parametrize(
    ("spec", "capability", "expected"),
    [
        ("paddlepaddle-gpu", V100, ("2.6.2", None)),
        ("paddlepaddle-gpu", A100, ("2.6.2", None)),
        ("paddlepaddle-gpu", H100, ("3.3.1", "cu126")),
        ("paddlepaddle-gpu", BLACKWELL, ("3.3.1", "cu129")),
        ("paddlepaddle-gpu", 37, ("2.4.2", None)),
        ("2.4.2", V100, ("2.4.2", None)),
        ("3.3.1", A100, ("3.3.1", "cu126")),
    ],
)
def test_the_wheel_suits_the_card(chosen, spec, capability, expected):
    assert chosen(spec, capability) == expected


@pytest.mark.parametrize(
    ("spec", "capability", "version", "words"),
    [
        ("2.6.2", H100, 550, "CUDA 11.8 has code for compute capabilities 6.1 to 8.9"),
        ("paddlepaddle-gpu==2.4.2", A100, 550, "3.5 to 7.5"),
        ("paddlepaddle-gpu", H100, 535, "needs driver 550.54"),
    ],
)
def test_a_wheel_that_cannot_work_is_refused(chosen, spec, capability, version, words):
    with pytest.raises(CannotRun, match=words):
        chosen(spec, capability, version)


def test_an_older_driver_gets_paddle_3_for_cuda_11(chosen):
    assert chosen("3.3.1", A100, 535) == ("3.3.1", "cu118")


@pytest.mark.slow
def test_a_peer_that_cannot_describe_itself_is_left_out(cli, tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = '2'")
    ids = ("-k", "bilstm/torch/forward", "-k", "bilstm/eager/forward")
    done = cli("run", "--quick", *ids, env={"PYTHONPATH": str(tmp_path)})
    assert done.results["bilstm/eager/forward"]["verdict"] == "pass"
    assert "torch is left out" in done.results["bilstm/torch/forward"]["detail"]


def test_a_full_card_is_refused(state):
    room.require_memory(case("bilstm/eager/train"), ON_GPU, 1)
    state.device = 16 * 2**30 - 2**20
    with pytest.raises(UsageError, match="GiB of the card"):
        room.require_memory(case("bilstm/eager/train"), ON_GPU, 1)


def test_two_drivers_do_not_share_a_history(state):
    names = set()
    for state.driver in (535, 550):
        host._card.cache_clear()
        names.add(conditions_name(host.machine(GPU), ON_GPU.conditions))
    assert host.machine(GPU).gpu == "Stand-in, driver 550.54"
    host._card.cache_clear()
    assert len(names) == 2


def test_a_peer_that_cannot_use_the_card_is_left_out(state, driver, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver))
    with Build(None, ON_GPU) as build:
        torch, onnx = (check(build, case(f"bilstm/{name}/forward")) for name in ("torch", "onnx"))
    assert (torch.verdict, onnx.verdict) == ("unsupported", "unsupported")
    assert "torch is left out on this card" in torch.detail
    assert "on the CPU only" in onnx.detail


def test_a_cpu_kernels_fault_is_not_called_repaired_on_a_gpu():
    right = Outcome(id=case("faults/sparse_momentum/eager").id, verdict=Verdict.PASS)
    for gpu, repaired in ((None, True), (Gpu(name="any"), False)):
        known = KnownFaults(BuildRecord(version="2.6.2", gpu=gpu), None, None)
        assert known.annotate(right).newly_fixed is repaired
