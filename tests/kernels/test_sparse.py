import numpy as np
import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rnnbench_kernels import nn
from rnnbench_workloads.reference.arrays import finite_differences
from rnnbench_workloads.reference.ranking import bpr_loss

USERS, ITEMS = [0, 2, 2, 5], [[1, 3, 3], [0, 1, 6], [4, 1, 0], [1, 2, 6]]


@given(st.integers(0, 999), st.sampled_from([0.0, 1e-3, 1.0, 100.0, 1e4]))
def test_bpr_loss_at_any_gap(seed, scale):
    rng = np.random.RandomState(seed)
    inputs = {
        "x": scale * rng.randn(3, 4),
        "label": rng.randint(0, 4, (3, 1)),
        "d_loss": np.ones((3, 1)),
    }
    want = finite_differences(lambda v: {"loss": bpr_loss(v["x"], v["label"])}, inputs, ["x"])
    x = paddle.to_tensor(inputs["x"], "float32", stop_gradient=False)
    loss = nn.bpr_loss(x, paddle.to_tensor(inputs["label"]))
    loss.sum().backward()
    np.testing.assert_allclose(loss.numpy(), want["loss"], rtol=1e-4, atol=1e-30)
    np.testing.assert_allclose(x.grad.numpy(), want["grad x"], atol=1e-5)


def recommender(padding=None):
    paddle.seed(0)
    both = [nn.SparseEmbedding(7, 21, padding) for _ in range(2)]
    schedule = paddle.optimizer.lr.StepDecay(0.1, 1, 0.5)
    return both, nn.SparseAdam(both, schedule, weight_decay=0.01), schedule


@pytest.mark.parametrize("padding", [None, 0])
def test_the_fused_step_is_the_plain_one(padding):
    (fused, fused_adam, _), (plain, plain_adam, _) = recommender(padding), recommender(padding)
    for _ in range(3):
        _, loss = nn.bpr_step(*fused, USERS, ITEMS, fused_adam)
        scores = (plain[0](USERS).unsqueeze(1) * plain[1](ITEMS)).sum(2)
        want = nn.bpr_loss(scores, [0] * 4)
        want.mean().backward()
        plain_adam.step()
        plain_adam.clear_grad()
        np.testing.assert_allclose(loss.numpy(), want.numpy(), rtol=1e-4)
    for got, want in zip(fused, plain, strict=True):
        np.testing.assert_allclose(got.weight.numpy(), want.weight.numpy(), atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scores_are_the_same_from_any_form_of_ids(dtype):
    both = [table.to(dtype=dtype) or table for table in recommender()[0]]
    users, items = paddle.to_tensor(USERS), paddle.to_tensor(ITEMS)
    want = (both[0](users).unsqueeze(1) * both[1](items)).sum(2)
    strided = paddle.to_tensor(np.transpose(ITEMS).copy()).T
    for ids in ((users, items), (users.astype("int32"), items), (users, strided), (USERS, ITEMS)):
        scores, loss = nn.bpr_step(*both, *ids)
        np.testing.assert_allclose(scores.numpy(), want.numpy(), atol=1e-6)
        np.testing.assert_allclose(loss.numpy(), nn.bpr_loss(want, [0] * 4).numpy(), rtol=1e-5)


def test_training_resumes_from_a_checkpoint(tmp_path):
    (first, adam, schedule), (second, fresh, _) = recommender(), recommender()
    nn.bpr_step(*first, USERS, ITEMS, adam)
    schedule.step()
    paddle.save(adam.state_dict(), str(tmp_path / "adam"))
    fresh.set_state_dict(paddle.load(str(tmp_path / "adam")))
    for source, target in zip(first, second, strict=True):
        target.set_state_dict(source.state_dict())
    for both, optimizer in ((first, adam), (second, fresh)):
        nn.bpr_step(*both, USERS, ITEMS, optimizer)
    np.testing.assert_array_equal(first[1].weight.numpy(), second[1].weight.numpy())
    with pytest.raises(ValueError, match="version"):
        fresh.set_state_dict({**adam.state_dict(), "version": 2})


def test_a_table_takes_paddles_checkpoint_and_a_tied_use_of_its_weight():
    table = nn.SparseEmbedding(3, 2)
    table.set_state_dict(paddle.nn.Embedding(3, 2).state_dict())
    adam, before = nn.SparseAdam([table], 1.0), table.weight.numpy()
    (table([0]).sum() + table.weight[2].sum()).backward()
    adam.step()
    np.testing.assert_allclose(
        table.weight.numpy() - before, [[-1, -1], [0, 0], [-1, -1]], atol=1e-5
    )


@pytest.mark.parametrize(
    ("users", "items", "words"),
    [
        ([7], [[0, 1]], "user_ids holds 7"),
        ([0], [[0, -1]], "item_ids holds -1"),
        ([0], [[0]], "a negative"),
        ([0, 1], [[0, 1]], "has shape"),
    ],
)
def test_bad_ids_change_nothing(users, items, words):
    both, adam, _ = recommender()
    with pytest.raises(ValueError, match=words):
        nn.bpr_step(*both, paddle.to_tensor(users), paddle.to_tensor(items))
    with pytest.raises(ValueError, match=words):
        nn.bpr_step(*both, users, items, adam)
    assert adam.state_dict()["0.step"] == 0


def test_a_step_clears_its_gradient_and_moves_a_shared_weight_once():
    table, twin = nn.SparseEmbedding(3, 2), nn.SparseEmbedding(3, 2)
    twin.weight = table.weight
    adam, before = nn.SparseAdam([table, twin], 1.0), table.weight.numpy()
    (table([0]) + twin([0])).sum().backward()
    for _ in range(2):
        adam.step()
        table.clear_gradients()
    np.testing.assert_allclose((table.weight.numpy() - before)[0], [-1, -1], atol=1e-5)


def twins(**attr):
    """A model with our table, and the same with a dense one."""
    attr = paddle.ParamAttr(**attr)
    both = [
        paddle.nn.Sequential(table(6, 4, weight_attr=attr), paddle.nn.Linear(4, 1))
        for table in (nn.SparseEmbedding, paddle.nn.Embedding)
    ]
    both[1].set_state_dict(both[0].state_dict())
    return both


def train(model, optimizer, between=lambda model: None, ids=(0, 1, 2, 3, 4, 5, 5)):
    for _ in range(3):
        for _ in range(2):
            (model(paddle.to_tensor(ids)) - 1).square().sum().backward()
        with paddle.no_grad():
            between(model)
        optimizer.step()
        optimizer.clear_grad()


def alike(ours, theirs):
    for got, want in zip(ours.parameters(), theirs.parameters(), strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), atol=2e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"attr": {"learning_rate": 0.1}},
        {"attr": {"regularizer": paddle.regularizer.L2Decay(10.0)}},
        {"attr": {"regularizer": paddle.regularizer.L1Decay(10.0)}},
        {"clip": paddle.nn.ClipGradByGlobalNorm(0.5)},
        {"clip": paddle.nn.ClipGradByValue(0.5)},
        {"between": lambda model: paddle.nn.utils.clip_grad_norm_(model.parameters(), 0.5)},
        {"between": lambda model: model[0].weight.grad.add_(paddle.ones([6, 4]))},
    ],
)
def test_where_every_row_is_used_it_is_paddles_adam(change):
    ours, theirs = twins(**change.get("attr", {}))
    for model, kind in ((ours, nn.SparseAdam), (theirs, paddle.optimizer.Adam)):
        settings = {"learning_rate": 0.1, "epsilon": 0.5, "weight_decay": 0.01}
        adam = kind(parameters=model.parameters(), grad_clip=change.get("clip"), **settings)
        train(model, adam, change.get("between", lambda model: None))
    alike(ours, theirs)


