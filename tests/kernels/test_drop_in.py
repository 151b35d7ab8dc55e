"""Whatever Paddle's own classes accept, ours accept, with the same result."""

import doctest
import inspect

import numpy as np
import paddle
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from test_layers import KINDS, close, sequences

from rnnbench_kernels import nn

OURS = {**{kind: getattr(nn, kind) for kind in KINDS}, "Embedding": nn.SparseEmbedding}
VALUES = {
    "input_size": [4],
    "hidden_size": [6, 19],
    "num_layers": [1, 2],
    "direction": ["forward", "bidirect", "bidirectional"],
    "time_major": [False, True],
    "dropout": [0.0, 0, 0.5],
    "activation": ["tanh", "relu"],
    "proj_size": [0, 3],
    "num_embeddings": [7],
    "embedding_dim": [3],
    "padding_idx": [None, 0, -2],
    "sparse": [False, True],
    "max_norm": [None, 0.5],
    "norm_type": [2.0, 1.0],
    "scale_grad_by_freq": [False, True],
    "_freeze": [False, True],
    "device": [None, "cpu"],
    "dtype": [None, "float32"],
    "name": [None, "named"],
    **{name: [None] for name in ("_weight", "weight_attr")},
    **{
        f"{kind}_{side}_attr": [None, paddle.nn.initializer.Normal(std=0.2)]
        for kind in ("weight", "bias")
        for side in ("ih", "hh")
    },
}


def drawn_pair(kind, data):
    """Made from the same arguments, of which some are given by position."""
    parameters = inspect.signature(getattr(paddle.nn, kind)).parameters.values()
    named = {p.name: data.draw(st.sampled_from(VALUES[p.name]), label=p.name) for p in parameters}
    by_position = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    first = [named.pop(name) for name in by_position[: data.draw(st.integers(0, 12))]]
    stock, ours = (made(*first, **named) for made in (getattr(paddle.nn, kind), OURS[kind]))
    ours.set_state_dict(stock.state_dict())
    assert {name for name in dir(stock) if name[0] != "_"} <= set(dir(ours))
    assert list(stock.state_dict()) == list(ours.state_dict())
    return stock, ours


@pytest.mark.parametrize("kind", KINDS)
@given(st.data())
def test_layers_from_paddles_signatures(kind, data):
    stock, ours = drawn_pair(kind, data)
    batch, steps = (data.draw(st.integers(1, 6)) for _ in range(2))
    x = paddle.randn([steps, batch, 4] if stock.time_major else [batch, steps, 4])
    stock.eval(), ours.eval()
    call = {"inputs": x, "initial_states": data.draw(st.sampled_from([None, stock(x)[1]]))}
    if data.draw(st.booleans()) and not getattr(stock, "proj_size", 0):  # a fault on record
        lengths = data.draw(st.lists(st.integers(1, steps), min_size=batch, max_size=batch))
        call["sequence_length"] = paddle.to_tensor(lengths, "int32")
    with paddle.set_grad_enabled(data.draw(st.booleans())):
        results = (paddle.utils.flatten(layer(**call)) for layer in (ours, stock))
        for got, want in zip(*results, strict=True):
            close(got, want, 1e-3)


@given(st.data())
def test_tables_from_paddles_signature(data):
    stock, ours = drawn_pair("Embedding", data)
    assume(not (stock._sparse and getattr(stock, "_scale_grad_by_freq", 0)))  # Paddle refuses it
    ids = paddle.to_tensor([[0, 5, 5], [6, 1, 2]], data.draw(st.sampled_from(["int32", "int64"])))
    close(ours(ids), stock(ids))


@pytest.mark.parametrize("kind", OURS)
def test_paddles_own_examples_run_on_ours(kind, monkeypatch):
    examples = doctest.DocTestParser().get_examples(getattr(paddle.nn, kind).__doc__)
    source, results = "".join(example.source for example in examples), []
    for made in (getattr(paddle.nn, kind), OURS[kind]):
        paddle.seed(0)
        scope = {"Made": made, "print": lambda *_: None}
        exec(source.replace(f"paddle.nn.{kind}(", "Made("), scope)
        results.append({k: v for k, v in scope.items() if isinstance(v, paddle.Tensor)})
    assert "Made(" not in source
    assert f"paddle.nn.{kind}(" in source
    for name, want in results[0].items():
        close(results[1][name], want)


@pytest.mark.skipif(paddle.__version__ < "3", reason="Paddle's own layers have none before 3.0")
@pytest.mark.parametrize("kind", KINDS)
def test_a_gradient_penalty_is_paddles(kind):
    stock, ours = (getattr(module, kind)(4, 6, 2, "bidirect") for module in (paddle.nn, nn))
    ours.set_state_dict(stock.state_dict())
    ours.could_use_cudnn = False
    for call in (lambda x: stock[1](stock[0](x)[0]), ours):
        x = sequences()
        (slope,) = paddle.grad(call(x)[0].square().sum(), x, create_graph=True)
        slope.square().sum().backward()
    for got, want in zip(ours.parameters(), stock.parameters(), strict=True):
        close(got.grad, want.grad, 1e-4)


def saved(layer, folder, *specs):
    layer.eval()
    paddle.jit.save(
        layer, str(folder / "model"), [paddle.static.InputSpec([None, None, 4]), *specs]
    )
    return paddle.jit.load(str(folder / "model"))


def test_a_projection_is_exported_with_an_open_length(tmp_path):
    layer = nn.LSTM(4, 6, direction="bidirect", proj_size=3)
    loaded = saved(layer, tmp_path)
    for x in (sequences(), sequences()[:2, :2]):
        close(loaded(x)[0], layer(x)[0])


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_stack_is_exported_as_one_operator(kind, tmp_path):
    layer = getattr(nn, kind)(4, 6, 2, "bidirect")
    loaded = saved(layer, tmp_path)
    close(loaded(sequences())[0], layer(sequences())[0])
    program = loaded.program()
    names = [op.type if hasattr(op, "type") else op.name() for op in program.global_block().ops]
    assert sum(name.endswith("rnn") for name in names) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("hidden", [1, 3, 5, 23, 67])
def test_a_served_layer_reads_every_row_of_its_weights(kind, hidden):
    layer = OURS[kind](9, hidden, direction="bidirectional")
    for batch in (1, 3, 4):
        x = paddle.randn([batch, 5, 9])
        with paddle.no_grad():
            served = layer(x)[0]
        close(served, layer(x)[0])


def test_a_served_layer_sees_every_change_of_a_weight():
    layer, x = nn.GRU(4, 6), sequences().detach()
    for change in (
        lambda: layer.weight_hh_l0.set_value(np.ones((18, 6), "float32")),
        lambda: setattr(layer, "bias_ih_l0", layer.create_parameter([18])),
        lambda: paddle.nn.utils.weight_norm(layer, "weight_ih_l0"),
        lambda: layer.weight_ih_l0_g.set_value(layer.weight_ih_l0_g * 2),
    ):
        change()
        with paddle.no_grad():
            served = layer(x)[0]
        close(served, layer(x)[0])
