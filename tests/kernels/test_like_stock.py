"""Where the fixed layers could differ from Paddle's in silence, on each path."""

import inspect
import os
import subprocess
import sys

import numpy as np
import paddle
import pytest
from test_gradient_machine import through_a_file
from test_layers import KINDS, LENGTHS, close, sequences

from rnnbench_kernels import nn

STOCK_PROJECTS = "proj_size" in inspect.signature(paddle.nn.LSTM.__init__).parameters
SLIPPED = [{"proj_size": 2}, {"bias_ih_attr": False}, {"bias_hh_attr": False}]
LAYERS = [*((kind, {}) for kind in KINDS), ("LSTM", {"proj_size": 4})]


def twins(kind, *arguments, **options):
    ours, theirs = (getattr(m, kind)(4, 6, *arguments, **options) for m in (nn, paddle.nn))
    ours.set_state_dict(theirs.state_dict())
    return ours, theirs


def run_python(*arguments, **environment):
    command, environment = [sys.executable, *arguments], {**os.environ, **environment}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout.split()


class Unpacked(paddle.nn.LSTM):
    def flatten_parameters(self):
        """On 3.3, it raises for a layer without a bias."""


@pytest.mark.parametrize("options", SLIPPED, ids=str)
def test_a_name_gives_its_own_weight(options):
    layers = [nn.LSTM(4, 6, 2, "bidirect", **options)]
    if STOCK_PROJECTS or "proj_size" not in options:
        layers.append(nn.convert(Unpacked(4, 6, 2, "bidirect", **options)))
    for layer in layers:
        for depth, level in enumerate(layer):
            for end, cell in (("", level.cell_fw), ("_reverse", level.cell_bw)):
                for role, weight in cell.named_parameters():
                    assert getattr(layer, f"{role}_l{depth}{end}") is weight


@pytest.mark.parametrize("options", SLIPPED[not STOCK_PROJECTS :], ids=str)
def test_checkpoints_with_slipped_names_load_both_ways(options, path):
    for kinds in ((nn.LSTM, Unpacked), (Unpacked, nn.LSTM)):
        source, target = (kind(4, 6, 2, "bidirect", **options) for kind in kinds)
        assert list(source.state_dict()) == list(target.state_dict())
        assert target.set_state_dict(through_a_file(source.state_dict())) == ([], [])
        for key, weight in source.state_dict().items():
            close(target.state_dict()[key], weight)
        source.could_use_cudnn = target.could_use_cudnn = False  # stock's is right only so
        close(target(sequences())[0], source(sequences())[0])


def halve_inputs(layer):
    layer[0].cell_fw.register_forward_pre_hook(lambda cell, given: (given[0] / 2, *given[1:]))


def shift_outputs(layer):
    layer[1].cell_bw.register_forward_post_hook(lambda cell, given, got: (got[0] + 1, got[1]))


def norm_a_weight(layer):
    cell = paddle.nn.utils.weight_norm(layer[1].cell_fw, "weight_hh")
    cell.weight_hh_g.set_value(cell.weight_hh_g * 2)


@pytest.mark.parametrize("change", [halve_inputs, shift_outputs, norm_a_weight])
@pytest.mark.parametrize(("kind", "options"), LAYERS[: 3 + STOCK_PROJECTS], ids=str)
def test_what_is_on_a_cell_runs_where_stock_runs_it(kind, options, change, path):
    (ours, theirs), found = twins(kind, 2, "bidirect", **options), []
    ours.could_use_cudnn = theirs.could_use_cudnn = False
    # With that off, stock's GRU and SimpleRNN raise, so their levels are called by hand.
    stock = theirs if kind == "LSTM" else lambda x: theirs[1](theirs[0](x)[0])
    for layer, run in ((ours, ours), (theirs, stock)):
        change(layer)
        x = sequences()
        out = run(x)[0]
        out.square().sum().backward()
        found.append([out, x.grad, *(weight.grad for weight in layer[1].parameters())])
        with paddle.no_grad():
            close(run(x)[0], out)
    for got, want in zip(*found, strict=True):
        close(got, want, 1e-4)


