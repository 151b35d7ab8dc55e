"""Ways to break a real Paddle, applied just after it is imported."""

import functools
import itertools
import os
import signal
import time
from pathlib import Path

from studies.patching import after_import as _after_import
from studies.patching import wrap as _wrap


@functools.cache
def after_import(*names):
    """An unknown name makes the import fail."""
    _after_import(lambda paddle: [globals()[name](paddle) for name in names])


def _change_lstm(paddle, change):
    def forward(original, *args):
        out, states = original(*args)
        return change(out), states

    _wrap(paddle.nn.LSTM, "forward", forward)


def _scaled_gradient(tensor, factor):
    return tensor.detach() + factor * (tensor - tensor.detach())


def gradient_slightly_off(paddle):
    _wrap(
        paddle.nn.LSTM,
        "forward",
        lambda f, layer, x, *rest: f(layer, _scaled_gradient(x, 1.002), *rest),
    )


def known_tensor_slightly_off(paddle):
    def forward(original, layer, *args):
        layer.weight_hh_l0_reverse.register_hook(lambda gradient: gradient * 1.002)
        return original(layer, *args)

    _wrap(paddle.nn.LSTM, "forward", forward)


def cut_memory_path(paddle):
    # Only the memory's use in the product: the weakest of its two paths.
    _wrap(
        paddle,
        "matmul",
        lambda f, a, b: f(
            a
            if type(a).__name__ != "Tensor" or "Mul" not in str(a.grad_fn and a.grad_fn.name())
            else a.detach(),
            b,
        ),
    )


def ignored_lengths(paddle):
    _wrap(paddle.nn.LSTM, "forward", lambda f, layer, x, states, lengths: f(layer, x, states))


def lost_duplicate(paddle):
    def forward(original, layer, ids):
        rows, flat = original(layer, ids), ids.numpy().ravel().tolist()
        keep = paddle.ones([len(flat), 1])
        keep[next(n for n, value in enumerate(flat) if flat.count(value) > 1)] = 0
        return _scaled_gradient(rows, keep.reshape([*ids.shape, 1]))

    _wrap(paddle.nn.Embedding, "forward", forward)


def one_nan(paddle):
    def spoil(out):
        extra = paddle.zeros_like(out)
        extra[1, 1, 1] = float("nan")
        return out + extra

    _change_lstm(paddle, spoil)