def test_a_table_goes_from_sparse_adam_to_another_optimiser_and_back():
    ours, theirs = twins()
    adam = nn.SparseAdam([ours[0]])
    for model in (ours, theirs):
        train(model, paddle.optimizer.Momentum(0.01, parameters=model.parameters()), ids=(4, 1))
    alike(ours, theirs)
    before = ours[0].weight.numpy()
    train(ours, adam, ids=(2,))
    assert list((ours[0].weight.numpy() != before).any(1)) == [n == 2 for n in range(6)]


def test_paddle_model_and_grad_scaler_take_it():
    ours, theirs = twins()
    for net, kind in ((ours, nn.SparseAdam), (theirs, paddle.optimizer.Adam)):
        adam = kind(
            learning_rate=paddle.optimizer.lr.StepDecay(0.1, 1), parameters=net.parameters()
        )
        model, scaler = paddle.Model(net), paddle.amp.GradScaler()
        model.prepare(adam, paddle.nn.MSELoss())
        model.train_batch([paddle.arange(6)], [paddle.ones([6, 1])])
        loss = scaler.scale(net(paddle.arange(6)).sum())
        loss.backward()
        scaler.minimize(adam, loss)
        adam.clear_grad(set_to_zero=False)
        assert net[0].weight.grad is None
    alike(ours, theirs)


def test_among_several_ranks_autograd_reaches_the_table(monkeypatch):
    """`DataParallel` shares a gradient from a hook on the weight."""
    monkeypatch.setattr(paddle.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(paddle.distributed, "get_world_size", lambda: 2)
    both, adam, _ = recommender()
    seen = []
    both[0].weight.register_hook(seen.append)
    both[0]([1]).sum().backward()
    assert len(seen) == 1
    with pytest.raises(RuntimeError, match="other ranks"):
        nn.bpr_step(*both, USERS, ITEMS, adam)


@pytest.mark.parametrize("bad", [-1, -2, 3])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_an_id_out_of_range_is_refused(bad, dtype):
    with pytest.raises(ValueError, match=f"(holds|got) {bad}"):
        nn.SparseEmbedding(3, 2)(paddle.to_tensor([[0, bad], [2, 1]], dtype))