@pytest.mark.parametrize(("kind", "options"), LAYERS, ids=str)
@pytest.mark.parametrize("time_major", [False, True])
def test_backward_raises_after_a_write_through_a_view(kind, options, time_major, path):
    out = getattr(nn, kind)(4, 6, time_major=time_major, **options)(sequences())[0]
    out[1][2:] = 0
    with pytest.raises(Exception, match=r"in place|inplace"):
        out.sum().backward()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("training", [True, False])
def test_lengths_may_be_a_column(kind, training, path):
    layer, lengths = getattr(nn, kind)(4, 6, direction="bidirect"), paddle.to_tensor(LENGTHS)
    with paddle.set_grad_enabled(training):
        got, want = (layer(sequences(), None, n) for n in (lengths.unsqueeze(1), lengths))
    for pair in zip(paddle.utils.flatten(got), paddle.utils.flatten(want), strict=True):
        close(*pair)


@pytest.mark.parametrize(("kind", "options"), LAYERS[1::2], ids=str)
@pytest.mark.parametrize("mode", ["training", "no_grad", "traced", "full_graph"])
def test_an_output_is_contiguous_and_so_is_indexed_rightly(kind, options, mode, path):
    layer = getattr(nn, kind)(4, 6, **options)
    want = layer(sequences())[0].numpy()
    if mode in ("traced", "full_graph"):
        layer = paddle.jit.to_static(layer, full_graph=mode == "full_graph")
    with paddle.set_grad_enabled(mode != "no_grad"):
        out, last = layer(sequences())
    assert all(tensor.is_contiguous() for tensor in (out, *paddle.utils.flatten(last)))
    close(out[:, [0, 3]], want[:, [0, 3]])


@pytest.mark.parametrize(("kind", "options"), LAYERS, ids=str)
@pytest.mark.parametrize("lengths", [None, LENGTHS], ids=["full", "ragged"])
def test_the_inputs_gradient_alone(kind, options, lengths, path):
    def loss():
        return layer(x, None, lengths and paddle.to_tensor(lengths))[0].square().sum()

    layer, x = getattr(nn, kind)(4, 6, 2, "bidirect", **options), sequences()
    (alone,) = paddle.grad(loss(), x)
    assert all(weight.grad is None for weight in layer.parameters())
    loss().backward()
    close(alone, x.grad)
    for frozen in (layer.parameters()[1::3], layer.parameters()):
        for weight in frozen:
            weight.stop_gradient = True
        x = sequences()
        loss().backward()
        close(x.grad, alone)


LATE_THREAD = """
import os, threading, numpy, paddle
from rnnbench_kernels import nn

def serve():
    threading.main_thread().join()
    for path in ("tuned", "ops"):
        os.environ["RNNBENCH_KERNELS"] = path
        print(numpy.allclose(layer(x)[0], want, atol=1e-5), nn.last_path().split()[0], flush=True)

layer, x = nn.LSTM(64, 64), paddle.randn([16, 50, 64])
want = layer(x)[0]
threading.Thread(target=serve).start()
"""


def test_a_thread_calls_a_layer_after_the_main_thread_has_returned():
    found = run_python("-c", LATE_THREAD, OMP_NUM_THREADS="2", RNNBENCH_KERNELS="tuned")
    assert found == ["True", "tuned", "True", "ops"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cache_file_that_was_cut_short_is_made_again(suffix, share, tmp_path, monkeypatch):
    import numba

    from rnnbench_kernels._jit.declare import entry

    def cache_hits():
        def double(x):
            return 2 * x

        kernel = entry(double)
        assert kernel(3) == 6
        return sum(kernel.stats.cache_hits.values())

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache_hits()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, int(share * file.stat().st_size))
    assert [cache_hits(), cache_hits()] == [0, 1]


