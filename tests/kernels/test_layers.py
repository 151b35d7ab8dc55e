"""The fixed layers, used as people use Paddle's. `test_kernels_elsewhere` runs these on 2.6."""

import copy
import pickle

import numpy as np
import paddle
import pytest

from rnnbench_kernels import nn
from rnnbench_workloads.comparator import mismatches
from rnnbench_workloads.families import FAMILIES
from rnnbench_workloads.models import layer as spec
from rnnbench_workloads.modes.helpers import load_weights
from rnnbench_workloads.reference import recurrent
from rnnbench_workloads.reference.arrays import widen

LAYERS = FAMILIES["layers"]
KINDS = ["LSTM", "GRU", "SimpleRNN"]
LENGTHS = [5, 1, 3]


def close(got, want, tolerance=2e-5):
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), rtol=tolerance, atol=tolerance)


def sequences():
    return paddle.to_tensor(
        np.random.RandomState(0).randn(3, 5, 4).astype("float32"), stop_gradient=False
    )


def matches_the_reference(options):
    got = LAYERS.program(options, True)()
    assert mismatches(got, LAYERS.expected(options)) == []


def test_threads_share_the_work(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    sizes = {
        "steps": 40,
        "batch": 13,
        "width": 800,
        "hidden": 67,
        "lengths": "ragged",
        "bidirectional": True,
        "initial_states": True,
    }
    matches_the_reference(LAYERS.complete(sizes))
    assert nn.last_path().startswith("tuned")


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("cell", ["lstm", "gru", "tanh"])
def test_nan_and_infinity_in_real_steps_come_through(cell, value, path):
    options = LAYERS.complete({"cell": cell, "lengths": "ragged", "bidirectional": True})
    inputs = spec.inputs_of(options)
    inputs["x"][1, 2, 0] = value
    layer = eval(spec.constructor(options, ours=True), {"fixed": nn})
    weights = load_weights(layer, spec.first_weights(options))
    out, _ = layer(paddle.to_tensor(inputs["x"]), None, inputs["lengths"])
    (out * paddle.to_tensor(inputs["d_out"])).sum().backward()
    with np.errstate(invalid="ignore"):
        want = recurrent.forward_and_backward(
            cell, {k: v for k, v in widen(inputs).items() if k not in ("d_h", "d_c")}
        )
    close(out.numpy()[:, :2], want["out"][:, :2])
    for got, name in ((out, "out"), (weights["weight_ih_l0"].grad, "grad weight_ih_l0")):
        assert np.isnan(got.numpy()[np.isnan(want[name])]).all()
        if path == "tuned":  # Paddle's operator spreads a NaN further, as into the padding
            close(got, want[name])


@pytest.mark.parametrize("kind", KINDS)
def test_checkpoints_load_both_ways(kind, tmp_path):
    theirs, ours = (getattr(module, kind)(4, 6, 2, "bidirect") for module in (paddle.nn, nn))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for source, kind_of_target in ((theirs, type(ours)), (ours, type(theirs))):
        paddle.save(source.state_dict(), str(tmp_path / "saved"))
        target = kind_of_target(4, 6, 2, "bidirect")
        target.set_state_dict(paddle.load(str(tmp_path / "saved")))
        close(target(sequences())[0], source(sequences())[0])


def test_copies_are_independent_and_casts_work():
    layer = nn.GRU(4, 6)
    before = layer(sequences())[0]
    twin = copy.deepcopy(layer)
    layer.weight_hh_l0.set_value(layer.weight_hh_l0 * 2)
    close(twin(sequences())[0], before)
    assert not np.allclose(layer(sequences())[0], before)
    twin.to(dtype="float64")
    close(twin(sequences().astype("float64"))[0], before)
    assert pickle.loads(pickle.dumps(type(layer))) is nn.GRU


def test_an_optimiser_gives_paddles_own_curve():
    def curve(layer):
        adam, losses = (
            paddle.optimizer.Adam(
                0.02, parameters=layer.parameters(), grad_clip=paddle.nn.ClipGradByGlobalNorm(0.1)
            ),
            [],
        )
        for _ in range(8):
            loss = (layer(sequences())[0] - 0.5).square().mean()
            loss.backward()
            adam.step()
            adam.clear_grad()
            losses.append(float(loss))
        return losses

    theirs, ours = paddle.nn.LSTM(4, 6), nn.LSTM(4, 6)
    ours.set_state_dict(theirs.state_dict())
    close(curve(ours), curve(theirs))


def test_retained_graphs_strided_inputs_and_weight_norm():
    layer, x = nn.LSTM(2, 6), sequences()
    out = layer(x[:, :, ::2])[0]
    close(out, layer(paddle.to_tensor(x.numpy()[:, :, ::2].copy()))[0])
    (once,) = paddle.grad(out.sum(), x, retain_graph=True)
    close(paddle.grad(out.sum(), x)[0], once)
    paddle.nn.utils.weight_norm(layer, "weight_hh_l0")
    layer.weight_hh_l0_g.set_value(layer.weight_hh_l0_g * 3)
    changed = layer(x[:, :, ::2])[0]
    changed.sum().backward()
    assert not np.allclose(changed, out)
    assert float(layer.weight_hh_l0_v.grad.abs().sum()) > 0


def test_dropout_falls_between_layers_and_only_in_training():
    layer = nn.LSTM(4, 6, 2, dropout=0.5)
    first, second = (layer(sequences()) for _ in range(2))
    assert not np.allclose(first[0], second[0])
    close(first[1][0][0], second[1][0][0])
    layer.eval()
    close(layer(sequences())[0], layer(sequences())[0])


@pytest.mark.parametrize("full_graph", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_to_static_gives_the_same_gradients(kind, full_graph):
    def results(layer):
        x = sequences()
        h0 = paddle.full([2, 3, 6], 0.3)
        out, _ = layer(x, (h0, h0) if kind == "LSTM" else h0, paddle.to_tensor(LENGTHS))
        out.square().sum().backward()
        return [out, x.grad, layer.weight_hh_l0_reverse.grad]

    eager, converted = (getattr(nn, kind)(4, 6, direction="bidirect") for _ in range(2))
    converted.set_state_dict(eager.state_dict())
    for got, want in zip(
        results(paddle.jit.to_static(converted, full_graph=full_graph)), results(eager), strict=True
    ):
        close(got, want)


def test_a_saved_model_takes_any_batch_and_length(tmp_path):
    class Tagger(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(4, 6, direction="bidirect")

        def forward(self, x, lengths):
            return self.lstm(x, sequence_length=lengths)[0]

    model, spec = Tagger(), paddle.static.InputSpec
    want = model(sequences(), paddle.to_tensor(LENGTHS))
    paddle.jit.save(model, str(tmp_path / "m"), [spec([None, None, 4]), spec([None], "int64")])
    close(paddle.jit.load(str(tmp_path / "m"))(sequences(), paddle.to_tensor(LENGTHS)), want)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: {"inputs": paddle.ones([3, 5, 9])}, "inputs has shape"),
        (lambda: {"inputs": paddle.ones([3, 4])}, "inputs has shape"),
        (lambda: {"inputs": paddle.ones([3, 0, 4])}, "needs a sequence"),
        (lambda: {"inputs": paddle.ones([3, 5, 4], "float64")}, "cast it to float32"),
        (lambda: {"inputs": np.ones((3, 5, 4))}, "must be a Paddle tensor"),
        (lambda: {"initial_states": paddle.ones([1, 3, 6])}, "a pair"),
        (lambda: {"initial_states": [paddle.ones([1, 2, 6])] * 2}, "the initial h has shape"),
        (lambda: {"sequence_length": [5, 6, 1]}, "holds 6"),
        (lambda: {"sequence_length": [5, -1, 1]}, "holds -1"),
        (lambda: {"sequence_length": [5, 1]}, "sequence_length has shape"),
        (lambda: {"sequence_length": [5.0, 1, 1]}, "cast it to int64"),
    ],
)
def test_bad_arguments(change, words):
    with pytest.raises((TypeError, ValueError), match=words):
        nn.LSTM(4, 6)(**{"inputs": sequences(), **change()})


