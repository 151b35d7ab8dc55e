"""The sweep covers what it says: every pair of options, and every argument that Paddle has."""

import inspect
import itertools
import random
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest

from helpers import case
from rnnbench.catalogue.sweeps import SUBJECTS, Sweep, sweeps, triggers
from rnnbench.checking.fuzz import draw
from rnnbench.checking.known import unexplained
from rnnbench.checking.sweep import check_sweep
from rnnbench.checking.trials import Trials, without
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.settings import Settings
from rnnbench.records.verdict import Verdict
from rnnbench.targets.build import Build
from rnnbench.targets.worker import HANG, Failure, Worker
from rnnbench_workloads import paddle_api
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.families import FAMILIES, Example
from rnnbench_workloads.modes.program import paddle_calls

NOT_VARIED = {
    "optimizer.LBFGS": "it takes a closure, and no sparse gradient",
    "optimizer.AdamW lr_ratio": "it has a GPU kernel only",
    "nn.Embedding _weight": "private",
    "nn.Embedding _freeze": "private",
}


def eager_options(subject):
    family = FAMILIES[SUBJECTS[subject].family]
    both = (Sweep(subject, "eager", trapped) for trapped in (False, True))
    return [family.complete(trial) for sweep in both for trial in sweep.trials]


def pairs(options):
    return set(itertools.combinations(sorted((k, v) for k, v in options.items() if k != "seed"), 2))


def test_every_pair_in_a_random_valid_model_is_in_some_trial():
    covered = defaultdict(set)
    for subject in SUBJECTS:
        for options in eager_options(subject):
            covered[SUBJECTS[subject].family] |= pairs(options)

    def takes(name, spec):
        return "mode" not in spec and FAMILIES[name].valid(FAMILIES[name].complete(spec))

    rng = random.Random(0)
    for name, spec in (draw(rng, takes) for _ in range(500)):
        # These are paired only with the options of an optimiser.
        spec = without(spec, "idle", "update", "reload", "tensor_settings")
        assert pairs(FAMILIES[name].complete(spec)) - covered[name] == set()


def test_each_setting_of_an_optimiser_changes_the_answer_of_some_trial():
    family, inert = (
        FAMILIES["tables"],
        {"name", "multi_precision", "use_multi_tensor", "use_lowprecision_moment"},
    )
    tried, felt = set(), set()
    for o in (*eager_options("optimisers"), *eager_options("dense_tables")):
        if o["tuning"] and o["tuning"] not in inert:
            tried.add((o["optimizer"], o["tuning"]))
            plain = family.expected({**o, "tuning": "beta2" if o["tuning"] == "amsgrad" else ""})
            ignoring = {k: np.array(getattr(v, "value", v), o["dtype"]) for k, v in plain.items()}
            felt |= (
                {(o["optimizer"], o["tuning"])}
                if mismatches(ignoring, family.expected(o))
                else set()
            )
    assert len(tried) > 35
    assert felt == tried


@pytest.mark.parametrize("now", ["signal", HANG, "RuntimeError", (1.0, 0.6)])
@pytest.mark.parametrize(
    "then", ["signal", "ValueError", "3 tensors, 0 of them finite", (1.0, 0.5)]
)
def test_a_trial_on_record_may_fail_in_that_way_alone(then, now):
    recorded, today = (Signature(tensors={"trial 1": how}) for how in (then, now))
    assert unexplained(recorded, today) == ([] if then == now else ["trial 1"])


def test_every_model_of_a_sweep_is_run_or_counted(stock, monkeypatch):
    hang, sweep = (
        Failure(Verdict.TIMEOUT, "it hangs", HANG).outcome,
        Sweep("layers", "static", False),
    )
    script = iter([Outcome(verdict=Verdict.PASS), hang])
    monkeypatch.setattr(Trials, "run", lambda *_: next(script))
    stock.describe()
    outcome = check_sweep(stock, sweep)
    assert (outcome.verdict, list(outcome.signature.tensors)) == ("timeout", ["trial 1"])
    assert sum(outcome.not_checked.values()) == len(sweep.trials) - 2


def test_a_fault_that_is_new_on_a_build_hides_no_model(broken):
    with Build(broken("raises"), Settings(size="tiny")) as build:
        build.describe()
        outcome = check_sweep(build, Sweep("dropout", "to_static", False))
    assert (outcome.verdict, outcome.not_checked, outcome.faults) == ("error", {}, ())