@pytest.mark.parametrize("clip", [None, paddle.nn.ClipGradByGlobalNorm(0.1)], ids=["", "clipped"])
@pytest.mark.parametrize("kind", [paddle.optimizer.SGD, paddle.optimizer.Adagrad, nn.SparseAdam])
def test_a_step_makes_no_gradient_as_large_as_the_table(kind, clip, path):
    def is_dense():
        stored = paddle.Tensor._grad_ivar(table.weight)  # `weight.grad` would make it dense
        return stored is not None and not stored.is_selected_rows()

    table = nn.SparseEmbedding(50, 4, padding_idx=0)
    optimizer = kind(learning_rate=0.1, parameters=table.parameters(), grad_clip=clip)
    before, seen = table.weight.numpy(), []
    for clear in (optimizer.clear_grad, table.clear_gradients, lambda: optimizer.clear_grad(False)):
        for _ in range(2):
            table(paddle.to_tensor([0, 7, 7, 3])).sum().backward()
        for action in (lambda: None, optimizer.step, clear):
            action()
            seen.append(is_dense())
    assert not any(seen)
    assert list(np.flatnonzero((table.weight.numpy() != before).any(1))) == [3, 7]


@pytest.mark.parametrize("kind", [paddle.optimizer.SGD, paddle.optimizer.Adagrad])
def test_a_clipped_step_leaves_the_gradient_as_stock_does(kind):
    """With sparse=True. Paddle 3 clips a dense gradient in place, and 2.6 does not."""
    tables, clip = (
        (nn.SparseEmbedding(3, 2), paddle.nn.Embedding(3, 2, sparse=True)),
        paddle.nn.ClipGradByGlobalNorm(0.1),
    )
    for table in tables:
        table(paddle.to_tensor([1])).sum().backward()
        kind(0.1, parameters=table.parameters(), grad_clip=clip).step()
    close(tables[0].weight.grad[1:2], tables[1].weight.grad.numpy())


def test_a_gradient_adds_up_across_a_cast():
    table = nn.SparseEmbedding(3, 2)
    table(paddle.to_tensor([0])).sum().backward()
    table.to(dtype="float64")
    table(paddle.to_tensor([2])).sum().backward()
    close(table.weight.grad, [[1, 1], [0, 0], [1, 1]])


@pytest.mark.parametrize("eager_too", [False, True])
def test_a_graph_adds_to_a_cleared_or_an_eager_gradient(eager_too):
    table, ids = nn.SparseEmbedding(3, 2), paddle.to_tensor([2])
    graph = paddle.jit.to_static(paddle.nn.Sequential(table), full_graph=True)
    graph(ids).sum().backward()
    table.clear_gradients()
    for model in [table] * eager_too + [graph]:
        model(ids).sum().backward()
    close(table.weight.grad, [[0, 0], [0, 0], [1 + eager_too] * 2])


@pytest.mark.parametrize("options", [{"sparse": True}, {"name": "words"}], ids=str)
def test_a_bare_table_trains_under_paddle_model(options, path):
    ours, theirs = nn.SparseEmbedding(6, 4, **options), paddle.nn.Embedding(6, 4)
    theirs.set_state_dict(ours.state_dict())
    for table, kind in ((ours, nn.SparseAdam), (theirs, paddle.optimizer.Adam)):
        model = paddle.Model(table)
        model.prepare(kind(learning_rate=0.1, parameters=table.parameters()), paddle.nn.MSELoss())
        model.train_batch([paddle.arange(6)], [paddle.ones([6, 4])])
    close(ours.weight, theirs.weight)


def test_a_table_that_is_also_among_the_parameters_moves_once(path):
    model = paddle.nn.Sequential(nn.SparseEmbedding(3, 2), paddle.nn.Linear(2, 1))
    adam = nn.SparseAdam([model[0]], 0.1, parameters=model.parameters())
    before = model[0].weight.numpy()
    model(paddle.to_tensor([1])).sum().backward()
    adam.step()
    close(abs(model[0].weight.numpy() - before), [[0, 0], [0.1, 0.1], [0, 0]])
