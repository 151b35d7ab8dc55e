"""One planted fault of each kind that has no name."""

import sys

import pytest
from msgspec.structs import replace

from helpers import case
from rnnbench.checking import faults, record
from rnnbench.checking.check import check
from rnnbench.checking.known import KnownFaults
from rnnbench.records.build import BuildRecord
from rnnbench.records.outcome import UNDEFINED, Outcome, Signature
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.support.errors import CannotRun
from rnnbench.targets.build import Build

TINY, RAGGED = Settings(size="tiny"), "bilstm/eager/train/ragged"
PLANTS = [
    ("first_answer_for_ever", "bilstm/eager/forward", "wrong", "out (batch 2)"),
    ("every_fiftieth_call_nan", "bilstm/eager/train", "wrong", "out (on a later step)"),
    ("every_twentieth_step_skipped", "sparse_bpr/eager/train", "wrong", "did not move"),
    ("gradients_overwritten", "sweep/layers/eager", "wrong", "'sequence': 'accumulated"),
    ("nesterov_ignored", "sweep/dense_tables/eager", "wrong", "with {'optimizer': 'Momentum', 'tu"),
    ("dropout_mask_repeats", "sweep/dropout/eager", "wrong", "in both of two calls"),
    ("predictor_runs_once", "sparse_bpr/eager/export", "wrong", "scores (batch 2)"),
    ("no_tensor_array_to_tensor", "dynamic_rnn/static/forward", "error", "yet this ran on"),
    ("no_nadam", "sweep/dense_tables/to_static", "error", "no paddle.optimizer.NAdam"),
]


@pytest.mark.parametrize(
    ("plant", "case_id", "verdict", "words"), PLANTS, ids=[p[0] for p in PLANTS]
)
def test_a_planted_fault_fails(broken, plant, case_id, verdict, words):
    with Build(broken(plant), TINY) as build:
        outcome = check(build, case(case_id))
    assert (outcome.verdict, outcome.known) == (verdict, False)
    assert words in outcome.detail


def test_a_build_that_repeats_itself_is_incorrect_and_not_faster(broken, cli, tmp_path):
    cheat = broken("first_answer_for_ever", "no_tensor_array_to_tensor")
    chosen = ("-k", "bilstm/eager/forward", "-k", "dynamic_rnn/static/forward", "--size", "tiny")
    results = cli("compare", sys.executable, cheat, *chosen, status=1).report["results"]
    assert [result["verdict"] for result in results] == ["incorrect"] * 2


def test_off_the_recorded_inputs_the_stock_release_must_confirm_a_known_fault(broken, monkeypatch):
    other, release = replace(TINY, seed=5), "3.3.1"
    with (
        Build(None, other) as sound,
        Build(broken("known_gradient_worse"), other) as worse,
    ):
        assert check(sound, case(RAGGED)).known
        outcome = check(worse, case(RAGGED))
        assert not outcome.known
        assert f"stock {release} differs" in outcome.detail

        def offline(release):
            raise CannotRun("no network")

        monkeypatch.setattr(sound, "stock", offline)
        outcome = check(sound, case(RAGGED))
        assert not outcome.known
        assert "could not confirm it: no network" in outcome.detail


@pytest.mark.parametrize(
    ("version", "case_id", "lost"),
    [
        ("3.3.1", "dynamic_rnn/static/forward", True),
        ("0.0.0", "dynamic_rnn/static/forward", True),
        ("3.9.0", "dynamic_rnn/static/forward", True),
        ("3.3.1", "dynamic_rnn/fluid/forward", False),
        ("2.4.3", "dynamic_rnn/fluid/forward", False),
        ("2.4.2", "dynamic_rnn/fluid/forward", True),
        ("2.4.2", "bilstm/to_static/forward", False),
        ("3.3.1", "theirs/eager/forward", True),
    ],
)
def test_what_ran_before_must_run_unless_the_record_says_otherwise(version, case_id, lost):
    before = Outcome(id=type(record.results()[0].id)(case_id), verdict=Verdict.PASS)
    now = replace(before, verdict=Verdict.UNSUPPORTED, detail="gone")
    assert (
        KnownFaults(BuildRecord(version=version), [before], None).annotate(now).fails(False) is lost
    )


def test_a_hang_is_a_quick_verdict(broken, monkeypatch):
    monkeypatch.setattr("rnnbench.checking.verdicts.SMALL_PATIENCE", 2)
    with Build(broken("hang"), TINY) as build:
        outcome = check(build, case("bilstm/eager/forward"))
    assert (outcome.verdict, outcome.detail) == ("timeout", "it hangs: no answer in 2 s")


@pytest.mark.parametrize(
    ("runs", "known"), [(["survives", "survives", "dies"], True), (["survives"] * 3, False)]
)
def test_a_crash_that_became_wrong_values_is_new_unless_it_was_luck(
    stock, monkeypatch, runs, known
):
    outcomes = {
        "survives": Outcome(
            verdict=Verdict.WRONG, signature=Signature(tensors={"out": (1.0, 0.5)})
        ),
        "dies": Outcome(verdict=Verdict.CRASH, signature=Signature(cause=UNDEFINED)),
    }
    script = iter(runs)

    def run(build, case, control, fresh=False):
        return Outcome(verdict=Verdict.PASS) if control else outcomes[next(script)]

    stock.describe()
    monkeypatch.setattr(faults, "_run_fault", run)
    assert check(stock, case("faults/lstm_without_bias/eager")).known is known
