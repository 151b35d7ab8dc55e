"""The updates that an optimiser's settings call for, worked out in float64 beside its own."""

from __future__ import annotations

import copy
import inspect
import math
import numbers
import re
from collections import Counter
from typing import Any, Iterator, Mapping

import numpy as np
import paddle

from rnnbench_worker.audit.calls import Unchecked
from rnnbench_worker.audit.tensors import Gradient
from rnnbench_workloads.declare import Expect
from rnnbench_workloads.reference.optimisers import DEFAULT_SETTINGS, OWN_DECAY, Rule, penalty

OWN_RULE = "it has a rule of its own, for which there is no reference"
_MOST_VALUES = 2**16  # of one parameter. Of a larger one, some rows are followed
# Paddle's names for a rule's state, and ours.
_STATE = {
    **dict.fromkeys(["moment1", "mean_grad", "moment"], "first"),
    **dict.fromkeys(["moment2", "mean_square", "_avg_squared_grad"], "second"),
    **dict.fromkeys(["velocity", "momentum"], "velocity"),
    **{"moment2_max": "highest", "inf_norm": "size", "_avg_squared_update": "moved"},
    **{"prevs": "last", "learning_rates": "rate"},
}
_COUNTED = ("NAdam", "RAdam", "ASGD", "Rprop")  # their state does not say how many steps they took
_OPTIMISER_PARTS = ("_append_optimize_op", "_create_param_lr", "_create_optimization_pass")


def stock_kinds() -> list[Any]:
    return [getattr(paddle.optimizer, n) for n in DEFAULT_SETTINGS if hasattr(paddle.optimizer, n)]


def _merged(gradient: Gradient) -> tuple[Gradient, Any]:
    """With each row once, and the size of the terms of each sum."""
    if gradient.rows is None:
        return gradient, abs(gradient.values) + gradient.noise * (gradient.values != 0)
    rows, slots = np.unique(gradient.rows, return_inverse=True)
    shape = len(rows), gradient.values.shape[1]
    total, size = (Gradient(slots, f(gradient.values.astype(float))) for f in (np.asarray, abs))
    return Gradient(rows, total.dense(shape)), size.dense(shape)


def _at(rows: Any, gradient: Gradient, values: Any) -> Any:
    """Those rows of `values`, which lie as the gradient's do."""
    if gradient.rows is None:
        return np.asarray(values[rows], float)
    slots = np.searchsorted(gradient.rows, rows).clip(max=len(gradient.rows) - 1)
    return values[slots] * (gradient.rows[slots] == rows)[:, None]


