"""A compiled step gives what its plain loop does, and one that cannot be compiled says why."""

import random

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from paddle import tanh

from rnnbench_kernels import nn

BATCH, STEPS, WIDTH, LENGTHS = 5, 4, 6, [4, 0, 2, 4, 1]


@pytest.fixture(autouse=True)
def in_float64(monkeypatch):
    monkeypatch.delenv("RNNBENCH_KERNELS", raising=False)
    paddle.seed(0)
    paddle.set_default_dtype("float64")
    yield
    paddle.set_default_dtype("float32")


def leaf(*shape):
    tensor = paddle.randn(shape) * 0.7
    tensor.stop_gradient = False
    return tensor


def everything(run, leaves):
    """The results, and the gradients under fixed cotangents."""
    results = paddle.utils.flatten(run())
    loss = sum(
        (own.flatten() * paddle.arange(own.size, dtype="float64").cos()).sum() for own in results
    )
    gradients = paddle.grad(loss, leaves, allow_unused=True) if not loss.stop_gradient else leaves
    gradients = [
        np.zeros(v.shape) if g is None else g.numpy()
        for v, g in zip(leaves, gradients, strict=True)
    ]
    return [*(own.numpy() for own in results), *gradients]


def assert_alike(got, right):
    for one, other in zip(got, right, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-6, atol=1e-8)


def assert_compiles(step, others=(), x=None, memory=None, lengths=LENGTHS, **options):
    x = leaf(BATCH, STEPS, WIDTH) if x is None else x
    memory = leaf(BATCH, WIDTH) if memory is None else memory
    leaves = [own for own in paddle.utils.flatten([x, memory, *others]) if not own.stop_gradient]
    got = everything(lambda: nn.dynamic_rnn(step, x, memory, lengths, **options), leaves)
    assert nn.last_path() == "tuned"
    plain = everything(
        lambda: nn.dynamic_rnn(step, x, memory, lengths, compiled=False, **options), leaves
    )
    assert_alike(got, plain)


# Each makes a (batch, width) of two others, and of the tensors from outside the step.
MOVES = """
a + b; a - b; a * b; a / (1 + b * b); 2 - a; 3 / (2 + a.abs()); -a; a * t.bias; t.bias - a
t.own * a; t.scalar + a; t.row * a; paddle.add(a, b); t.own.multiply(a); paddle.subtract(t.own, a)
paddle.tanh(a); tanh(a); F.sigmoid(a); F.relu(a); F.leaky_relu(a, 0.2); F.silu(a); F.elu(a)
F.softplus(3 * a); F.softplus(a, 2, 1); F.softsign(a); F.hardtanh(a); paddle.exp(a.tanh())
paddle.log(1 + a.square()); paddle.sqrt(1 + a**2); paddle.rsqrt(2 + a * a); a.clip(-0.5, 0.25)
paddle.maximum(a, b + 0.125); paddle.minimum(a, t.own); paddle.where(a > b + 0.125, a, 2 * b)
paddle.where(t.keep, a, b); a * (b <= 0.125).astype('float64'); a * b.detach(); a.tanh() ** 3
a @ t.w; paddle.matmul(a, t.w, transpose_y=True); F.linear(a, t.w, t.bias); a @ t.w.t()
a @ (t.w * t.w); a + b @ t.w[:, :1]; a + (b @ t.bias).unsqueeze(1)
paddle.concat([a, b], 1) @ t.tall; paddle.concat([a[:, :2], t.own[:, 2:3], b[:, 3:]], -1)
paddle.concat(paddle.split(a, [1, -1], 1)[::-1], 1); a[:, ::-1]; paddle.flip(a, [1]); a[:, 1:2] * b
a[..., 0, None] + b; a[:, ::2].tile([1, 2]); a - a.mean(1, keepdim=True); a * b.sum(-1).unsqueeze(1)
a - b.max(1, keepdim=True); a + (a * b).sum(1, keepdim=True); a * (1 + b.var(1, keepdim=True))
F.softmax(a); F.log_softmax(a); F.layer_norm(a + t.own, 6, t.bias, t.bias)
paddle.logsumexp(a.unsqueeze(2) + t.w, 1); paddle.logsumexp(a[:, None] + t.w, 2)
a.reshape([-1, 2, 3]).transpose([0, 2, 1]).flatten(1)
F.softmax(a.reshape([0, 2, 3]), 1).reshape([0, -1]); paddle.stack([a, b], 2).sum(2)
(paddle.stack([a, b], 1) @ t.w).mean(1); paddle.stack([a, b], 1).unbind(1)[1]
paddle.bmm(F.softmax(paddle.matmul(a.unsqueeze(1), t.keys, transpose_y=True)), t.keys).squeeze(1)
(F.softmax(paddle.matmul(t.keys, a.unsqueeze(2)), 1) * t.keys).sum(1)
paddle.tanh(t.keys + a[:, None]).max(1)
paddle.einsum('bs,bsh->bh', paddle.einsum('bsh,bh->bs', t.keys, a), t.keys)
paddle.einsum('bi,ji->bj', a, t.w); paddle.cumsum(a, 1); F.normalize(a + t.own)
F.glu(paddle.concat([a, b], 1)); a[:, :1].expand_as(b); a[:, :1].expand([-1, 6]) @ t.w
paddle.zeros_like(a) + b; paddle.chunk(a, 2, 1)[1].tile([1, 2])
"""
MOVES = [move.strip() for line in MOVES.strip().splitlines() for move in line.split(";")]


