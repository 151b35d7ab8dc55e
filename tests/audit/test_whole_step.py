"""The checks that need no name. Each case is a script of its own, and all run in one process."""

import subprocess
import sys
import textwrap
from pathlib import Path

import msgspec
import pytest

TOGETHER = Path(__file__).with_name("scripts") / "one_after_another.py"
START = """
import threading, numpy as np, paddle
from paddle import nn
from paddle.nn import functional as F
body, head, x = nn.Linear(3, 4), nn.Linear(4, 5), paddle.randn([6, 6, 3])
model = nn.LayerList([body, head])
def train(loss, steps=2, optimiser=None):
    optimiser = optimiser or paddle.optimizer.SGD(0.01, model.parameters())
    for n in range(steps):
        loss(n).backward()
        optimiser.step()
        optimiser.clear_grad()
"""
RAGGED = """
    lstm = nn.LSTM(3, 4, direction="bidirect")
    model.append(lstm)
    state, full, ragged = paddle.ones([2, 6, 4]), paddle.full([6], 6, "int64"), paddle.arange(1, 7)
"""
# The marked line is where the finding belongs, and the mark is a part of its text.
WRONG = {
    "picked_steps": "train(lambda n: body(x).transpose([1, 0, 2])[:, [0, 5]].sum())  # contiguous",
    "written_through_a_view": """
        def loss(n):
            y = body(x).clone()
            y[1][2:] = 0  # a view
            return (head(y) - 1).square().mean()
        train(loss)""",
    "gathered_in_a_buffer": """
        def loss(n):
            buffer, y = paddle.zeros([6, 6, 4]), body(x)
            buffer[1][:2] = y[1, :2]  # yet the loss depends on it
            return head(buffer).square().mean()
        train(loss)""",
    "operand_with_no_gradient": """
        train(lambda n: paddle.lerp(x, 2 * x, body(x)[..., :3]).square().mean())  # operand 3""",
    "label_too_long": """
        labels, frames = paddle.full([6, 4], 3, "int32"), paddle.full([6], 6, "int64")
        sizes = lambda n: paddle.full([6], 4 if n == 13 else 2, "int64")
        train(lambda n: F.ctc_loss(head(body(x)), labels, frames, sizes(n)), 15)  # expected inf""",
    "smoothed_and_ignored": """
        labels, options = paddle.arange(6) % 3, {"ignore_index": 0, "label_smoothing": 0.1}
        train(lambda n: F.cross_entropy(head(body(x[0])), labels, **options))  # cross_entropy""",
    "dilation_dropped": """
        F.conv2d(x[None], paddle.randn([2, 6, 2, 2]), padding="SAME", dilation=2)  # conv2d""",
    "weight_made_a_float": """
        model.heat = model.create_parameter([])
        train(lambda n: body(x).mean() * float(model.heat) + paddle.to_tensor(0.0))  # is cut""",
    "nan_in_the_loss": """
        def loss(n):
            y = body(x).abs() - 9 * (n == 4)
            y = y.sqrt()  # first arises here, at step
            return head(y).mean()
        train(loss, 7)""",
    "nan_made_of_the_data": """
        rnn = nn.SimpleRNN(3, 4)
        def loss(n):
            y = paddle.log1p(x - 1)  # first arises here, at step
            return rnn(y)[0].mean()
        train(loss, 2, paddle.optimizer.SGD(0.1, rnn.parameters()))""",
    "nan_in_a_gradient": """
        def loss(n):
            y = (body(x) * 0).square().sqrt()  # its gradient is the first
            return head(y).mean()
        train(loss)""",
    "missing_layer": """
        class Net(nn.Layer):
            def __init__(self):
                super().__init__()
                self.body, self.heads = body, [head]
            def forward(self, x):
                return self.heads[0](self.body(x))  # neither trained nor saved
        model = Net()
        train(lambda n: model(x).square().mean())""",
    "layer_made_too_late": """
        model = nn.Sequential(body, head)
        sgd = paddle.optimizer.SGD(0.01, model.parameters())
        model[1] = nn.Linear(4, 2)
        train(lambda n: model(x).square().mean(), 2, sgd)  # made after its optimiser""",
    "ragged_later": RAGGED
    + """
    train(lambda n: lstm(x, (state, state), ragged if n > 22 else full)[0].sum(), 24)  # reverse""",
    "forward_in_a_thread": RAGGED
    + """
    loss = lambda n: lstm.forward(x, (state, state), ragged)[0].sum()  # reverse
    thread = threading.Thread(target=train, args=[loss])
    thread.start(), thread.join()""",
    "unfrozen_later": """
        table = nn.Embedding(9, 3, sparse=True)
        def loss(n):
            table.weight.stop_gradient = n < 23
            return body(table(paddle.arange(4))).square().mean()  # it fades
        train(loss, 35, paddle.optimizer.Adam(0.01, parameters=[table.weight, body.weight]))""",
}
NOT_CHECKED = {
    "own_step": """
        class Uphill(paddle.optimizer.SGD):
            def step(self):
                body.weight.set_value(body.weight + body.weight.grad)
        train(lambda n: body(x).mean(), 1, Uphill(0.1, [body.weight, body.bias]))""",
    "by_hand": """
        for _ in range(2):
            body(x).square().mean().backward()
            for weight in body.parameters():
                weight.set_value(weight - 0.1 * weight.grad)""",
    "reversed_gradient": """
        class Reverse(paddle.autograd.PyLayer):
            forward = staticmethod(lambda context, y: y * 1)
            backward = staticmethod(lambda context, above: -above)
        train(lambda n: head(Reverse.apply(body(x))).square().mean())""",
    "second_derivative": """
        x.stop_gradient = False
        train(lambda n: paddle.grad(body(x).tanh(), x, create_graph=True)[0].square().mean())""",
    "left_out": """
        train(lambda n: head(body(x)).mean(), 2, paddle.optimizer.SGD(0.1, head.parameters()))""",
}
OPTIMISERS = "SGD Momentum Adagrad Adam AdamW RMSProp Lamb Adamax Adadelta NAdam RAdam ASGD Rprop"
RIGHT = {
    "detached": "train(lambda n: (head(body(x).detach()) - body(x)[..., :1].detach()).mean())",
    "kinks_and_ties": """
        x[:3] = 0
        pooled = lambda y: F.max_pool1d(F.relu(y), 2).abs().clip(0, 1)
        train(lambda n: pooled(head(F.dropout(body(x)))).max(1).sum())""",
    "masked": """
        mask = paddle.triu(paddle.full([6, 6], -np.inf), 1)
        weights = lambda y: F.softmax(y @ y.transpose([0, 2, 1]) + mask)
        labels = paddle.randint(0, 5, [6, 6])
        scores = lambda: head(weights(body(x)) @ body(x))
        train(lambda n: F.cross_entropy(scores(), labels, ignore_index=0))""",
    "images": """
        parts = [nn.Conv2D(6, 4, 3, 2, [1, 0, 2, 1], groups=2), nn.BatchNorm2D(4)]
        parts += [nn.Conv2D(4, 4, 2, padding="SAME", groups=4), nn.GroupNorm(2, 4)]
        parts += [nn.AvgPool2D(3, 1, 1), nn.MaxPool2D(2, 1, 1), nn.AdaptiveAvgPool2D(1)]
        model = nn.Sequential(*parts, nn.Flatten(), nn.LayerNorm(4), head)
        train(lambda n: (model(paddle.randn([3, 6, 7, 7])) - 1).square().mean())""",
    "written_in_place": """
        def loss(n):
            buffer, y = paddle.zeros([6, 6, 4]), body(x)
            for step in range(3):
                buffer[:, step] = y[:, step].tanh()
            return head(buffer.scale_(2.0)).square().mean()
        train(loss)""",
    "hooked": """
        body.weight.register_hook(lambda gradient: 3 * gradient)
        def loss(n):
            y = body(x)
            y.register_hook(lambda gradient: -gradient)
            return head(y).square().mean()
        train(loss)""",
    "own_backward_that_is_right": """
        class Double(paddle.autograd.PyLayer):
            forward = staticmethod(lambda context, y: y * 2)
            backward = staticmethod(lambda context, above: above * 2)
        train(lambda n: head(Double.apply(body(x))).square().mean())""",
    "step_skipped_for_a_nan": """
        (body(x) * 0).sqrt().mean().backward()
        model.clear_gradients(False)
        train(lambda n: head(body(x)).mean())""",
    "wrapped_step": """
        class Logged(paddle.optimizer.SGD):
            def step(self):
                super().step()
        train(lambda n: head(body(x)).mean(), 2, Logged(0.1, model.parameters()))""",
    "every_optimiser_at_its_100th_step": f"""
        for name in "{OPTIMISERS}".split():
            optimiser = getattr(paddle.optimizer, name)(0.001, parameters=[body.bias])
            train(lambda n: (body.bias + n % 3).square().sum(), 102, optimiser)""",
}
# So that the later cases show what is sampled once every call no longer is.
SPEND_THE_EFFORT = "from rnnbench_worker.audit import watch; watch.spend(10**6)"


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """By case: its lines, and its results."""
    folder = tmp_path_factory.mktemp("cases")
    cases = {"spend": SPEND_THE_EFFORT, **WRONG, **NOT_CHECKED, **RIGHT}
    for name, text in cases.items():
        (folder / f"{name}.py").write_text(START + textwrap.dedent(text))
    audit = [sys.executable, "-m", "rnnbench", "audit", "--json", "report.json", TOGETHER]
    done = subprocess.run([*audit, *(f"{n}.py" for n in cases)], cwd=folder, capture_output=True)
    report = msgspec.json.decode((folder / "report.json").read_bytes())
    assert report["script_status"] == 0, done.stderr.decode()
    return {name: [r for r in report["results"] if r["file"] == f"{name}.py"] for name in cases}