def _rows_to_follow(shape: list[int], gradient: Gradient) -> Any:
    size = int(np.prod(shape))
    if size <= _MOST_VALUES and gradient.rows is None:
        return ...
    half, rng = max(_MOST_VALUES * shape[0] // size // 2, 1), np.random.RandomState(0)
    moving = gradient.rows
    if moving is None:
        moving = np.flatnonzero(gradient.values.reshape(shape[0], -1).any(1))
    drawn = rng.permutation(moving)[:half], rng.permutation(shape[0])[: 2 * half]
    return np.unique(np.concatenate([*drawn, [0, shape[0] - 1]]))


def _number(value: Any) -> Any:
    return value.numpy().squeeze().tolist() if isinstance(value, paddle.Tensor) else value


class _Followed:
    """One parameter. Two more rules run on gradients that are off by rounding, either way."""

    def __init__(self, rows: Any, rule: Rule) -> None:
        self.rows, self.rules = rows, [copy.deepcopy(rule) for _ in range(3)]

    def expect(self, value: Any, gradient: Any, size: Any, rate: float, moving: Any) -> Expect:
        update, *others = (
            rule.update(value, gradient + side * 1e-6 * size, rate, moving)
            for rule, side in zip(self.rules, (0, 1, -1))
        )
        # Paddle holds the betas in float32, so that 1 - 0.999 is off by 1e-4.
        doubt = 2 * np.maximum(*(abs(other - update) for other in others)) + 1e-4 * abs(update)
        return Expect(update, doubt)


class ExpectedUpdates:
    """Made before the optimiser is, since that overwrites what the script asked for."""

    def __init__(self, kind: Any, arguments: Mapping[str, Any]) -> None:
        self.name, self._kind, self.asked = kind.__name__, kind, dict(arguments)
        given = arguments.get("parameters")
        listed = list(given) if isinstance(given, (list, tuple)) else []
        self._groups = [dict(group) for group in listed if isinstance(group, dict)]
        own = (
            p for g in self._groups if isinstance(g["params"], (list, tuple)) for p in g["params"]
        )
        self._regularizers = {id(p): p.regularizer for p in own}
        self._held: dict[str, Any] = {}
        self._followed: dict[int, _Followed] = {}
        self._saved: dict[str, Any] = {}
        self.steps: Counter[int] = Counter()  # that each parameter has taken

    @classmethod
    def for_call(cls, kind: Any, args: Any, kwargs: Any) -> ExpectedUpdates:
        bound = inspect.signature(kind.__init__).bind(None, *args, **kwargs)
        bound.apply_defaults()
        return cls(kind, bound.arguments)

    def made(self, optimizer: Any) -> None:
        self._held = {k: getattr(optimizer, "_" + k, None) for k in self.asked}

    def resume(self, state: Mapping[str, Any]) -> None:
        self._saved = {k: np.array(v) for k, v in state.items() if hasattr(v, "shape")}
        self.forget()

    def forget(self) -> None:
        """The next step starts from the optimiser's own state."""
        self._followed = {}

    def groups(
        self, optimizer: Any, parameters: Any = None
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Each one's parameters and settings."""
        live = parameters or optimizer._param_groups
        if not isinstance(live[0], dict):
            now = {k: getattr(optimizer, "_" + k, None) for k in self.asked}
            yield live, {**self.asked, **{k: v for k, v in now.items() if v is not self._held[k]}}
            return
        for number, group in enumerate(live):
            asked = self._groups[number] if number < len(self._groups) else group
            yield group["params"], {**self.asked, **asked}

    def require_stock(self, optimizer: Any) -> None:
        if any(getattr(type(optimizer), m) is not getattr(self._kind, m) for m in _OPTIMISER_PARTS):
            raise Unchecked(OWN_RULE)
        if self._saved and self.name in _COUNTED:
            raise Unchecked("its state came from a checkpoint. Audit a run from the start")

    def state(self, optimizer: Any, parameter: Any) -> dict[str, Any]:
        """As a checkpoint had it, if that was loaded since the parameter's last step."""
        keys = (re.fullmatch(re.escape(parameter.name) + r"_(\w+)_\d+", key) for key in self._saved)
        loaded = {key[1]: self._saved.pop(key[0]) for key in list(keys) if key}
        live = optimizer._accumulators.items()
        return loaded or {k: own[parameter.name] for k, own in live if parameter.name in own}

    def _open(
        self, optimizer: Any, parameter: Any, gradient: Gradient, settings: Mapping[str, Any]
    ) -> _Followed:
        rows = (
            ...
            if self.name == "Lamb" and gradient.rows is None
            else _rows_to_follow(parameter.shape, gradient)
        )
        rows = np.arange(parameter.shape[0]) if self.name == "Lamb" and rows is not ... else rows
        rule = Rule(self.name, {})
        rule.steps = self.steps[id(parameter)]
        for name, kept in self.state(optimizer, parameter).items():
            value = np.asarray(kept)
            if name == "moment" and self.name == "Adagrad":
                rule.state["squares"] = value[rows] - float(settings["initial_accumulator_value"])
            elif name in _STATE:
                rule.state[_STATE[name]] = value[rows].astype(float)
            elif name == "y":  # ASGD's last gradients
                rule.state.update(
                    {
                        str((n + 1) % len(value)): own[rows]
                        for n, own in enumerate(value[: rule.steps])
                    }
                )
            elif name == ("beta1_pow_acc" if self.name == "Adamax" else "beta2_pow_acc"):
                power = max(float(value.ravel()[0]), 1e-300)
                rule.steps = round(math.log(power, _number(settings[name[:5]]))) - 1
        return _Followed(rows, rule)

    def own_decay(self, parameter: Any, settings: Mapping[str, Any]) -> float:
        decays, spared = (
            settings.get(k) for k in ("apply_decay_param_fun", "exclude_from_weight_decay_fn")
        )
        if (decays and not decays(parameter.name)) or (spared and spared(parameter)):
            return 0.0
        return float(settings[OWN_DECAY[self.name]]) if self.name in OWN_DECAY else 0.0

    def regularizer(self, parameter: Any, settings: Mapping[str, Any]) -> tuple[bool, float]:
        """Whether it is L1, and its coefficient."""
        shared = (
            []
            if self.name in OWN_DECAY
            else [settings.get("weight_decay"), self.asked.get("weight_decay")]
        )
        choices = (self._regularizers.get(id(parameter)), parameter.regularizer, *shared, 0.0)
        found: Any = next(choice for choice in choices if choice is not None)
        if isinstance(found, numbers.Real):
            return False, float(found)
        return type(found).__name__ == "L1Decay", float(found._coeff)

    def lost_regularizer(self, parameter: Any) -> bool:
        return self._regularizers.get(id(parameter)) not in (None, parameter.regularizer)

    def expect(
        self,
        optimizer: Any,
        group: Any,
        settings: Mapping[str, Any],
        gradients: Mapping[int, Any],
        value_of: Any,
    ) -> Iterator[tuple[Any, Any, Any, Expect]]:
        """For each parameter of a group: it, its followed rows, their values and their update."""
        merged = {key: _merged(gradient) for key, gradient in gradients.items() if gradient}
        clip = _clipping(settings.get("grad_clip"), [p for p in group if id(p) in merged], merged)
        for parameter in group:
            if id(parameter) not in merged:
                self._followed.pop(id(parameter), None)  # whether that counts as a step is open
                continue
            gradient, size = merged[id(parameter)]
            followed = self._followed.get(id(parameter))
            if not followed or (followed.rows is ... and gradient.rows is not None):
                followed = self._open(optimizer, parameter, gradient, settings)
                self._followed[id(parameter)] = followed
            rows, before = followed.rows, np.asarray(value_of(parameter))[followed.rows]
            for rule in followed.rules:
                rule.settings.update(
                    {k: _number(settings[k]) for k in rule.settings if k in settings}
                )
                rule.decay = self.own_decay(parameter, settings)
            value = before.astype(float)
            decay = penalty(value, *self.regularizer(parameter, settings))
            lazy = settings.get("lazy_mode") and gradient.rows is not None
            ratio = settings["lr_ratio"](parameter) if settings.get("lr_ratio") else 1
            update = followed.expect(
                value,
                clip(parameter, _at(rows, gradient, gradient.values)) + decay,
                abs(clip(parameter, _at(rows, gradient, size))) + abs(decay),
                optimizer.get_lr()
                * ratio
                * (parameter.optimize_attr or {}).get("learning_rate", 1),
                np.isin(rows, gradient.rows)[:, None] if lazy else True,
            )
            rounding = 2 * np.spacing(abs(before) + abs(update.value).astype(before.dtype))
            yield (
                parameter,
                rows,
                before,
                update._replace(slack=update.slack + rounding, dtype=before.dtype.name),
            )


class OfSparseAdam(ExpectedUpdates):
    """The fixed layers' lazy Adam."""

    def __init__(self, kind: Any, arguments: Mapping[str, Any]) -> None:
        super().__init__(kind, {**arguments, "parameters": None, "lazy_mode": True})
        self.name = "AdamW" if arguments["decoupled"] else "Adam"

    def groups(self, optimizer: Any, parameters: Any = None) -> Any:
        yield optimizer._parameter_list, self.asked

    def resume(self, state: Mapping[str, Any]) -> None:
        self.forget()

    def state(self, optimizer: Any, parameter: Any) -> dict[str, Any]:
        saved, n = (
            optimizer.state_dict(),
            list(map(id, optimizer._parameter_list)).index(id(parameter)),
        )
        power = np.array(self.asked["beta2"] ** (saved[f"{n}.step"] + 1))
        return {
            **{name: saved[f"{n}.{name}"] for name in ("moment1", "moment2")},
            "beta2_pow_acc": power,
        }


def _clipping(clip: Any, parameters: list[Any], merged: Mapping[int, Any]) -> Any:
    """A function of a parameter and some of its gradient."""
    kind = type(clip).__name__
    if clip is not None and not type(clip).__module__.startswith("paddle.nn"):
        raise Unchecked("it has a clipping rule of its own, for which there is no reference")
    norms = {
        id(p): math.sqrt(np.square(merged[id(p)][0].values).sum(dtype=float))
        for p in parameters
        if clip is not None and getattr(p, "need_clip", True)
    }
    whole = math.sqrt(sum(norm**2 for norm in norms.values()))

    def clipped(parameter: Any, gradient: Any) -> Any:
        if id(parameter) not in norms:
            return gradient
        if kind == "ClipGradByValue":
            return np.clip(gradient, clip.min, clip.max)
        norm = whole if kind == "ClipGradByGlobalNorm" else norms[id(parameter)]
        return gradient * clip.clip_norm / max(norm, clip.clip_norm)

    return clipped
