"""A ratio that is taken beside a twin stands on record against the yardstick."""

import pytest

from rnnbench.measuring import twins
from rnnbench.records.measurement import Measurement
from rnnbench.records.place import History, Place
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


@pytest.mark.parametrize(
    ("ratios", "expected"),
    [([0.3], 0), ([0.3, 0.31, 0.28], 0), ([0.9, 0.31, 0.3], 1), ([0.3, 0.3, 0.9], 2)],
)
def test_the_anchor_is_the_earliest_commit_that_is_like_the_latest(ratios, expected):
    recorded = [
        (
            Place(history=History.SUITE, label="c", position=n),
            timed(ratio, date=f"2026-01-0{n + 1}"),
        )
        for n, ratio in enumerate(ratios)
    ]
    assert twins.anchor(recorded[::-1]) == recorded[expected]


def test_no_flag_reaches_a_twin_to_cancel_its_own_effect(monkeypatch):
    monkeypatch.setenv("FLAGS_use_mkldnn", "1")
    assert Build("3.3.1", DEFAULTS).spec.flags
    assert not Build.without_flags("3.3.1", Settings(flags={"check_nan_inf": "1"})).spec.flags