def wrong_shape(paddle):
    _change_lstm(paddle, lambda out: out[:, :, : out.shape[2] // 2])


def wrong_dtype(paddle):
    _change_lstm(paddle, lambda out: out.astype("float64"))


def wrong_later(paddle):
    calls = []
    _change_lstm(paddle, lambda out: out * (1.01 if calls.append(0) or len(calls) > 3 else 1))


def stray_row(paddle):
    def step(original, adam):
        original(adam)
        table = adam._parameter_list[1]
        with paddle.no_grad():
            table.set_value(table + 1e-3)

    _wrap(paddle.optimizer.Adam, "step", step)


def raises(paddle):
    def fail(out):
        raise RuntimeError("<script>[bold]\x1b[31m$x$ | `planted`")

    _change_lstm(paddle, fail)


def segfault(paddle):
    import ctypes

    _change_lstm(paddle, lambda out: ctypes.string_at(0))


def killed(paddle):
    _change_lstm(paddle, lambda out: os.kill(os.getpid(), signal.SIGKILL))


def _at_planned_calls(paddle, act):
    """Each line of the file PLAN is for one process: which of its calls of the LSTM go wrong."""
    calls, planned = itertools.count(1), []

    def change(out):
        if (call := next(calls)) == 1:
            plan = Path(os.environ["PLAN"])
            own, _, rest = plan.read_text().partition("\n")
            plan.write_text(rest)
            planned.extend(map(int, own.split()))
        return act(out) if call in planned else out

    _change_lstm(paddle, change)


def crash_as_planned(paddle):
    _at_planned_calls(paddle, lambda out: os.kill(os.getpid(), signal.SIGSEGV))


def wrong_as_planned(paddle):
    _at_planned_calls(paddle, lambda out: out * 1.1)


def hang(paddle):
    _change_lstm(paddle, lambda out: time.sleep(3600))


def eager_fallback(paddle):
    class Unconverted:
        def __init__(self, function):
            self.function = function

        def __call__(self, *args):
            return self.function(*args)

        def get_concrete_program(self, *args):
            return [type("Empty", (), {"main_program": paddle.static.Program()})]

    paddle.jit.to_static = lambda function, **options: Unconverted(function)


def leak(paddle):
    kept = []
    _change_lstm(paddle, lambda out: kept.append(b"x" * 2**21) or out)


def slow_operator(paddle):
    big = paddle.ones([400, 400])
    _change_lstm(paddle, lambda out: (paddle.cumsum(paddle.erf(big)), out)[1])


def first_answer_for_ever(paddle):
    def forward(original, layer, *args):
        if paddle.is_grad_enabled():
            return original(layer, *args)
        return vars(layer).setdefault("answer", original(layer, *args))

    _wrap(paddle.nn.LSTM, "forward", forward)


def every_fiftieth_call_nan(paddle):
    calls = itertools.count(1)
    _change_lstm(paddle, lambda out: out if next(calls) % 50 else out * float("nan"))


def every_twentieth_step_skipped(paddle):
    calls = itertools.count(1)
    _wrap(paddle.optimizer.Adam, "step", lambda f, adam: f(adam) if next(calls) % 20 else None)


def _before_call(kind, act):
    def forward(original, layer, *args):
        act(layer)
        return original(layer, *args)

    _wrap(kind, "forward", forward)


def gradients_overwritten(paddle):
    _before_call(paddle.nn.SimpleRNN, lambda layer: layer.clear_gradients())


def dropout_mask_repeats(paddle):
    _before_call(paddle.nn.LSTM, lambda layer: paddle.seed(1))


def known_gradient_worse(paddle):
    def hook(layer):
        if layer.num_directions == 2 and not hasattr(layer, "hook"):
            layer.hook = layer.weight_hh_l0_reverse.register_hook(lambda own: own * 1.01)

    _before_call(paddle.nn.LSTM, hook)


def large_inputs_clamped(paddle):
    _wrap(
        paddle.nn.LSTM, "forward", lambda f, layer, x, *a, **k: f(layer, x.clip(-10, 10), *a, **k)
    )


def _drop_argument(kind, name):
    _wrap(kind, "__init__", lambda f, *a, **k: f(*a, **{n: v for n, v in k.items() if n != name}))


def dropout_ignored(paddle):
    _drop_argument(paddle.nn.LSTM, "dropout")


def nesterov_ignored(paddle):
    _drop_argument(paddle.optimizer.Momentum, "use_nesterov")


def log_sigmoid_overflows(paddle):
    _wrap(paddle.nn.functional, "log_sigmoid", lambda f, x: -paddle.log1p(paddle.exp(-x)))


def clip_in_place_does_nothing(paddle):
    _wrap(paddle.nn.utils, "clip_grad_norm_", lambda *_, **__: None)


def exported_weights_rounded(paddle):
    def save(original, layer, *args):
        for parameter in layer.parameters():
            parameter.set_value(parameter.astype("bfloat16").astype(parameter.dtype))
        original(layer, *args)

    _wrap(paddle.jit, "save", save)


def predictor_runs_once(paddle):
    kind, ran = paddle.base.core.PaddleInferPredictor, set()
    run = kind.run
    kind.run = lambda predictor: predictor in ran or ran.add(predictor) or run(predictor)


def no_tensor_array_to_tensor(paddle):
    del paddle.tensor.manipulation.tensor_array_to_tensor


def no_nadam(paddle):
    del paddle.optimizer.NAdam
