"""Arbitrary things done to a table, its gradient and its optimiser, beside a dense twin."""

import copy
import io
import os
from unittest import mock

import numpy as np
import paddle
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from paddle.optimizer import Optimizer
from test_layers import close

from rnnbench_kernels import nn

ROWS, WIDTH, RATE = 6, 3, 0.1
EPSILON = 0.1  # large, or Adam would blow a rounding error up to a whole step


def public(kind, *names):
    """Those that this release of Paddle has."""
    return [name for name in names if hasattr(kind, name)]


STEPS = public(Optimizer, "step", "minimize", "apply_gradients")
LOADS = public(Optimizer, "set_state_dict", "load_state_dict")
CLEARS = [
    *(("optimizer", name) for name in public(Optimizer, "clear_grad", "zero_grad")),
    *(("model", name) for name in public(paddle.nn.Layer, "clear_gradients", "zero_grad")),
    *(("weight", name) for name in ("clear_grad", "clear_gradient")),
]
READS = ["grad", "grad_", "gradient"]
OPTIONS = {
    "SGD": {},
    "Momentum": {},
    **{kind: {"epsilon": EPSILON} for kind in ("Adagrad", "Adam", "AdamW", "RMSProp")},
    "SparseAdam": {"epsilon": EPSILON},
}
CLIPS = [None, None, "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue"]

one_of = st.sampled_from
rows = st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=4)
optimisers = st.tuples(
    one_of(["SparseAdam", "SGD", "Adagrad"]) | one_of(list(OPTIONS)),
    one_of(CLIPS),
    one_of([0.0, 0.0, 0.1]),
)


def test_every_method_is_exercised_or_has_a_reason():
    reasons = {
        "append_regularization_ops": "a part of Paddle's own step, which changes nothing",
        "get_opti_var_name_list": "names a static graph's variables",
        "grad_fn": "None for any parameter",
        "retain_grads": "a parameter keeps its gradient anyway",
        "requires_grad": "another name for stop_gradient",
        **dict.fromkeys(
            [
                *("use_fusion_storage", "need_refuse", "reset_need_refuse"),
                *("fused_buffer_version", "fused_states_buffer", "fused_states_buffer_ipc_meta"),
                *("fused_states_accumulators_meta", "fused_states_master_weights_meta"),
                "set_merged_model_params",
            ],
            "Fleet's packing of state into one GPU buffer, which changes no result",
        ),
    }
    exercised = {*STEPS, *LOADS, *READS, *(name for _, name in CLEARS)}
    exercised |= {"backward", "state_dict", "get_lr", "set_lr", "set_lr_scheduler"}
    exercised |= {"stop_gradient", "requires_grad_"}
    names = dir(Optimizer) + [n for n in dir(paddle.nn.Layer) + dir(paddle.Tensor) if "grad" in n]
    assert {name for name in names if name[0] != "_"} - exercised - set(reasons) == set()


class LazyAdam(paddle.optimizer.SGD):
    """What `SparseAdam` means, with the table first. All but the update is Paddle's."""

    def __init__(self, epsilon, weight_decay, **others):
        super().__init__(**others)
        self.decay = weight_decay or 0.0
        self.state = [[0, np.zeros(w.shape), np.zeros(w.shape)] for w in self._parameter_list]

    def apply_gradients(self, pairs):
        table = self._parameter_list[0]  # only a copy of its rows is clipped
        pairs = [(w, g.clone() if w is table else g) for w, g in pairs if not w.stop_gradient]
        for weight, gradient in self._grad_clip(pairs) if self._grad_clip and pairs else pairs:
            n = [weight is w for w in self._parameter_list].index(True)
            self.state[n][0] += 1
            (steps, first, second), value, g = self.state[n], weight.numpy(), gradient.numpy()
            at = g.any(1) if weight is table else slice(None)
            g = g[at] + self.decay * value[at]
            first[at], second[at] = 0.9 * first[at] + 0.1 * g, 0.999 * second[at] + 0.001 * g * g
            spread = np.sqrt(second[at] / (1 - 0.999**steps)) + EPSILON
            value[at] -= self.get_lr() * first[at] / (1 - 0.9**steps) / spread
            weight.set_value(value)

    def step(self):
        self.apply_gradients([(w, w.grad) for w in self._parameter_list if w.grad is not None])
        if not self._parameter_list[0].stop_gradient:
            self._parameter_list[0].clear_gradient(False)

    def minimize(self, loss):
        self.step()


