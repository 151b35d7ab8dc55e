"""A ratio that is taken beside a twin stands on record against the yardstick."""

import pytest

from rnnbench.measuring import twins
from rnnbench.records.measurement import Measurement
from rnnbench.records.settings import DEFAULTS, Settings
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build


def timed(ratio, **more):
    return Measurement(verdict=Verdict.PASS, reference_ratio=ratio, **more)


def test_ratios_multiply_and_the_interval_covers_both_errors():
    twin = timed(0.3, reference="2.6.2", reference_interval=(0.3 / 1.04, 0.3 * 1.04))
    direct = timed(1.1, reference="3.3.1", reference_interval=(1.1 / 1.03, 1.1 * 1.03))
    found = twins.through(direct, twin)
    assert (found.reference, found.reference_ratio) == ("2.6.2", pytest.approx(0.33))
    assert found.reference_interval == pytest.approx((0.33 / 1.05, 0.33 * 1.05), rel=1e-3)


def test_the_twin_itself_keeps_the_ratio_that_others_rest_on():
    twin = timed(0.3, reference="2.6.2", reference_step_seconds=(0.2,))
    anew = Measurement(verdict=Verdict.PASS, seconds=0.09, quartiles=(0.08, 0.1))
    found = twins.again(anew, twin).at_pace(0.2)
    assert (found.seconds, found.reference_step_seconds) == (pytest.approx(0.06), (0.2,))
    assert not twins.again(Measurement(verdict=Verdict.CRASH), twin).reference_ratio


def test_no_flag_reaches_a_twin_to_cancel_its_own_effect(monkeypatch):
    monkeypatch.setenv("FLAGS_use_mkldnn", "1")
    assert Build("3.3.1", DEFAULTS).spec.flags
    assert not Build.without_flags("3.3.1", Settings(flags={"check_nan_inf": "1"})).spec.flags
