"""The references, against finite differences and against PyTorch."""

import random
from functools import partial

import numpy as np
import pytest

from helpers import case
from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.checking.fuzz import draw
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models import layer
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import finite_differences, widen
from rnnbench_workloads.sparse_bpr.reference import row_ids

TINY = Settings(size="tiny")
TRAINING = [c for c in cases.benchmarks(TINY) if c.train and c.name == "eager"]


@pytest.mark.parametrize("benchmark_case", TRAINING, ids=lambda c: c.id.group)
def test_gradients_match_finite_differences(benchmark_case):
    reference, inputs = benchmark_case.workload.reference, benchmark_case.inputs(TINY)
    by_hand = reference(inputs, True)
    names = [name[5:] for name in by_hand if name.startswith("grad ")]
    numeric = finite_differences(lambda values: reference(values, False), inputs, names)
    assert len(names) >= 2
    for name in names:
        gradient = numeric["grad " + name]
        if "user_ids" in inputs:
            gradient = gradient[np.unique(row_ids(inputs)[name])]
        np.testing.assert_allclose(by_hand["grad " + name], gradient, rtol=1e-6, atol=1e-7)


def test_every_layer_option_matches_finite_differences():
    rng, family = random.Random(0), FAMILIES["layers"]
    drawn = (
        draw(rng, lambda name, spec: FAMILIES[name].valid(FAMILIES[name].complete(spec)))
        for _ in range(60)
    )
    for spec in (spec for name, spec in drawn if name == "layers"):
        small = {
            k: v for k, v in spec.items() if k not in ("width", "hidden", "batch", "steps", "scale")
        }
        options = family.complete(small)
        inputs, forward = layer.inputs_of(options), partial(recurrent.forward, options["cell"])
        numeric = finite_differences(forward, inputs, layer.needing_gradients(options, inputs))
        by_hand = recurrent.forward_and_backward(options["cell"], widen(inputs))
        for name, expected in numeric.items():
            np.testing.assert_allclose(by_hand[name], expected, atol=1e-7, err_msg=str(spec))


@pytest.mark.parametrize("size", ["tiny", pytest.param("standard", marks=pytest.mark.slow)])
def test_the_peers_agree(size):
    settings = Settings(size=size, dims={"layers": 2} if size == "tiny" else {})
    with Build(None, settings) as build:
        peers = [c for c in cases.benchmarks(settings) if c.implementation.framework != "paddle"]
        outcomes = [check(build, peer) for peer in peers]
    assert [(o.id, o.detail) for o in outcomes if o.verdict != "pass"] == []
    assert len(outcomes) == 12


@pytest.mark.parametrize("size", ["tiny", "standard", "large"])
def test_the_memory_neither_vanishes_nor_explodes(size):
    chosen = case("dynamic_rnn/eager/forward")
    final = chosen.workload.reference(widen(chosen.inputs(Settings(size=size))), False)["final"]
    assert 0.05 < final.min() < final.max() < 50


def test_the_ids_have_duplicates_and_reach_across_the_table():
    ids = row_ids(case("sparse_bpr/eager/train").inputs(Settings()))["users"]
    assert np.bincount(ids.ravel()).max() > 100
    assert ids.max() > 990_000