class Side:
    def __init__(self, table, adam, padding):
        self.model = paddle.nn.Sequential(table(ROWS, WIDTH, padding), paddle.nn.Linear(WIDTH, 2))
        self.adam, self.hooks, self.kept = adam, [], None

    @property
    def weight(self):
        return self.model[0].weight

    def choose(self, kind, clip, decay):
        self.optimizer = (self.adam if kind == "SparseAdam" else getattr(paddle.optimizer, kind))(
            learning_rate=RATE,
            parameters=self.model.parameters(),
            grad_clip=clip and getattr(paddle.nn, clip)(0.3),
            weight_decay=decay if decay or kind == "AdamW" else None,
            **OPTIONS[kind],
        )

    def loss(self, ids, use="once"):
        loss = (self.model(paddle.to_tensor(ids)) + 1).sin().sum()
        if use == "twice":
            return loss + self.model[0](paddle.to_tensor(ids[:1])).sin().sum()
        return loss + self.weight[1:3].sin().sum() if use == "tied" else loss


def values(ids):
    """Other rows are zero."""
    found = np.zeros((ROWS, WIDTH), "float32")
    found[ids] = np.random.RandomState(ids).uniform(0.2, 1, (len(ids), WIDTH))
    return paddle.to_tensor(found)


def through_a_file(state):
    file = io.BytesIO()
    paddle.save(state, file)
    file.seek(0)
    return paddle.load(file)


has_gradient = precondition(lambda self: self.twin.weight.grad is not None)
is_trained = precondition(lambda self: not self.twin.weight.stop_gradient)
uses = one_of(["once", "once", "twice", "tied"])


