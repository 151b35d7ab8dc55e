"""Advice is code: it passes where the fault stands. `studies.remedies` tries older releases."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from helpers import case as case_of
from rnnbench.catalogue import cases
from rnnbench.catalogue.sweeps import Sweep, triggers
from rnnbench.checking import record
from rnnbench.checking.advice import advice, printed
from rnnbench.checking.faults import check_remedy
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build
from rnnbench_workloads import paddle_api
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.faults.remedies import CALL

FAULTS = cases.fault_cases(Settings())


@pytest.mark.parametrize(
    "release", ["1.8.5", pytest.param("2.6.2", marks=pytest.mark.slow), "3.3.1"]
)
def test_each_remedy_passes_where_its_fault_stands(release):
    faulty = {r.id for r in record.results() if r.verdict.faulty and release in r.releases}
    chosen = [case for case in FAULTS if case.id in faulty and case.name in case.fault.remedies]
    with Build(release, Settings()) as build:
        outcomes = {case.id: check_remedy(build, case) for case in chosen}
    assert len(outcomes) >= 5
    assert {name: o.detail for name, o in outcomes.items() if o.verdict != "pass"} == {}


def test_no_advice_is_only_words():
    assert [c.id for c in FAULTS if bool(c.fault.remedy) != bool(c.fault.remedies)] == []


def test_the_script_with_the_remedy_passes_and_one_without_its_api_says_so(cli, tmp_path):
    def run(*arguments):
        cli("repro", *arguments, "-o", "script.py", report=False)
        return subprocess.run(
            [sys.executable, tmp_path / "script.py"], capture_output=True, text=True
        )

    assert run("accumulated_over_shapes").returncode == 1
    assert run("accumulated_over_shapes", "--remedy").returncode == 0
    absent = run("bpr_large_gap")
    assert (absent.returncode, "skipped" in absent.stderr) == (3, True)


def test_explain_shows_the_code_or_the_first_right_release(cli):
    said = cli("explain", "accumulated_over_shapes", report=False).stdout
    assert "    def convert_with_open_shape(layer, *examples):\n" in said
    refused = cli("repro", "overwritten_loop_variable", "--remedy", status=2, report=False).stderr
    assert "no tested way around. In static it is right from 3.0.0b2 on" in refused


def as_printed(case_id):
    case, names = case_of(f"faults/{case_id}"), {}
    code = case.fault.remedies[case.name].code
    exec(printed(code), names)
    return names[code.__name__]


AROUND_A_CALL = [
    case
    for case in FAULTS
    if case.name in case.fault.remedies
    and getattr(case.fault.remedies[case.name].trial, "pattern", "") == CALL
]


@pytest.mark.parametrize("case", AROUND_A_CALL, ids=lambda case: case.id)
def test_a_remedy_holds_with_other_sizes_and_options(case):
    layers, edited, tried = FAMILIES["layers"], case.fault.remedies[case.name].trial, 0
    others = [t for i, t in triggers("layers") if i != case.id and record.has_fault(i, "3.3.1")]
    for trial in Sweep("layers", "eager", catalogued=False).trials:
        spec = {**trial, **edited.example.spec, "form": "layer"}
        options = layers.complete(spec)
        if layers.valid(options) and options["steps"] < 70 and tried < 12:
            if any(trigger.meets(options) for trigger in others):
                continue
            wider = replace(edited, example=replace(edited.example, spec=spec))
            got = wider(as_printed(f"{case.fault.name}/eager"))
            assert mismatches(got, layers.expected(options)) == [], spec
            tried += 1
    assert tried > 3


def test_a_remedy_takes_no_first_state_and_hides_no_nan_of_a_real_step():
    paddle = paddle_api.modern()
    gru, x, lengths = paddle.nn.GRU(2, 3, 2), paddle.rand([2, 4, 2]), paddle.to_tensor([4, 2])
    out, _ = as_printed("saturated_gru/eager")(gru, x, None, lengths)
    np.testing.assert_allclose(out, gru(x, None, lengths)[0], atol=1e-6)
    x[:, 3] = np.nan
    _, last = as_printed("nan_in_padding/eager")(gru, x, None, lengths)
    assert last.isnan().any(-1).any(0).tolist() == [True, False]


def test_the_unrolled_loop_takes_a_length_for_each_sample():
    paddle, loop = paddle_api.modern(), as_printed("collected_outputs/to_static")
    x, lengths = paddle.ones([4, 3, 3]), paddle.to_tensor([4, 1, 2])
    assert loop(paddle.add, x, x[0] * 0, lengths)[1].tolist() == [[n] * 3 for n in (4, 1, 2)]


def test_a_recomputed_layer_keeps_its_dropout_mask():
    paddle, gradients = paddle_api.modern(), []
    lstm, x = paddle.nn.LSTM(2, 3, 2, dropout=0.5), paddle.rand([2, 4, 2])
    for call in (lambda layer, x: layer(x), as_printed("recomputed_layer/eager")):
        paddle.seed(1)
        call(lstm, x)[1][0].sum().backward()
        gradients.append(lstm.weight_ih_l0.grad.numpy())
        lstm.clear_gradients()
    np.testing.assert_allclose(*gradients, atol=1e-6)


def test_a_bias_is_added_to_a_batch_of_open_size():
    paddle, add = paddle_api.modern(), as_printed("onednn_square_bias/static")
    specs = [paddle.static.InputSpec(shape) for shape in ([None, 2], [2])]
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program()):
            x, bias = (paddle.static.data(f"v{n}", own.shape) for n, own in enumerate(specs))
            assert list(add(x, bias).shape) == [-1, 2]
    finally:
        paddle.disable_static()


def test_the_fixed_layers_come_first_where_they_cure_the_fault():
    assert advice([case_of("faults/saturated_gru/eager")]).startswith("Use the fixed layers")
    assert "fixed layers" not in advice([case_of("faults/momentum_rescale/eager")])
