"""`SparseAdam`'s saved state, and that of Paddle's Adam, from which a running job moves over."""

from __future__ import annotations

import collections
import math
import re
from typing import Any, Dict, List, Tuple

import numpy as np
import paddle

from rnnbench_kernels._checks import require_tensor

_VERSION = 1
_State = Dict[str, Any]
_Progress = Tuple[int, List[Any]]  # of one weight: its steps, and its two moments
_FIRST_MOMENT = re.compile(r"(.+)_moment1_\d+")
_PARAMETER = re.compile(r"(.*?)_(\d+)(\.[wb]_\d+).*")  # embedding_0.w_0


def write(progress: list[_Progress]) -> _State:
    state: _State = {"version": _VERSION}
    for n, (steps, (first, second)) in enumerate(progress):
        state.update({f"{n}.step": steps, f"{n}.moment1": first, f"{n}.moment2": second})
    return state


def read(state: _State, weights: list[Any], betas: tuple[float, float]) -> list[_Progress]:
    found = _ours(state, len(weights)) if "version" in state else _paddles(state, weights, betas)
    loaded = []
    for n, (weight, (steps, saved)) in enumerate(zip(weights, found)):
        moments = [paddle.to_tensor(each, place=weight.place).clone() for each in saved]
        for moment in moments:
            require_tensor(f"the state of table {n}", moment, weight.shape, weight)
        loaded.append((steps, moments))
    return loaded


def _ours(state: _State, count: int) -> list[_Progress]:
    if state["version"] != _VERSION:
        raise ValueError(f"this is no SparseAdam state of version {_VERSION}")
    if sum(key.endswith(".step") for key in state) != count:
        raise ValueError(f"this state is not for {count} tables")
    return [
        (int(state[f"{n}.step"]), [state[f"{n}.moment1"], state[f"{n}.moment2"]])
        for n in range(count)
    ]


def _paddles(state: _State, weights: list[Any], betas: tuple[float, float]) -> list[_Progress]:
    first_moments = {m[1]: state[m[0]] for m in map(_FIRST_MOMENT.fullmatch, state) if m}
    started = bool(state.keys() - {"LR_Scheduler"})
    if (started and not first_moments) or any("_moment2_max" in key for key in state):
        raise ValueError("this state is neither a SparseAdam's, nor an Adam's without amsgrad")
    numberless = {key.rpartition("_")[0]: value for key, value in state.items()}
    found: list[_Progress] = []
    for name in _saved_names(first_moments, weights):
        if name is None:
            found.append((0, []))
            continue
        powers = [np.asarray(numberless[f"{name}_beta{n}_pow_acc"]).item() for n in (1, 2)]
        found.append((_steps(powers, betas), [first_moments[name], numberless[name + "_moment2"]]))
    return found


def _steps(powers: list[float], betas: tuple[float, float]) -> int:
    """Paddle keeps each beta to the power of the next step, until that underflows."""
    beta, power = max(zip(betas, powers))
    steps = round(math.log(max(power, 1e-37)) / math.log(beta)) if beta else 1
    if not np.allclose(np.power(betas, steps), powers, rtol=1e-2, atol=1e-30):
        raise ValueError("this state was saved with other betas: give SparseAdam the same ones")
    return steps - 1


def _by_kind(shapes: dict[str, Any]) -> dict[Any, list[str]]:
    """Parameters that only their layers' numbers tell apart, in the order they were made."""
    kinds = collections.defaultdict(list)
    for name, shape in shapes.items():
        parts = _PARAMETER.fullmatch(name)
        layer, number, role = parts.groups() if parts else (name, 0, "")
        kind = (layer.replace("sparse_embedding", "embedding"), role, *shape)
        kinds[kind].append((int(number), name))
    return {kind: [name for _, name in sorted(names)] for kind, names in kinds.items()}


def _saved_names(first_moments: _State, weights: list[Any]) -> list[str | None]:
    """A parameter is named after its layer's class, so a change of import renames a table's."""
    all_claimed = first_moments.keys() <= {weight.name for weight in weights}
    if all_claimed or all(w.name in first_moments or w.stop_gradient for w in weights):
        return [weight.name if weight.name in first_moments else None for weight in weights]
    saved = _by_kind({name: m.shape for name, m in first_moments.items()})
    matched: dict[str, str] = {}
    for kind, names in _by_kind({w.name: w.shape for w in weights if not w.stop_gradient}).items():
        theirs = saved.get(kind, [])
        # Two classes number their layers apart, so the order between them is lost.
        mixed = any(len({n.startswith("sparse_") for n in own}) > 1 for own in (names, theirs))
        if len(theirs) != len(names) or mixed:
            raise ValueError(
                f"cannot tell which state is {names[0]}'s, among {theirs or list(first_moments)}: "
                "build the model as it was saved, and call nn.convert(model), which keeps its names"
            )
        matched.update(zip(names, theirs))
    return [matched.get(weight.name) for weight in weights]