class Outside:
    def __init__(self):
        self.w, self.tall, self.bias = leaf(WIDTH, WIDTH), leaf(2 * WIDTH, WIDTH), leaf(WIDTH)
        self.scalar, self.row = leaf(1), leaf(1, WIDTH)
        self.own, self.keys = leaf(BATCH, WIDTH), leaf(BATCH, 3, WIDTH)
        self.keep = paddle.randn([BATCH, WIDTH]) > 0


def step_of(lines, outside):
    scope = {"paddle": paddle, "F": F, "tanh": tanh, "t": outside}
    exec("def step(x, memory):\n    " + "\n    ".join(lines), scope)
    return scope["step"]


@pytest.mark.parametrize("move", MOVES)
def test_each_operator(move):
    outside = Outside()
    step = step_of(["a, b = x + memory, memory", f"h = {move}", "return h, h.tanh()"], outside)
    assert_compiles(step, vars(outside).values())


@pytest.mark.parametrize("seed", range(60))
def test_a_random_step(seed, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(1 + seed % 2))
    monkeypatch.setattr("rnnbench_kernels._tuned.threads._FLOPS_PER_THREAD", 1)
    rng, outside, names = random.Random(seed), Outside(), ["x", "memory[0]", "memory[1]"]
    lines = []
    for number in range(rng.randint(1, 10)):
        lines += [
            f"a, b = {rng.choice(names)}, {rng.choice(names)}",
            f"v{number} = {rng.choice(MOVES)}",
        ]
        names.append(f"v{number}")
    out, first, second = (rng.choice(names[-4:]) for _ in range(3))
    lines.append(f"return ({out}, {names[-1]}), (paddle.tanh({first}), {second}.clip(-2, 2))")
    for tensor in vars(outside).values():
        tensor.stop_gradient = tensor.stop_gradient or rng.random() < 0.2
    time_major = rng.random() < 0.5
    x = leaf(*((STEPS, BATCH) if time_major else (BATCH, STEPS)), WIDTH)
    memory, lengths = (leaf(BATCH, WIDTH), leaf(BATCH, WIDTH)), rng.choice([LENGTHS, None])
    assert_compiles(
        step_of(lines, outside), vars(outside).values(), x, memory, lengths, time_major=time_major
    )


@pytest.mark.parametrize("kind", ["LSTMCell", "GRUCell", "SimpleRNNCell"])
@pytest.mark.parametrize("way", ["forwards", "backwards", "both"])
def test_the_wrappers_are_paddles(kind, way):
    cells = [getattr(paddle.nn, kind)(WIDTH, 20) for _ in range(2)]
    model = (
        paddle.nn.BiRNN(*cells) if way == "both" else paddle.nn.RNN(cells[0], way == "backwards")
    )
    x, lengths = leaf(BATCH, STEPS, WIDTH), paddle.to_tensor(LENGTHS)

    def run():
        out, last = model(x, None, lengths)
        return out * F.sequence_mask(lengths, STEPS, "float64").unsqueeze(2), last

    stock = everything(run, [x, *model.parameters()])
    assert isinstance(nn.convert(model), (nn.RNN, nn.BiRNN))
    assert_alike(everything(run, [x, *model.parameters()]), stock)
    assert nn.last_path() == "tuned"


def test_layers_ids_and_a_list_of_the_steps_own():
    words, norm, cell = (
        paddle.nn.Embedding(7, WIDTH),
        paddle.nn.LayerNorm(WIDTH),
        paddle.nn.GRUCell(WIDTH, WIDTH),
    )
    heads = paddle.nn.LayerList(
        [paddle.nn.Sequential(paddle.nn.Linear(WIDTH, 4), paddle.nn.ReLU()) for _ in range(2)]
    )

    def step(ids, h):
        out, h = cell(norm(words(ids)), h)
        parts = []
        for head in heads:
            parts.append(head(out))
        with paddle.no_grad():
            scale = out.abs().sum(1, keepdim=True)
        return paddle.concat(parts, 1) * scale, h

    others = [own for layer in (words, norm, cell, heads) for own in layer.parameters()]
    assert_compiles(step, others, paddle.randint(0, 7, [BATCH, STEPS]))