@pytest.mark.parametrize(
    ("sabotage", "plan", "verdict", "unconfirmed"),
    [
        ("crash", ["2"], "pass", 1),
        ("crash", ["2", "", "2"], "crash", 0),  # as a cache that outlives its model would
        ("crash", ["2", "", "3"], "crash", 1),  # as a race would
        ("crash", ["2", "2"], "crash", 0),
        ("crash", ["1"], "crash", 0),
        ("wrong", ["2"], "wrong", 0),
    ],
)
def test_only_a_lone_crash_after_other_models_must_repeat(
    broken, monkeypatch, tmp_path, sabotage, plan, verdict, unconfirmed
):
    """A crash ends a process, so the third is the second run's."""
    (tmp_path / "plan").write_text("\n".join(plan))
    monkeypatch.setenv("PLAN", str(tmp_path / "plan"))
    monkeypatch.setattr(Sweep, "trials", [{"seed": n} for n in range(5)])
    with Build(broken(f"{sabotage}_as_planned"), Settings(size="tiny")) as build:
        build.describe()
        outcome = check_sweep(build, Sweep("layers", "eager", False))
    assert outcome.verdict == verdict
    assert sum(outcome.not_checked.values()) == unconfirmed


def test_a_trial_under_onednn_has_a_process_to_itself(stock, monkeypatch):
    processes, ask = [], Worker.ask

    def noting(worker, command, **arguments):
        processes.extend([worker.pid] if command == "trial" else [])
        return ask(worker, command, **arguments)

    monkeypatch.setattr(Worker, "ask", noting)
    sweep, plain = Sweep("dense_tables", "static", False), {"mode": "static", "optimizer": "Adam"}
    with Trials(stock, ours=False) as trials:
        for spec in (plain, plain, {**plain, "onednn": True}, plain):
            assert trials.run(sweep.family, spec).verdict.ran
    assert [processes.count(pid) for pid in processes] == [2, 2, 1, 1]


def test_each_sweep_has_trials_and_no_trial_is_left_out():
    for sweep in sweeps():
        assert sweep.trials, sweep.id
        other = Sweep(sweep.subject, sweep.name, not sweep.catalogued)
        assert other in list(sweeps()) or not other.trials, other.id


def public_callables(paddle):
    layers = paddle.nn.layer.rnn
    kinds = (
        layers.RNNBase,
        layers.RNNCellBase,
        layers.RNN,
        layers.BiRNN,
        paddle.nn.clip.ClipGradBase,
    )
    for name in paddle.nn.__all__:
        own = getattr(paddle.nn, name)
        if inspect.isclass(own) and issubclass(own, kinds) and own is not layers.RNNCellBase:
            yield "nn." + name
    yield from ("optimizer." + name for name in paddle.optimizer.__all__ if name != "Optimizer")
    yield from ("nn.Embedding", "nn.functional.embedding")
    yield from ("nn.utils.clip_grad_norm_", "nn.utils.clip_grad_value_")


def never_varied():
    paddle, given = paddle_api.modern(), defaultdict(set)
    for subject in ("layers", "dense_tables", "sparse_tables"):
        for options in eager_options(subject):
            program = FAMILIES[SUBJECTS[subject].family].program(options, False)
            for name, arguments in paddle_calls(program.text):
                given[name].update(arguments)
    missing = set()
    for name in set(public_callables(paddle)) - set(NOT_VARIED):
        arguments = set(inspect.signature(paddle_api.require(name)).parameters) - given[name]
        missing |= {f"{name} {argument}" for argument in arguments}
    return missing - set(NOT_VARIED)


def test_every_argument_in_paddles_signatures_is_varied():
    assert never_varied() == set()
    nn = paddle_api.modern().nn
    for kind in (nn.LSTM, nn.GRU, nn.SimpleRNN, nn.RNN, nn.BiRNN):
        taken = set(inspect.signature(kind.forward).parameters) - {"self", "kwargs"}
        assert taken == {"inputs", "initial_states", "sequence_length"}


def test_a_new_argument_would_be_noticed(monkeypatch):
    nn = paddle_api.modern().nn
    signature = inspect.signature(nn.GRU)
    new = inspect.Parameter("peepholes", inspect.Parameter.KEYWORD_ONLY, default=False)
    wider = signature.replace(parameters=[*signature.parameters.values(), new])
    monkeypatch.setattr(nn.GRU, "__signature__", wider, raising=False)
    assert never_varied() == {"nn.GRU peepholes"}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_trigger_names_a_case_and_is_met_by_its_own_example(family):
    for case_id, trigger in triggers(family):
        example = case(case_id).implementation.run
        if isinstance(example, Example) and example.family == family:
            assert trigger.meets(FAMILIES[family].complete(example.spec)), case_id


def test_a_forked_worker_sets_no_variable_while_an_executors_threads_run():
    script = """
import ctypes, itertools, os
from rnnbench_worker.commands import Commands
def variables():
    return set(itertools.takewhile(bool, ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")))
libc, commands = ctypes.CDLL(None), Commands({"framework": "paddle", "threads": 1, "plugins": []})
if not os.fork():
    commands.framework.prepare(0)
    before = variables()
    commands.trial("tables", {"mode": "static", "clip": "norm"}, False)
    print(variables() - before, flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