def having(verdict, results):
    return [result for result in results if result["verdict"] == verdict]


def test_each_fault_is_found_at_its_line(found, subtests):
    for name in WRONG:
        with subtests.test(name):
            (result,) = having("wrong", found[name])
            assert "# " in result["code"], result
            assert result["code"].partition("# ")[2] in str({**result, "code": ""}), result
            assert result["impact"]


def test_what_cannot_be_judged_is_listed_and_no_alarm(found, subtests):
    for name in NOT_CHECKED:
        with subtests.test(name):
            assert not having("wrong", found[name])
            (result,) = having("unsupported", found[name])
            assert "the check raised" not in result["detail"]


def test_right_steps_are_checked_whole(found, subtests):
    for name in RIGHT:
        with subtests.test(name):
            assert having("pass", found[name]) == found[name]
            assert {"operator", "backward", "update"} <= {result["kind"] for result in found[name]}


def test_a_fault_that_hangs_on_one_batchs_data_is_found(audit):
    source = """
        model, x = nn.Linear(3, 4), paddle.ones([2, 3])
        for step in range(20):
            labels = paddle.full([2, 4], 0.5 if step == 16 else 0.25)
            nn.functional.cross_entropy(model(x), labels, soft_label=True).backward()
    """
    (wrong,) = audit("train.py", source=source, status=1).wrong
    assert (wrong["line"], wrong["made_at"]) == (5, None)


