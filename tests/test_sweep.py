"""The sweep covers what it says: every pair of options, and every argument that Paddle has."""

import contextlib
import inspect
import itertools
import random
from collections import defaultdict

import numpy as np
import pytest
from packaging.version import Version

from rnnbench.catalogue.sweeps import SUBJECTS, Sweep, sweeps
from rnnbench.checking import record
from rnnbench.checking.fuzz import draw
from rnnbench.checking.known import STRAY, unexplained
from rnnbench.checking.sweep import check_sweep, entry
from rnnbench.checking.trials import Trials
from rnnbench.records.outcome import Outcome, Signature
from rnnbench.records.verdict import Verdict
from rnnbench.targets.worker import HANG, Failure, Worker
from rnnbench_workloads import paddle_api
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.families import FAMILIES, layer_models, table_runs

NOT_VARIED = {
    "optimizer.LBFGS": "it takes a closure, and no sparse gradient",
    "optimizer.AdamW lr_ratio": "it has a GPU kernel only",
    "nn.Embedding _weight": "private",
    "nn.Embedding _freeze": "private",
    "nn.functional.embedding x": "always given",
    "nn.functional.embedding weight": "always given",
}


def eager_options(subject):
    family = FAMILIES[SUBJECTS[subject].family]
    both = (Sweep(subject, "eager", trapped) for trapped in (False, True))
    return [family.complete(trial.spec) for sweep in both for trial in sweep.trials]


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


def test_a_trial_on_record_as_dying_may_fail_in_another_way_but_no_other_may_die():
    then = Signature(
        tensors={"trial 1": "signal", "trial 2": "RuntimeError", "trial 3": (1.0, 0.5)}
    )
    now = {"trial 1": "RuntimeError", **{f"trial {n}": "signal" for n in (2, 3, 4)}}
    assert unexplained(then, Signature(tensors=now)) == ["trial 3", "trial 4"]


def test_stray_values_are_excused_only_on_old_releases():
    releases = set()
    for result in record.results():
        for name in (name for name, how in result.signature.tensors.items() if how == STRAY):
            assert unexplained(result.signature, Signature(tensors={name: (7.0, 6.0)})) == []
            releases.update(result.releases)
    assert max(releases, key=Version) == "2.4.2"


@pytest.mark.parametrize("release", ["2.4.0rc0", "2.4.0", "2.4.1", "2.4.2", "2.3.2", "2.5.0"])
@pytest.mark.parametrize("trapped", [False, True])
def test_a_clipped_sparse_gradient_may_die_in_any_way_on_2_4_alone(release, trapped):
    sweep = Sweep("sparse_tables", "eager", trapped)
    (then,) = (r.signature for r in record.results() if r.id == sweep.id and release in r.releases)
    raised = Signature(tensors=dict.fromkeys(then.tensors, "OSError: never seen before"))
    excused = set(then.tensors) - set(unexplained(then, raised))
    clipped = {
        entry(number)
        for number, (spec, _) in enumerate(sweep.trials)
        if spec.get("clip") == "norm" and not spec.get("tied")
        if isinstance(then.tensors.get(entry(number)), str)
    }
    crashed = {name for name, how in then.tensors.items() if how == "signal"}
    assert excused == crashed | (clipped if release.startswith("2.4") else set())
    assert clipped or release == "2.5.0"


@pytest.mark.parametrize(
    ("today", "news"),
    [
        (["hang", "right", "right"], []),
        (["hang", "right", "raises"], ["trial 2"]),
        (["raises", "hang", "right"], ["trial 1"]),
        (["hang", "hang", "right"], ["trial 1", "the rest"]),
    ],
)
def test_a_trial_on_record_as_raising_may_hang_and_hides_no_other(stock, monkeypatch, today, news):
    outcomes = {
        "right": Outcome(verdict=Verdict.PASS),
        "raises": Failure(Verdict.ERROR, "RuntimeError").outcome,
        "hang": Failure(Verdict.TIMEOUT, "it hangs", HANG).outcome,
    }

    def signature(script):
        script = itertools.chain(script, itertools.repeat("right"))
        monkeypatch.setattr(Trials, "run", lambda *_: outcomes[next(script)])
        return check_sweep(stock, Sweep("layers", "static", trapped=False)).signature

    assert unexplained(signature(["raises"]), signature(today)) == news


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
        other = Sweep(sweep.subject, sweep.name, not sweep.trapped)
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


def never_varied(monkeypatch):
    paddle, given, taking = paddle_api.modern(), defaultdict(set), paddle_api.taking
    monkeypatch.setattr(
        paddle_api, "taking", lambda name, names: given[name].update(names) or taking(name, names)
    )
    for options in eager_options("layers"):
        with contextlib.suppress(IndexError):  # a fault on record: some layers cannot lack a bias
            layer_models.make_recurrence(options, ours=False)
    for options in eager_options("dense_tables") + eager_options("sparse_tables"):
        training = table_runs._Training({**options, "dtype": "float32"}, ours=False)
        training.model.bias.sum().backward()
        table_runs._clip_in_place(options, [training.model.bias])
    missing = set()
    for name in set(public_callables(paddle)) - set(NOT_VARIED):
        arguments = set(inspect.signature(paddle_api.require(name)).parameters) - given[name]
        missing |= {f"{name} {argument}" for argument in arguments}
    return missing - set(NOT_VARIED)


def test_every_argument_in_paddles_signatures_is_varied(monkeypatch):
    assert never_varied(monkeypatch) == set()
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
    assert never_varied(monkeypatch) == {"nn.GRU peepholes"}


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_each_trap_names_a_case_of_the_catalogue(family):
    from helpers import case

    assert [case(f"faults/{trap.case}").id.within_family for trap in family.traps] == [
        trap.case for trap in family.traps
    ]
