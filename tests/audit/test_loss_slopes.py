"""A float32 network in NumPy, with its gradients by hand, so that any error can be planted."""

import numpy as np
import pytest

from rnnbench_worker.audit.loss_slopes import Slopes, off_kinks

LAYERS, WIDTH = 4, 64


def network(seed):
    """It has ReLUs, biases of 0 and padded rows, which together make kinks."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((2, 32, WIDTH), np.float32)
    x[20:] = 0
    values = {f"w{n}": rng.standard_normal((WIDTH, WIDTH), np.float32) / 6 for n in range(LAYERS)}
    values.update({f"b{n}": np.zeros(WIDTH, np.float32) for n in range(LAYERS)})
    values = {name: off_kinks(value, rng) for name, value in values.items()}

    def outputs(changed):
        now, found = {k: v.astype(np.float32) for k, v in {**values, **changed}.items()}, [x]
        for n in range(LAYERS):
            found.append(np.maximum(found[-1] @ now[f"w{n}"] + now[f"b{n}"], 0))
        return found

    found, gradients = outputs({}), {}
    above = 2 * (found[-1] - y) / y.size
    for n in reversed(range(LAYERS)):
        above = above * (found[n + 1] > 0)
        gradients[f"w{n}"], gradients[f"b{n}"] = found[n].T @ above, above.sum(0)
        above = above @ values[f"w{n}"].T
    return lambda changed: float(np.mean((outputs(changed)[-1] - y) ** 2)), values, gradients


def turned(gradient):
    """Off by 50%, and yet a nudge along it moves the loss just as it predicts."""
    across = np.random.default_rng(0).standard_normal(gradient.shape)
    across -= gradient * np.vdot(across, gradient) / np.vdot(gradient, gradient)
    across *= np.linalg.norm(gradient) / np.linalg.norm(across)
    return 0.75 * gradient + 0.75**0.5 / 2 * across


ERRORS = {
    "turned": turned,
    "scaled": lambda gradient: 1.1 * gradient,
    "lost": np.zeros_like,
    "not finite": lambda gradient: gradient * np.nan,
}


@pytest.mark.parametrize("seed", range(10))
def test_right_gradients_are_measured_and_pass(seed):
    slopes = Slopes(*network(seed))
    assert (slopes.wrong, slopes.unmeasured) == ({}, [])


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("name", ["w0", "b1", "w3"])
def test_one_wrong_gradient_is_named(error, name):
    loss_of, values, gradients = network(0)
    gradients[name] = ERRORS[error](gradients[name])
    assert list(Slopes(loss_of, values, gradients).wrong) == [name]


def test_a_loss_without_a_slope_does_not_pass():
    values = {"w": np.ones(8, np.float32)}

    def loss_of(changed):
        return float(np.log(changed.get("w", values["w"]) - 0.999999).sum())

    with np.errstate(invalid="ignore"):
        slopes = Slopes(loss_of, values, {"w": np.full(8, 1e6)})
    assert (slopes.wrong, slopes.unmeasured) == ({}, ["w"])