def test_the_fixed_layers_and_their_optimiser_are_checked(audit):
    source = """
        from rnnbench_kernels import nn as fixed
        model = fixed.convert(nn.Sequential(nn.Embedding(9, 3, 0, sparse=True), nn.GRU(3, 4, 2)))
        adam = fixed.SparseAdam(parameters=model.parameters(), weight_decay=0.1, decoupled=True)
        while True:
            model(paddle.randint(0, 9, [2, 3]))[0].square().mean().backward()
            adam.step()
            adam.clear_grad()
    """
    done = audit("--steps", 4, "train.py", source=source)
    assert {"table", "layer", "backward", "update"} <= {result["kind"] for result in done.results}
    assert "SparseAdam" in done.stdout


@pytest.mark.slow
def test_what_stands_in_for_an_operator_is_checked_as_one(audit):
    source = """
        paddle._C_ops.square = lambda x: x * x.detach()
        paddle.square(nn.Linear(2, 2)(paddle.ones([2]))).sum().backward()
    """
    (wrong,) = audit("train.py", source=source, status=1).wrong
    assert (wrong["subject"], wrong["line"]) == ("square", 3)


def test_a_check_of_ours_that_fails_is_no_pass(audit):
    source = """
        from rnnbench_worker.audit import slopes
        slopes.wrong_operands = None
        nn.Linear(2, 2)(paddle.ones([2])).sum().backward()
    """
    assert "the check raised TypeError" in audit("train.py", source=source, status=3).stdout


def test_on_a_gpu_nothing_is_forked(audit):
    source = """
        import os
        paddle.get_device, os.fork = lambda: "gpu:0", None
        model = nn.LSTM(2, 2)
        model(paddle.ones([1, 2, 2]))[0].sum().backward()
        paddle.jit.to_static(nn.Tanh(), full_graph=True)(paddle.ones([1]))
    """
    done = audit("train.py", source=source, status=3)
    (left,) = having("unsupported", done.results)
    assert (left["kind"], "CUDA_VISIBLE_DEVICES" in left["detail"]) == ("converted", True)
    assert "outputs and gradients" in done.stdout
