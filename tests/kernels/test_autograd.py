"""The tuned layers inside Paddle's autograd: retained graphs, hooks, and what changes meanwhile."""

import tracemalloc
import weakref

import numpy as np
import paddle
import pytest
from test_layers import KINDS, close, sequences

from rnnbench_kernels import nn
from rnnbench_kernels._tuned import layer as tuned


def two_losses(layer, x):
    out, (h, c) = layer(x)
    out.sum().backward(retain_graph=True)
    (h * c).sum().backward(retain_graph=True)
    between = paddle.grad(c.sum(), [x, *layer.parameters()], retain_graph=True)
    (out * out).sum().backward()
    return between


def hooks_on_both_sides(layer, x):
    inner = x * 1
    inner.register_hook(lambda g: g + 1)
    out = layer(inner)[0]
    out.register_hook(lambda g: g * 3)
    out.square().sum().backward()
    return []


def one_layer_used_twice(layer, x):
    out, states = layer(x)
    (layer(x * 2, states)[0] * out).sum().backward()
    return []


def a_gradient_for_an_output_first(layer, x):
    out, (h, _) = layer(x)
    (d_out,) = paddle.grad(out.square().sum() + h.sum(), out, retain_graph=True)
    h.sum().backward()
    return [d_out]


@pytest.mark.parametrize(
    "use",
    [
        two_losses,
        hooks_on_both_sides,
        one_layer_used_twice,
        a_gradient_for_an_output_first,
    ],
)
def test_gradients_are_paddles(use):
    theirs, ours, found = paddle.nn.LSTM(4, 6, 2), nn.LSTM(4, 6, 2), []
    ours.set_state_dict(theirs.state_dict())
    for layer in (ours, theirs):
        x = sequences()
        found.append([*use(layer, x), x.grad, *(weight.grad for weight in layer.parameters())])
    assert nn.last_path() == "tuned"
    for got, want in zip(*found, strict=True):
        close(got, want)


def test_saved_tensors_can_be_kept_elsewhere():
    layer, x = nn.GRU(4, 6), sequences()
    with paddle.autograd.saved_tensors_hooks(lambda t: t.numpy(), paddle.to_tensor):
        loss = layer(x)[0].sum()
    loss.backward()
    close(x.grad, paddle.grad(layer(x)[0].sum(), x)[0])


def test_an_aborted_pass_leaves_nothing_behind():
    layer, x = nn.GRU(4, 6), sequences()
    out, h = layer(x)
    for first, second in ((out, h), (h, out)):
        (alone,) = paddle.grad(second.sum(), x, retain_graph=True)
        failing = second * 1
        failing.register_hook(lambda g: 1 / 0)
        late = sum([failing] * 8)  # the other output's gradient arrives before this one fails
        with pytest.raises(Exception, match="division by zero"):
            (first.sum() + late.sum()).backward(retain_graph=True)
        close(paddle.grad(second.sum(), x, retain_graph=True)[0], alone)


@pytest.mark.parametrize("end", ["backward", "forget"])
def test_a_finished_graph_lets_its_inputs_go(end, monkeypatch):
    passes, record = [], tuned.record
    monkeypatch.setattr(
        tuned, "record", lambda work, *rest: passes.append(weakref.ref(work)) or record(work, *rest)
    )
    loss = nn.LSTM(4, 6)(sequences())[0].sum()
    loss.backward(retain_graph=True)
    assert passes[0]()
    if end == "forget":
        del loss
    else:
        loss.backward()
        with pytest.raises(Exception, match=r"retain_graph|holds no memory"):
            loss.backward()
    assert passes[0]() is None


@pytest.mark.parametrize(
    "change",
    [
        lambda layer, x: x.set_value(x.numpy()[::-1].copy()),
        lambda layer, x: x.copy_(x * np.float32(1.000001), True),
        lambda layer, x: layer.bias_hh_l0.set_value(layer.bias_hh_l0 + 1),
        lambda layer, x: paddle.optimizer.SGD(0.1, layer.parameters()).step(),
        lambda layer, x: layer.to(dtype="float64"),
    ],
)
def test_a_change_that_paddle_does_not_count_raises(change):
    layer, x = nn.LSTM(4, 6), sequences().detach()
    loss = layer(x)[0].sum()
    loss.backward(retain_graph=True)
    change(layer, x)
    with pytest.raises(Exception, match="changed in place"):
        loss.backward()


@pytest.mark.parametrize("kind", KINDS)
def test_the_backward_pass_frees_its_tape_and_a_retained_graph_rebuilds_it(kind):
    layer, x = getattr(nn, kind)(4, 512, direction="bidirectional"), sequences()
    states = [paddle.rand([2, 3, 512]) for _ in range(2)]
    layer(x)
    tracemalloc.start()
    loss = (layer(x, states if kind == "LSTM" else states[0])[0] ** 2).sum()
    held = tracemalloc.get_traced_memory()[0]
    (once,) = paddle.grad(loss, x, retain_graph=True)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < held / 2
    states[0].zero_()
    close(paddle.grad(loss, x)[0], once)
