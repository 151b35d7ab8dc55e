"""The sweep and the catalogue, on each path through the fixed layers."""

import contextlib

import paddle
import pytest

from rnnbench.catalogue.sweeps import sweeps
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.declare import Unsupported
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.registry import Registry

OURS = [fault for fault in Registry().faults.values() if "fixed" in fault.implementations]


@pytest.fixture(autouse=True)
def eager_again():
    yield
    paddle.disable_static()


@pytest.mark.parametrize(
    "sweep", [s for s in sweeps() if s.name == "fixed"], ids=lambda s: s.subject
)
def test_the_sweep(sweep, path):
    family, ran = FAMILIES[sweep.family], 0
    for trial in sweep.trials:
        options = family.complete(trial)
        if path == "gpu branch" and (options.get("cell"), options.get("scale", 1) > 1) == (
            "gru",
            True,
        ):
            continue  # only the CPU's operator fails on these, and only its branch mends that
        with contextlib.suppress(Unsupported):  # 2.6 lacks some optimisers
            assert mismatches(family.program(options, True)(), family.expected(options)) == [], (
                trial
            )
            ran += 1
    assert ran > len(sweep.trials) / 2


@pytest.mark.parametrize("fault", OURS, ids=lambda fault: fault.name)
def test_the_catalogue(fault, path):
    mended = (path, fault.name) != ("gpu branch", "saturated_gru")
    for control in (False, True):
        found = mismatches(fault.implementations["fixed"](control), fault.expected(control))
        assert (found == []) == (mended or control), found
