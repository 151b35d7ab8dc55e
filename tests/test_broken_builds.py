"""A real Paddle, broken on purpose, gets the right verdict; a sound one passes."""

import pytest
from msgspec.structs import replace

from helpers import case
from rnnbench.catalogue import cases
from rnnbench.checking.check import check
from rnnbench.records.settings import Settings
from rnnbench.targets.build import Build

FORWARD, TRAIN = "bilstm/eager/forward", "bilstm/eager/train"
SABOTAGE = [
    ("gradient_slightly_off", TRAIN, "wrong", "grad x: at"),
    ("known_tensor_slightly_off", TRAIN + "/ragged", "wrong", "on record for this case is another"),
    ("cut_memory_path", "dynamic_rnn/eager/train", "wrong", "grad w"),
    ("ignored_lengths", FORWARD + "/ragged", "wrong", "out: at"),
    ("lost_duplicate", "sparse_bpr/eager/train", "wrong", "grad users"),
    ("stray_row", "sparse_bpr/eager/train", "wrong", "other rows moved in items"),
    ("one_nan", FORWARD, "wrong", "at [1, 1, 1] got nan"),
    ("wrong_shape", FORWARD, "wrong", "has shape"),
    ("wrong_dtype", FORWARD, "wrong", "has dtype float64"),
    ("wrong_later", FORWARD, "wrong", "on a later step"),
    ("eager_fallback", "dynamic_rnn/to_static/forward", "error", "did not convert"),
    ("raises", FORWARD, "error", "planted"),
    ("segfault", FORWARD, "crash", "SIGSEGV"),
    ("killed", FORWARD, "crash", "SIGKILL"),
    ("hang", FORWARD, "timeout", "no answer in 2 s (--timeout)"),
]


@pytest.mark.parametrize(
    ("sabotage", "case_id", "verdict", "words"), SABOTAGE, ids=[row[0] for row in SABOTAGE]
)
@pytest.mark.parametrize("size", ["tiny", pytest.param("standard", marks=pytest.mark.slow)])
def test_verdict(broken, sabotage, case_id, verdict, words, size):
    settings = Settings(size=size, timeout=2 if verdict == "timeout" else 120)
    with Build(broken(sabotage), Settings()) as build:
        build.settings = settings
        outcome = check(build, case(case_id))
        assert (outcome.verdict, outcome.known) == (verdict, False), outcome.detail
        assert words in outcome.detail
        assert f"-k {case_id} --size {size}" in outcome.rerun
        build.settings = Settings(size="tiny")
        assert check(build, case("dynamic_rnn/fixed/forward")).verdict == "pass"  # the run goes on


SOUND = [
    "*/fixed/train*",
    "[bd]*/[es][at]*/train",
    "sparse_bpr/static/train",
    "bilstm/to_static/train",
    "dynamic_rnn/unrolled/train",
]


@pytest.mark.parametrize(
    "sound", cases.select(cases.benchmarks(Settings()), SOUND), ids=lambda c: str(c.id)
)
@pytest.mark.slow
def test_sound_implementations_pass_on_twenty_seeds(stock, sound, monkeypatch):
    for seed in range(20):
        monkeypatch.setattr(stock, "settings", replace(stock.settings, seed=seed))
        outcome = check(stock, sound)
        assert outcome.verdict == "pass", (seed, outcome.detail)
