"""The families of small models, and one model of them as something to run."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Callable

from rnnbench_workloads.declare import Arrays, Implementation, Remedy
from rnnbench_workloads.models import (
    cells,
    control_flow,
    dropout,
    indexing,
    layer,
    loss,
    saving,
    snippet,
    table,
    training,
    transcription,
)
from rnnbench_workloads.models.family import Family, Spec
from rnnbench_workloads.modes import layer as layer_modes
from rnnbench_workloads.modes import table as table_modes
from rnnbench_workloads.modes import whole
from rnnbench_workloads.modes.program import Program

FAMILIES = {
    "layers": Family(
        options=layer.OPTIONS,
        valid=layer.valid,
        expected=layer.expected,
        program=layer_modes.program,
        enablers=("lengths", "form", "cell", "eval_mode", "open_shapes", "hidden"),
        incidental=("cell", "seed", "width", "hidden", "steps", "batch"),
        distinct=("mode", "form", "sequence"),
        ours=layer.suits_ours,
        recent=("proj_size",),
    ),
    "dropout": Family(
        options=dropout.OPTIONS,
        valid=lambda options: True,
        expected=dropout.expected,
        program=dropout.program,
        enablers=(),
        incidental=("cell", "seed", "dropout"),
        distinct=("mode",),
        ours=lambda options: options["mode"] == "eager",
    ),
    "losses": Family(
        options=loss.OPTIONS,
        valid=lambda options: True,
        expected=loss.expected,
        program=loss.program,
        enablers=(),
        incidental=("seed",),
        distinct=("mode", "loss"),
        ours=lambda options: False,
    ),
    "tables": Family(
        options=table.OPTIONS,
        valid=table.valid,
        expected=table.expected,
        program=table_modes.program,
        enablers=("optimizer", "sparse", "clip", "padding"),
        incidental=("seed", "rows", "width", "steps"),
        distinct=("mode", "optimizer", "tuning", "clip", "sequence", "form"),
        ours=table.suits_ours,
        recent=("max_norm", "scale_grad_by_freq", "form", "tuning", "clip", "optimizer", "rate"),
    ),
    "indexing": snippet.family(indexing.SNIPPETS),
    "control_flow": snippet.family(control_flow.SNIPPETS),
    "transcription": snippet.family(transcription.SNIPPETS),
    "cells": snippet.family(cells.SNIPPETS),
    "training": snippet.family(training.SNIPPETS),
    "saving": snippet.family(saving.SNIPPETS),
    "programs": Family(
        options=whole.OPTIONS,
        valid=lambda options: True,
        expected=whole.expected,
        program=whole.program,
        enablers=(),
        incidental=("resumed_after",),
        distinct=("mode", "program"),
        ours=lambda options: False,
    ),
}


@dataclass(frozen=True)
class Example:
    """The smallest model that shows a fault. Called as a `Fault`'s implementation is."""

    family: str
    spec: Spec
    control: Spec  # the options that the control changes
    ours: bool = False
    name: str = ""  # of its implementation, if that is not its mode

    @property
    def _name(self) -> str:
        return self.name or str(self.spec.get("mode", "eager"))

    def _options(self, control: bool) -> Spec:
        return FAMILIES[self.family].complete({**self.spec, **(self.control if control else {})})

    def program(self, control: bool) -> Program:
        return FAMILIES[self.family].program(self._options(control), self.ours)

    def __call__(self, control: bool) -> Arrays:
        return self.program(control)()

    def expected(self, control: bool) -> Arrays:
        return FAMILIES[self.family].expected(self._options(control))

    def case(self, fixed: bool = False) -> dict[str, Any]:
        """Parts of a `Fault`. With `fixed`, our layers are run too."""
        ours = {"fixed": Implementation(replace(self, ours=True), kernels=True)} if fixed else {}
        return {"expected": self.expected, "implementations": {self._name: self, **ours}}

    def remedy(self, code: Callable[..., Any], pattern: str, new: str, since: str = "0") -> Any:
        """A `Fault`'s `remedies`: its program, with `new`, which calls `code`, for `pattern`."""
        trial = Edited(self, pattern, new)
        return {self._name: Remedy(code, trial, since=since)}


@dataclass(frozen=True)
class Edited:
    example: Example
    pattern: str
    new: str

    def program(self, code: Callable[..., Any]) -> Program:
        return self.example.program(False).edited(self.pattern, self.new, **{code.__name__: code})

    def __call__(self, code: Callable[..., Any]) -> Arrays:
        return self.program(code)()