def test_what_would_be_silently_wrong_raises():
    layer, x = nn.LSTM(4, 6), sequences() * 1
    with pytest.raises(Exception, match="could_use_cudnn to False"):
        paddle.grad(layer(x)[0].sum(), x, create_graph=True)
    out = layer(x)[0]
    x.scale_(2)
    with pytest.raises(Exception, match="changed in place"):
        out.sum().backward()
    layer.weight_hh_l0 = layer.create_parameter([24, 7])
    with pytest.raises(ValueError, match="weight_hh of layer 0 has shape"):
        layer(x)


def test_dynamic_rnn_with_several_memories_and_outputs():
    x, scale = (
        sequences().abs().detach(),
        paddle.to_tensor([[1.0], [2.0], [3.0]], stop_gradient=False),
    )
    x[1, 1:] = float("nan")

    def step(x_t, memory):
        term = paddle.log(x_t * scale)  # infinite at zero, so padding cannot be replaced by that
        total, count = memory["total"] + term, memory["count"] + 1
        return (term, count), {"total": total, "count": count}

    first = {"total": paddle.zeros([3, 4]), "count": paddle.zeros([3], "int64")}
    (terms, counts), last = nn.dynamic_rnn(step, x, first, [5, 1, 0])
    assert last["count"].tolist() == [5, 1, 0]
    assert counts.tolist() == [[1, 2, 3, 4, 5], [1, 0, 0, 0, 0], [0] * 5]
    close(last["total"], terms.sum(1))
    last["total"].sum().backward()
    close(scale.grad, [[20], [2], [0]])


def test_dynamic_rnn_explains_a_bad_step():
    with pytest.raises(TypeError, match="must return a pair"):
        nn.dynamic_rnn(lambda x, m: x, sequences(), paddle.zeros([3, 4]))
    with pytest.raises(ValueError, match="next memory has shape"):
        nn.dynamic_rnn(lambda x, m: (x, x), sequences(), paddle.zeros([3, 2]))


@pytest.mark.parametrize("lengths", [[5, 0, 3], None])
def test_the_fused_cell_is_its_plain_loop(monkeypatch, lengths):
    layer, found = nn.ProductRNN(4, 19), []
    lengths = lengths and paddle.to_tensor(lengths)

    def step(x, memory):
        out = x @ layer.weight_x + memory @ layer.weight_memory + layer.bias
        return out, memory * out

    def plain(x, memory, lengths):
        return nn.dynamic_rnn(step, x, memory, lengths)

    graph = paddle.jit.to_static(copy.deepcopy(layer), full_graph=True)
    for path, run in (("ops", plain), ("tuned", layer), ("ops", layer), ("ops", graph)):
        monkeypatch.setenv("RNNBENCH_KERNELS", path)
        x, memory = sequences(), paddle.full([3, 19], 0.7)
        memory.stop_gradient = False
        layer.clear_gradients()
        out, last = run(x, memory, lengths)
        ((out * out).sum() + last.sum()).backward()
        leaves = x, memory, *(graph if run is graph else layer).parameters()
        found.append([out, last, *(leaf.grad.clone() for leaf in leaves)])
    for other in found[1:]:
        for got, want in zip(other, found[0], strict=True):
            close(got, want)
