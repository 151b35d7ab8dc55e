"""`nn.convert`, and a running job that moves over to `SparseAdam`."""

import copy

import numpy as np
import paddle
import pytest
from test_gradient_machine import through_a_file
from test_layers import KINDS, close, sequences

from rnnbench_kernels import nn

IDS = [[0, 1, 2], [3, 4, 4]]  # every row, so that lazy Adam is Adam


class Tagger(paddle.nn.Layer):
    def __init__(self, kind="GRU", module=paddle.nn, table=paddle.nn.Embedding):
        super().__init__()
        self.words = paddle.nn.Sequential(table(5, 4))
        self.stack = paddle.nn.LayerList([getattr(module, kind)(4, 3, 2, "bidirect")])
        self.head = paddle.nn.Linear(6, 1)

    def forward(self, ids):
        return self.head(self.stack[0](self.words(ids))[0])


def tagger(*arguments, **options):
    """With the same names and weights each time, as in a new process."""
    paddle.seed(0)
    with paddle.utils.unique_name.guard():
        return Tagger(*arguments, **options)


def train(model, optimizer, steps=3):
    for _ in range(steps):
        (model(paddle.to_tensor(IDS)) - 1).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()


def alike(ours, theirs):
    for got, want in zip(ours.parameters(), theirs.parameters(), strict=True):
        close(got, want, 1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_classes_change_and_only_once(kind):
    def parts():
        named = [*model.named_sublayers(), *model.named_parameters(), *model.state_dict().items()]
        return [(key, id(part), getattr(part, "name", None)) for key, part in named]

    model, ids = tagger(kind), paddle.to_tensor(IDS)
    before, want = parts(), model(ids)
    for _ in range(2):
        assert nn.convert(model) is model
        assert type(model.words[0]) is nn.SparseEmbedding
        assert type(model.stack[0]) is getattr(nn, kind)
        assert parts() == before
        close(model(ids), want)
    close(copy.deepcopy(model)(ids), want)


@pytest.mark.parametrize("made", ["before", "midway", "after"])
def test_an_optimiser_made_before_or_after_trains_it(made, path):
    ours, theirs = nn.convert(tagger()) if made == "after" else tagger(), tagger()
    for model in (ours, theirs):
        adam = paddle.optimizer.Adam(0.05, epsilon=0.01, parameters=model.parameters())
        train(model, adam, 2 * (made == "midway"))
        train(nn.convert(model) if model is ours else model, adam)
    alike(ours, theirs)


def test_a_subclass_keeps_its_methods_and_hooks():
    class Doubled(paddle.nn.LSTM):
        def forward(self, x):
            return 2 * super().forward(x)[0]

    layer = Doubled(4, 6)
    layer.register_forward_post_hook(lambda layer, inputs, out: out + 1)
    want, kind = layer(sequences()), type(nn.convert(layer))
    assert issubclass(kind, Doubled) and issubclass(kind, nn.LSTM)
    assert type(nn.convert(layer)) is kind
    close(layer(sequences()), want)
    with pytest.raises(ValueError, match="sequence_length"):  # our check, so ours runs beneath it
        super(Doubled, layer).forward(sequences(), None, paddle.to_tensor([9, 1, 1]))


def test_a_graph_is_refused_and_left_as_it_was():
    model = paddle.nn.Sequential(paddle.nn.Embedding(5, 4), paddle.jit.to_static(tagger()))
    with pytest.raises(ValueError, match="before to_static"):
        nn.convert(model)
    assert type(model[0]) is paddle.nn.Embedding
    with pytest.raises(TypeError, match="Layer"):
        nn.convert([model])


def test_it_keeps_a_sparse_gradient_from_the_padding_row():
    table = nn.convert(paddle.nn.Embedding(4, 2, padding_idx=0, sparse=True))
    before = table.weight.numpy()
    table(paddle.to_tensor([0, 2, 2])).sum().backward()
    paddle.optimizer.SGD(1.0, table.parameters()).step()
    close(before - table.weight.numpy(), [[0, 0], [0, 0], [2, 2], [0, 0]])


def adam_for(model, kind, **options):
    schedule = paddle.optimizer.lr.StepDecay(0.05, 1, 0.5)
    given = {"parameters": model.parameters(), "epsilon": 0.01, "weight_decay": 0.1, **options}
    return kind(learning_rate=schedule, **given), schedule


@pytest.mark.parametrize("how", ["convert", "import"])
@pytest.mark.parametrize("kind", ["Adam", "AdamW"])
def test_a_running_job_moves_over(kind, how):
    theirs = tagger()
    adam, schedule = adam_for(theirs, getattr(paddle.optimizer, kind))
    train(theirs, adam)
    schedule.step()
    ours = nn.convert(tagger()) if how == "convert" else tagger("GRU", nn, nn.SparseEmbedding)
    ours.set_state_dict(through_a_file(theirs.state_dict()))
    sparse, _ = adam_for(ours, nn.SparseAdam, decoupled=kind == "AdamW")
    sparse.set_state_dict(through_a_file(adam.state_dict()))
    train(theirs, adam)
    train(ours, sparse)
    alike(ours, theirs)


def test_a_job_moves_over_with_a_layer_that_has_had_no_gradient():
    model = tagger()
    with paddle.utils.unique_name.guard("unused_"):
        model.unused = paddle.nn.Linear(2, 2)  # Adam has no state for it
    adam, _ = adam_for(model, paddle.optimizer.Adam)
    train(model, adam)
    sparse, _ = adam_for(nn.convert(model), nn.SparseAdam)
    sparse.set_state_dict(adam.state_dict())
    steps = [count for key, count in sparse.state_dict().items() if key.endswith(".step")]
    assert steps == [3] * (len(model.parameters()) - 2) + [0, 0]


@pytest.mark.parametrize("betas", [{"beta1": 0.8}, {"beta2": 0.99}, {"beta2": 0.998}])
def test_a_state_with_other_betas_is_refused(betas):
    model = tagger()
    adam, _ = adam_for(model, paddle.optimizer.Adam)
    train(model, adam)
    sparse, _ = adam_for(nn.convert(model), nn.SparseAdam, **betas)
    with pytest.raises(ValueError, match="betas"):
        sparse.set_state_dict(adam.state_dict())
    assert not np.any(sparse.state_dict()["0.moment1"].numpy())
