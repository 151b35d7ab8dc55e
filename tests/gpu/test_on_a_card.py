"""`nox -s gpu` runs these first."""

import os

import pytest

from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.measuring.memory import measure_memory
from rnnbench.records.settings import Device, Settings
from rnnbench.targets.build import Build
from rnnbench_worker import cuda

_PROBLEM = cuda.identify().get("problem", "")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(bool(_PROBLEM), reason=_PROBLEM)]
ON_GPU = Settings(device=Device("gpu"), index_url=os.environ.get("RNNBENCH_GPU_INDEX") or None)


@pytest.fixture(scope="module")
def build():
    with Build(os.environ.get("RNNBENCH_GPU_TARGET", "paddlepaddle-gpu"), ON_GPU) as found:
        yield found


def forward():
    return cases.select(cases.benchmarks(ON_GPU), ["bilstm/static/forward"])[0]


def test_the_build_names_its_card_and_its_cudnn(build):
    described = build.describe()
    assert described.gpu.name
    assert described.cudnn[0].isdigit()


def test_a_step_runs_and_nvml_sees_its_memory(build):
    assert check(build, forward()).verdict.ran
    memory = measure_memory(build, forward())
    assert memory.gpu_peak > memory.gpu_before > 0, memory.gpu_note
