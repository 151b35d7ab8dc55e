"""Adam that updates only those rows of a table that have a gradient."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

import paddle

from rnnbench_kernels import _adam_state, _paddle
from rnnbench_kernels._checks import is_tensor, require_tensor
from rnnbench_kernels._gradients import nonzero_rows, stored_gradient, table_of
from rnnbench_kernels._path import tuned, tuned_for
from rnnbench_kernels._sparse import SparseEmbedding


class Constants(NamedTuple):
    """Of one step, in the order in which the kernel takes them."""

    beta1: float
    beta2: float
    rate: float  # with the first moment's correction
    unbias: float  # the second moment's
    epsilon: float
    l2: float
    keep: float  # what decoupled decay leaves of a value


class _Trained:
    """A table, or an ordinary parameter, with its moments."""

    def __init__(self, given: Any) -> None:
        if not (isinstance(given, SparseEmbedding) or is_tensor(given)):
            raise TypeError("SparseAdam takes SparseEmbedding layers and parameters, and no groups")
        self._given, self.steps = given, 0
        self._moments: list[Any] = []

    @property
    def weight(self) -> Any:
        return self._given if is_tensor(self._given) else self._given.weight

    @property
    def is_table(self) -> bool:
        return table_of(self.weight) is not None

    @property
    def moments(self) -> list[Any]:
        weight = self.weight
        if not self._moments and self.is_table and tuned_for(weight):
            self._moments = tuned("rows").zero_moments(weight)
        self._moments = self._moments or [paddle.zeros_like(weight) for _ in range(2)]
        for moment in self._moments:
            require_tensor("Adam's state", moment, weight.shape, like=weight)
        return self._moments

    def regularizer(self, kind: str) -> float | None:
        """The coefficient of its `ParamAttr`'s, which is 0 for the other kind."""
        own = getattr(self.weight, "regularizer", None)
        return None if own is None else _paddle.coefficient(own) * (type(own).__name__ == kind)


def _moved(old: list[Any], gradient: Any, k: Constants) -> list[Any]:
    value, gradient = old[0], gradient + k.l2 * old[0]
    first = k.beta1 * old[1] + (1 - k.beta1) * gradient
    second = k.beta2 * old[2] + (1 - k.beta2) * gradient * gradient
    change = k.rate * first / (paddle.sqrt(k.unbias * second) + k.epsilon)
    return [k.keep * value - change, first, second]


def _update(own: _Trained, state: list[Any], ids: Any, gradient: Any, k: Constants) -> None:
    if l1 := own.regularizer("L1Decay"):
        values = own.weight if ids is None else paddle.gather(own.weight, ids)
        gradient = gradient + l1 * paddle.sign(values)
    if ids is None:
        for tensor, after in zip(state, _moved(state, gradient, k)):
            paddle.assign(after, tensor.detach())
    elif tuned_for(own.weight):
        tuned("rows").adam_step(state, ids, gradient, k)
    else:
        old = [paddle.gather(tensor, ids) for tensor in state]
        for tensor, after in zip(state, _moved(old, gradient, k)):
            paddle.scatter_(tensor.detach(), ids, after)


def _has_work(weight: Any, gradient: Any) -> bool:
    return gradient is not None and not weight.stop_gradient


