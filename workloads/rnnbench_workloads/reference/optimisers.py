"""Paddle's optimisers and gradient clipping, as its documentation defines them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Mapping

import numpy as np

from rnnbench_workloads.declare import Arrays

_ADAM = {"beta1": 0.9, "beta2": 0.999, "epsilon": 1e-8}
# The settings that enter each rule, with Paddle's defaults.
DEFAULT_SETTINGS: dict[str, dict[str, Any]] = {
    "SGD": {},
    "Momentum": {"momentum": 0.9, "use_nesterov": False, "rescale_grad": 1.0},
    "Adagrad": {"epsilon": 1e-6, "initial_accumulator_value": 0.0},
    "Adam": {**_ADAM, "amsgrad": False},
    "AdamW": {**_ADAM, "amsgrad": False},
    "RMSProp": {"rho": 0.95, "epsilon": 1e-6, "momentum": 0.0, "centered": False},
    "Lamb": {**_ADAM, "epsilon": 1e-6, "always_adapt": False},
    "Adamax": _ADAM,
    "Adadelta": {"rho": 0.95, "epsilon": 1e-6},
    "NAdam": {**_ADAM, "momentum_decay": 0.004},
    "RAdam": _ADAM,
    "ASGD": {"batch_num": 1},
    "Rprop": {"learning_rate_range": (1e-5, 50), "etas": (0.5, 1.2)},
}
# The argument for a decay that is not added to the gradient.
OWN_DECAY = {"AdamW": "weight_decay", "Lamb": "lamb_weight_decay"}


class Rule:
    """One parameter's optimiser. Each rule takes a gradient and a rate, and gives the update."""

    def __init__(self, name: str, settings: Mapping[str, Any], decay: float = 0.0) -> None:
        self.name, self.settings = name, {**DEFAULT_SETTINGS[name], **settings}
        self.decay = decay  # AdamW's and Lamb's own, which is not added to the gradient
        self.state: dict[str, Any] = defaultdict(float)
        self.steps = 0

    def update(self, value: Any, gradient: Any, rate: float, rows: Any = True) -> Any:
        """A lazy optimiser leaves all but `rows` alone, in the parameter and in its own state."""
        self.steps, self.value, before = self.steps + 1, value, dict(self.state)
        update = getattr(self, self.name.lower())(gradient, rate)
        for name, after in self.state.items():
            self.state[name] = np.where(rows, after, before.get(name, 0.0))
        return np.where(rows, update, 0)

    def _average(self, name: str, keep: float, new: Any) -> Any:
        self.state[name] = keep * self.state[name] + (1 - keep) * new
        return self.state[name]

    def _moments(self, g: Any) -> tuple[Any, Any]:
        """The first moment and the root of the second, both corrected for their start at zero."""
        beta1, beta2 = self.settings["beta1"], self.settings["beta2"]
        first, second = self._average("first", beta1, g), self._average("second", beta2, g * g)
        if self.settings.get("amsgrad"):
            second = self.state["highest"] = np.maximum(self.state["highest"], second)
        return first / (1 - beta1**self.steps), np.sqrt(second / (1 - beta2**self.steps))

    def sgd(self, g: Any, rate: float) -> Any:
        return -rate * g

    def momentum(self, g: Any, rate: float) -> Any:
        keep, g = self.settings["momentum"], g * self.settings["rescale_grad"]
        velocity = self.state["velocity"] = keep * self.state["velocity"] + g
        return -rate * (g + keep * velocity if self.settings["use_nesterov"] else velocity)

    def adagrad(self, g: Any, rate: float) -> Any:
        self.state["squares"] = self.state["squares"] + g * g
        total = self.state["squares"] + self.settings["initial_accumulator_value"]
        return -rate * g / (np.sqrt(total) + self.settings["epsilon"])

    def adam(self, g: Any, rate: float) -> Any:
        mean, size = self._moments(g)
        return -rate * mean / (size + self.settings["epsilon"])

    def adamw(self, g: Any, rate: float) -> Any:
        return self.adam(g, rate) - rate * self.decay * self.value

    def rmsprop(self, g: Any, rate: float) -> Any:
        s = self.settings
        variance = self._average("second", s["rho"], g * g)
        if s["centered"]:
            variance = variance - self._average("first", s["rho"], g) ** 2
        step = rate * g / np.sqrt(variance + s["epsilon"])
        self.state["velocity"] = s["momentum"] * self.state["velocity"] + step
        return -self.state["velocity"]

    def lamb(self, g: Any, rate: float) -> Any:
        direction = -self.adam(g, 1.0) + self.decay * self.value
        own, step = np.linalg.norm(self.value), np.linalg.norm(direction)
        adapts = (self.decay or self.settings["always_adapt"]) and own and step
        return -rate * direction * (own / step if adapts else 1)

    def adamax(self, g: Any, rate: float) -> Any:
        s = self.settings
        size = self.state["size"] = np.maximum(
            s["beta2"] * self.state["size"] + s["epsilon"], abs(g)
        )
        return -rate / (1 - s["beta1"] ** self.steps) * self._average("first", s["beta1"], g) / size

    def adadelta(self, g: Any, rate: float) -> Any:
        rho, epsilon = self.settings["rho"], self.settings["epsilon"]
        step = g * np.sqrt(
            (self.state["moved"] + epsilon) / (self._average("second", rho, g * g) + epsilon)
        )
        self._average("moved", rho, step * step)
        return -rate * step

    def nadam(self, g: Any, rate: float) -> Any:
        s, t = self.settings, self.steps
        mu = [s["beta1"] * (1 - 0.5 * 0.96 ** (n * s["momentum_decay"])) for n in range(1, t + 2)]
        _, size = self._moments(g)
        ahead = mu[t] * self.state["first"] / (1 - np.prod(mu)) + (1 - mu[t - 1]) * g / (
            1 - np.prod(mu[:t])
        )
        return -rate * ahead / (size + s["epsilon"])

    def radam(self, g: Any, rate: float) -> Any:
        beta2, t = self.settings["beta2"], self.steps
        mean, size = self._moments(g)
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * t * beta2**t / (1 - beta2**t)
        if length <= 5:
            return -rate * mean
        trust = np.sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length))
        return -rate * mean * trust / (size + self.settings["epsilon"] / np.sqrt(1 - beta2**t))

    def asgd(self, g: Any, rate: float) -> Any:
        self.state[str(self.steps % self.settings["batch_num"])] = g
        return -rate * sum(self.state.values()) / len(self.state)

    def rprop(self, g: Any, rate: float) -> Any:
        (shrink, grow), turn = self.settings["etas"], g * self.state["last"]
        factor = np.where(turn > 0, grow, np.where(turn < 0, shrink, 1))
        own = rate if self.steps == 1 else self.state["rate"]
        self.state["rate"] = np.clip(own * factor, *self.settings["learning_rate_range"])
        self.state["last"] = np.where(turn < 0, 0, g)
        return -self.state["rate"] * np.sign(self.state["last"])


def penalty(value: Any, l1: bool, coefficient: float) -> Any:
    """What a regularizer adds to the gradient."""
    return coefficient * (np.sign(value) if l1 else value)


def clipped(gradients: Arrays, clip: str, given: Mapping[str, Any]) -> Arrays:
    """By Paddle's class or function of that name, with those arguments."""
    if clip in ("ClipGradByValue", "clip_grad_value_"):
        high = given.get("max", given.get("clip_value"))
        return {
            name: np.clip(own, given.get("min", -high), high) for name, own in gradients.items()
        }
    limit, order = given.get("clip_norm", given.get("max_norm")), float(given.get("norm_type", 2))
    norms = {name: np.linalg.norm(np.ravel(own), order) for name, own in gradients.items()}
    if clip != "ClipGradByNorm":
        norms = dict.fromkeys(norms, np.linalg.norm(np.array([0, *norms.values()]), order))
    margin = 1e-6 if clip == "clip_grad_norm_" else 0
    return {name: own * limit / max(norms[name] + margin, limit) for name, own in gradients.items()}