class Machine(RuleBasedStateMachine):
    @initialize(path=one_of(["tuned", "ops"]), padding=one_of([None, 0]), choice=optimisers)
    def build(self, path, padding, choice):
        self.environment = mock.patch.dict(os.environ, RNNBENCH_KERNELS=path)
        self.environment.start()
        paddle.seed(0)
        self.ours = Side(nn.SparseEmbedding, nn.SparseAdam, padding)
        self.twin = Side(paddle.nn.Embedding, LazyAdam, padding)
        self.twin.model.set_state_dict(self.ours.model.state_dict())
        self.both = self.ours, self.twin
        self.switch_optimiser(choice)

    def teardown(self):
        if hasattr(self, "environment"):
            self.environment.stop()
            self.read("grad")  # nothing comes after, so this hides nothing

    @invariant()
    def weights_agree(self):
        for got, want in zip(*(side.model.parameters() for side in self.both), strict=True):
            close(got, want, 1e-4)

    # Not an invariant, since a gradient that has been read is no longer row-sparse.
    @rule(how=one_of(READS))
    def read(self, how):
        got, want = (getattr(side.weight, how) for side in self.both)
        got, want = (got(), want()) if how == "gradient" else (got, want)
        assert (got is None) == (want is None)
        if want is not None:
            close(got, want, 1e-4)

    @rule(choice=optimisers)
    def switch_optimiser(self, choice):
        self.choice = choice
        for side in self.both:
            side.choose(*choice)

    @rule(ids=rows, use=uses)
    def backward(self, ids, use):
        for side in self.both:
            side.loss(ids, use).backward()

    @rule(how=one_of(STEPS))
    def step(self, how):
        loss = paddle.zeros([])
        for optimizer in (side.optimizer for side in self.both):
            if how == "apply_gradients":
                optimizer.apply_gradients(optimizer.backward(loss))
            else:
                optimizer.step() if how == "step" else optimizer.minimize(loss)
            if isinstance(optimizer._grad_clip, paddle.nn.ClipGradByGlobalNorm):
                optimizer.clear_grad(False)  # Paddle 3 leaves only a dense gradient clipped

    @rule(how=one_of(CLEARS), flag=st.booleans())
    def clear(self, how, flag):
        takes_none = how in (("weight", "clear_grad"), ("model", "clear_gradients"))
        for side in self.both:
            getattr(getattr(side, how[0]), how[1])(*[] if takes_none else [flag])
        # Stock's next backward pass would overwrite what is assigned now, so spend that pass.
        weight = self.twin.weight
        if weight.grad is not None:
            frozen, weight.stop_gradient = weight.stop_gradient, False
            (weight * 0).sum().backward()
            weight.stop_gradient = frozen

    @rule(batches=st.lists(rows, min_size=1, max_size=2), flag=st.none() | st.booleans())
    def train(self, batches, flag):
        """The usual order, which chance alone would seldom give."""
        for ids in batches:
            self.backward(ids, "once")
        self.step("step")
        if flag is not None:
            self.clear(("optimizer", "clear_grad"), flag)

    @is_trained
    @rule(ids=rows)
    def assign(self, ids):
        for side in self.both:
            side.weight.grad = values(ids)

    @has_gradient
    @rule()
    def keep(self):
        for side in self.both:
            side.kept = side.weight.grad.clone()

    @is_trained
    @precondition(lambda self: self.twin.kept is not None)
    @rule()
    def put_back(self):
        for side in self.both:
            now = side.weight.grad
            side.weight.grad = side.kept.clone() if now is None else now + side.kept

    @has_gradient
    @rule(factor=one_of([0.0, 0.5, -1.0]), row=st.integers(0, ROWS - 1))
    def change_in_place(self, factor, row):
        for side in self.both:
            with paddle.no_grad():
                side.weight.grad.scale_(factor)
                side.weight.grad[row] = 0.25

    @has_gradient
    @rule(how=one_of(["clip_grad_norm_", "clip_grad_value_"]))
    def clip(self, how):
        for side in self.both:
            getattr(paddle.nn.utils, how)(side.model.parameters(), 0.3)

    @is_trained
    @rule(ids=rows, pending=st.none() | rows)
    def hook(self, ids, pending):
        """Perhaps between a lookup and its backward pass."""
        for side in self.both:
            loss = side.loss(pending) if pending else None
            side.hooks.append(side.weight.register_hook(lambda g: g * values(ids)))
            if pending:
                loss.backward()

    @precondition(lambda self: self.twin.hooks)
    @rule()
    def unhook(self):
        for side in self.both:
            assert side.hooks.pop().remove()

    @is_trained
    @rule(ids=rows, use=uses)
    def partial_gradient(self, ids, use):
        close(*(paddle.grad(side.loss(ids, use), side.weight)[0] for side in self.both), 1e-4)

    @rule(how=one_of(["stop_gradient", "trainable", *public(paddle.nn.Layer, "requires_grad_")]))
    def freeze_or_thaw(self, how):
        for side in self.both:
            frozen = side.weight.stop_gradient
            if how == "requires_grad_":
                side.model[0].requires_grad_(frozen)
            else:
                setattr(side.weight, how, frozen == (how == "trainable"))

    @rule(rate=one_of([0.02, 0.2]))
    def set_rate(self, rate):
        for optimizer in (side.optimizer for side in self.both):
            if rate < RATE or callable(optimizer._learning_rate):
                schedule = paddle.optimizer.lr.StepDecay(2 * rate, 1, 0.5)
                optimizer.set_lr_scheduler(schedule)
                schedule.step()
            else:
                optimizer.set_lr(rate)
            close(optimizer.get_lr(), rate)

    @rule()
    def deep_copy(self):
        for side in self.both:
            if self.choice[0] == "SparseAdam":
                side.model, side.optimizer = copy.deepcopy((side.model, side.optimizer))
            else:  # Paddle's cannot be copied once they have stepped
                side.model = copy.deepcopy(side.model)
                side.choose(*self.choice)
            side.hooks = []

    @rule(how=one_of(LOADS))
    def save_and_load(self, how):
        """For the twin, nothing happens."""
        side, old = self.ours, self.ours.optimizer
        side.model.set_state_dict(through_a_file(side.model.state_dict()))
        if self.choice[0] == "SparseAdam":  # Paddle's would expect other names in this process
            side.choose(*self.choice)
            side.optimizer._learning_rate = old._learning_rate
            getattr(side.optimizer, how)(through_a_file(old.state_dict()))


TestMachine = Machine.TestCase
# Shrinking a failure takes minutes: add Phase.shrink for that.
TestMachine.settings = settings(max_examples=300, stateful_step_count=30, phases=[Phase.generate])