class SparseAdam(paddle.optimizer.Optimizer):  # type: ignore[misc]
    """Lazy Adam: of a `SparseEmbedding`, only rows whose gradient is not zero move, or decay.

    It takes such tables, or any parameters: those that are no table's get plain Adam.
    `weight_decay` is added to the gradient (L2), or with `decoupled` taken off the row (AdamW).
    """

    def __init__(
        self,
        embeddings: Iterable[Any] | None = None,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: Any = 0.0,
        decoupled: bool = False,
        *,
        parameters: Iterable[Any] | None = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        tables = [embeddings] if isinstance(embeddings, SparseEmbedding) else embeddings
        by_weight: dict[int, _Trained] = {}
        for own in map(_Trained, (*(tables or ()), *(parameters or ()))):
            by_weight.setdefault(id(own.weight), own)
        self._trained = list(by_weight.values())
        if not self._trained:
            raise TypeError("SparseAdam needs SparseEmbedding layers, or parameters")
        if isinstance(weight_decay, paddle.regularizer.L2Decay):
            weight_decay = _paddle.coefficient(weight_decay)
        if not (0 <= beta1 < 1 and 0 <= beta2 < 1 and epsilon > 0 and (weight_decay or 0) >= 0):
            raise ValueError("the betas must lie in [0, 1), epsilon above 0, weight_decay from 0")
        super().__init__(0.0, self._parameter_list, grad_clip=grad_clip, name=name)
        self._learning_rate, self._betas, self._epsilon = learning_rate, (beta1, beta2), epsilon
        self._decay, self._decoupled = weight_decay or 0.0, decoupled

    # What Paddle's methods work on. It follows a table that is given another weight.
    _parameter_list = _param_groups = property(
        lambda self: [own.weight for own in self._trained], lambda self, _: None
    )

    def get_lr(self) -> float:
        rate = self._learning_rate
        return float(rate() if callable(rate) else rate)

    def set_lr(self, value: float) -> None:
        self._learning_rate = value

    def step(self) -> None:
        """It also clears the tables' gradients."""
        self._step(self._parameter_list)

    def minimize(
        self,
        loss: Any,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[None, list[Any]]:
        """As for Paddle's optimisers outside a graph, this is a step."""
        self._step(parameters or self._parameter_list)
        return None, []

    def _step(self, weights: list[Any]) -> None:
        if not paddle.in_dynamic_mode():
            raise RuntimeError("SparseAdam runs only eagerly: in a static graph, use Paddle's Adam")
        self.apply_gradients([(weight, stored_gradient(weight)) for weight in weights])
        for weight in weights:
            if table_of(weight) and not weight.stop_gradient:
                weight.clear_gradient(False)

    def apply_gradients(self, params_grads: list[tuple[Any, Any]]) -> list[Any]:
        """One step on these pairs of a weight and its gradient."""
        with paddle.no_grad():
            due = [self._due(*pair) for pair in params_grads if _has_work(*pair)]
            pairs = [(own.weight, rows[1]) for own, rows in due if rows]
            clipped = iter(self._grad_clip(pairs) if self._grad_clip and pairs else pairs)
            for own, rows in () if _paddle.found_overflow(self) else due:
                state, constants = self._advance(own)
                if rows:
                    _update(own, state, rows[0], next(clipped)[1], constants)
        return []

    def _due(self, weight: Any, gradient: Any) -> tuple[_Trained, tuple[Any, Any] | None]:
        """With the ids of its rows, or None for an ordinary parameter, and their gradient."""
        own = self._of(weight)
        if own is None:
            raise ValueError(f"{weight.name} is not among this optimiser's parameters")
        if gradient.is_selected_rows() and not own.is_table:
            raise TypeError("SparseAdam needs a SparseEmbedding in place of sparse=True")
        return own, nonzero_rows(gradient) if own.is_table else (None, gradient)

    def _advance(self, own: _Trained) -> tuple[list[Any], Constants]:
        """Count a step; return the weight with its moments, and the constants of the update."""
        state, (beta1, beta2) = [own.weight, *own.moments], self._betas
        own.steps += 1
        share = (getattr(own.weight, "optimize_attr", None) or {}).get("learning_rate", 1)
        rate, l2 = self.get_lr() * share, own.regularizer("L2Decay")
        return state, Constants(
            *(beta1, beta2, rate / (1 - beta1**own.steps), 1 / (1 - beta2**own.steps)),
            epsilon=self._epsilon,
            l2=l2 if l2 is not None else 0.0 if self._decoupled else self._decay,
            keep=1 - rate * self._decay if self._decoupled else 1.0,
        )

    def _of(self, weight: Any) -> _Trained | None:
        return next((own for own in self._trained if own.weight is weight), None)

    def _can_be_fused(self) -> bool:
        """Whether a step needs nothing but the gradient of one call."""
        return self._grad_clip is None and not any(
            _has_work(own.weight, stored_gradient(own.weight)) or own.regularizer("L1Decay")
            for own in self._trained
        )

    def state_dict(self) -> dict[str, Any]:
        """For `paddle.save`. Tables and parameters are numbered in the order they were given."""
        state = _adam_state.write([(own.steps, own.moments) for own in self._trained])
        if hasattr(self._learning_rate, "state_dict"):
            state["scheduler"] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: dict[str, Any]) -> None:
        """From a `SparseAdam`, or from Paddle's `Adam` or `AdamW`."""
        found = _adam_state.read(state_dict, self._parameter_list, self._betas)
        for own, (steps, moments) in zip(self._trained, found):
            own.steps, own._moments = steps, moments
        schedule = state_dict.get("scheduler") or state_dict.get("LR_Scheduler")
        if schedule and hasattr(self._learning_rate, "set_state_dict"):
            self._learning_rate.set_state_dict(schedule)

    load_state_dict = set_state_dict