def test_a_trace_never_goes_stale():
    class Cell(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.linear, self.scale, self.act = paddle.nn.Linear(WIDTH, WIDTH), 1.0, paddle.tanh

        def forward(self, x, h):
            h = self.act(self.linear(x + h) * self.scale + shift)
            return h if self.training else 2 * h, h

    cell, shift = Cell(), 0.0
    for change in (
        lambda: None,
        lambda: setattr(cell, "scale", 0.5),
        lambda: setattr(cell, "act", F.sigmoid),
        lambda: setattr(cell, "linear", paddle.nn.Linear(WIDTH, WIDTH)),
        lambda: cell.linear.weight.set_value(cell.linear.weight * 2),
        lambda: setattr(cell.linear.bias, "stop_gradient", True),
        cell.eval,
    ):
        change()
        shift += 0.25
        assert_compiles(cell, cell.parameters())
    assert_compiles(cell, (), leaf(2, 9, WIDTH), leaf(2, WIDTH), [9, 3])
    assert (cell.act, paddle.tanh) == (F.sigmoid, tanh)


def test_dropout_has_a_new_mask_at_every_step_and_that_mask_in_its_gradient():
    drop, x = paddle.nn.Dropout(0.25), paddle.ones([40, 2, 100])
    x.stop_gradient = False
    out, _ = nn.dynamic_rnn(lambda x, h: (drop(x + h), h), x, paddle.zeros([40, 100]))
    assert nn.last_path() == "tuned"
    out.sum().backward()
    dropped = out.numpy() == 0
    np.testing.assert_allclose(x.grad, out)
    assert (dropped.mean(), dropped.all(1).mean()) == pytest.approx((0.25, 0.0625), abs=0.03)
    np.testing.assert_allclose(out.numpy()[~dropped], 4 / 3, rtol=1e-6)


class Notes:
    def __init__(self):
        self.seen, self.count, self.numbers = [], 0, iter(range(99))
        self.rng, self.total = np.random.RandomState(0), paddle.zeros([1])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x = x * 2 if (x.sum(1) > 0)[0] else x", "mixes the sequences"),
        ("x = x * 2 if x.numpy().sum() > 0 else x", "looks at its data"),
        ("x = x - x.mean(0)", "mixes the sequences"),
        ("x = paddle.erf(x)", "not traced"),
        ("x = x.sin()", "Tensor.sin"),
        ("t.seen.append(x)", "list that outlives"),
        ("t.count += 1; x = x * t.count", "assigns to"),
        ("x = x * next(t.numbers)", "calls next"),
        ("x = x * t.rng.rand()", "random"),
        ("try: x = x * float(x.sum())\n    except Exception: pass", "catches exceptions"),
        ("x = x + paddle.randn(x.shape)", "random"),
        ("x = x + t.total.add_(paddle.ones([1]))", "changes a tensor"),
        ("paddle.assign(t.total + 1, t.total); x = x + t.total", "changes a tensor"),
    ],
)
def test_a_step_that_cannot_be_compiled_runs_as_its_plain_loop(line, reason):
    x, found = paddle.randn([BATCH, STEPS, WIDTH]), []
    for compiled in (False, True):
        paddle.seed(1)
        notes = Notes()
        step = step_of([line, "return x, x + memory"], notes)
        found.append(
            [*nn.dynamic_rnn(step, x, x[:, 0], compiled=compiled), *notes.seen, notes.count]
        )
    assert reason in nn.last_path()
    assert_alike(*found)


def test_a_step_may_change_a_numpy_array():
    scale, x = np.ones(1), paddle.ones([1, 3, 1])

    def step(x, memory):
        np.multiply(scale, 2, out=scale)
        return x * paddle.to_tensor(scale), memory

    assert nn.dynamic_rnn(step, x, x[0, :1])[0].flatten().tolist() == [2, 4, 8]


def test_padding_has_no_effect_and_a_changed_weight_is_refused():
    x, w = leaf(BATCH, STEPS, WIDTH).detach(), leaf(WIDTH, WIDTH)
    x[1] = float("nan")
    out, _ = nn.dynamic_rnn(lambda x, h: ((x + h) @ w,) * 2, x, leaf(BATCH, WIDTH), LENGTHS)
    for _ in range(2):
        out.sum().backward(retain_graph=True)
    assert np.isfinite(w.grad.numpy()).all()
    w.set_value(w * 2)
    with pytest.raises(Exception, match="changed in place"):
        out.sum().backward()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "sigmoid", "log", "tanh"])
def test_the_ends_of_the_range(dtype, name):
    values = [-np.inf, -1000, -80, -20, -1e-6, 0, 1e-6, 20, 88.5, 89, 709.5, 1000, np.inf, np.nan]
    x = paddle.to_tensor([[values]], dtype)
    out, _ = nn.dynamic_rnn(step_of([f"return x.{name}(), memory"], None), x, x[0])
    assert nn.last_path() == "tuned"
    with np.errstate(all="ignore"):
        right = {"sigmoid": lambda x: 1 / (1 + np.exp(-x))}.get(name) or getattr(np, name)
        np.testing.assert_allclose(out.numpy(), right(x.numpy()), rtol=2e-6, atol=1e-37)
