"""A workload's version stands for its work: the inputs, the sizes and the right answer."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rnnbench.catalogue import plugins
from rnnbench_workloads import Expect

FILE = Path(__file__).with_name("workload_versions.json")
WORKLOADS = plugins.registry().workloads


def fingerprint(workload):
    """Random projections, since the last digits of a reference differ between machines."""
    found = {f"{s} {name}": n for s, dims in workload.sizes.items() for name, n in dims.items()}
    for variant in workload.variants:
        inputs, *later = workload.rotation(
            workload.sizes["tiny"], variant, np.random.RandomState(0)
        )
        fed = {
            f"batch {n + 2}": np.concatenate([*map(np.ravel, b.values())])
            for n, b in enumerate(later)
        }
        for name, array in {**inputs, **fed, **workload.reference(inputs, True)}.items():
            values = array.value if isinstance(array, Expect) else array
            weights = np.random.RandomState(0).uniform(1, 2, np.shape(values))
            found[f"{variant} {name}".strip()] = float(f"{np.sum(values * weights):.9g}")
    return found


def unchanged(workload):
    recorded = json.loads(FILE.read_text()).get(f"{workload.name} {workload.version}")
    return recorded == pytest.approx(fingerprint(workload), rel=1e-6)


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_the_work_has_not_changed_under_its_version(workload):
    assert unchanged(workload), (
        f"Raise {workload.name}'s version, and add this to {FILE.name} under the new one: "
        + json.dumps(fingerprint(workload))
    )


def test_a_change_of_the_inputs_or_the_reference_would_be_seen():
    sound = WORKLOADS["dynamic_rnn"]

    def scaled(function, name):
        return lambda *given: {**function(*given), name: function(*given)[name] * 1.0001}

    assert not unchanged(replace(sound, inputs=scaled(sound.inputs, "d_final")))
    assert not unchanged(replace(sound, reference=scaled(sound.reference, "grad b")))
