"""A short, fixed list of trials in which every two option values that can meet do meet."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rnnbench_workloads.declare import Trigger
from rnnbench_workloads.models.family import Family, Options, Spec

Setting = tuple[str, Any]  # an option with one of its values
Goal = tuple[Setting, ...]  # settings that some trial must have together


def _shuffled(items: Sequence[Any], rng: random.Random) -> list[Any]:
    return sorted(items, key=lambda _: rng.random())  # `random()` alone is stable across Pythons


class Covering:
    """Greedy: each trial starts from a goal that is still open, and takes in all that it can.

    A trial meets no more of the faults' triggers than its first goal makes it, and goals that need
    none come first. So a known fault hides only the pairs that cannot be had without it.
    """

    def __init__(
        self,
        family: Family,
        fixed: Spec,
        suits: Callable[[Options], bool],
        triggers: Sequence[Trigger],
    ) -> None:
        self._family, self._suits, self._triggers = family, suits, triggers
        self._plainest = family.complete(fixed)
        self._free = [name for name in family.options if name not in (*fixed, "seed")]
        self._rng = random.Random(0)

    def _met(self, options: Options) -> list[Trigger] | None:
        """None if the options are not valid."""
        if not (self._family.valid(options) and self._suits(options)):
            return None
        return [trigger for trigger in self._triggers if trigger.meets(options)]

    def _settings(self, names: Sequence[str]) -> Iterator[Goal]:
        values = itertools.product(*(self._family.options[name] for name in names))
        return (tuple(zip(names, chosen, strict=True)) for chosen in values)

    def _start(self, goal: Goal) -> tuple[int, Options] | None:
        """The plainest valid options that have `goal`, and how many triggers they meet."""
        enablers = [
            name for name in self._family.enablers if name in self._free and name not in dict(goal)
        ]
        best = None
        for count in range(3):
            for names in itertools.combinations(enablers, count):
                for extra in self._settings(names):
                    options = {**self._plainest, **dict(extra), **dict(goal)}
                    if (met := self._met(options)) is not None and (not best or len(met) < best[0]):
                        best = len(met), options
                        if not met:
                            return best
        return best

    def _goals_in(
        self, options: Options, name: str, others: Sequence[str], strength: int
    ) -> Iterator[Goal]:
        own = (name, options[name])
        if strength == 1:
            yield (own,)
        else:
            yield from (
                tuple(sorted([own, (other, options[other])])) for other in others if other != name
            )

    def _filled(self, options: Options, goal: Goal, open_goals: dict[Goal, Any]) -> Options:
        met, strength = self._met(options), len(goal)
        for name in [
            n for _ in range(2) for n in _shuffled(self._free, self._rng) if n not in dict(goal)
        ]:
            candidates = (
                {**options, name: v} for v in _shuffled(self._family.options[name], self._rng)
            )
            options = max(
                (candidate for candidate in candidates if self._met(candidate) == met),
                key=lambda o: sum(
                    g in open_goals for g in self._goals_in(o, name, self._free, strength)
                ),
            )
        return options

    def trials(self, strength: int) -> list[tuple[Spec, bool]]:
        """`strength` is 2 for all pairs, or 1 for every value. Each says if it meets a trigger."""
        every = [
            g
            for names in itertools.combinations(sorted(self._free), strength)
            for g in self._settings(names)
        ]
        starts = {
            goal: start for goal in _shuffled(every, self._rng) if (start := self._start(goal))
        }
        open_goals = dict(sorted(starts.items(), key=lambda item: item[1][0]))
        trials: list[tuple[Spec, bool]] = []
        while open_goals:
            goal, (_, plainest) = next(iter(open_goals.items()))
            options = {**self._filled(plainest, goal, open_goals), "seed": len(trials)}
            for name in self._free:
                for covered in self._goals_in(options, name, self._free, strength):
                    open_goals.pop(covered, None)
            spec = {k: v for k, v in options.items() if v != self._family.options[k][0]}
            trials.append((spec, bool(self._met(options))))
        return trials
