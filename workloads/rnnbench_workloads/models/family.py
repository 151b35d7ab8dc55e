"""What a family of small models declares. The sweep, the fuzzer and the fault cases use this."""

from __future__ import annotations

from typing import Any, Callable, Dict, Mapping, NamedTuple, Sequence

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.modes.program import Program

# Only the options that differ from the first choices, so a smaller spec is a simpler model.
Spec = Dict[str, Any]
Options = Dict[str, Any]  # every option, with its value


def completed(options: Mapping[str, Sequence[Any]], spec: Spec) -> Options:
    return {name: spec.get(name, choices[0]) for name, choices in options.items()}


class Family(NamedTuple):
    options: Mapping[str, Sequence[Any]]  # the plainest choice first
    valid: Callable[[Options], bool]
    expected: Callable[[Options], Arrays]
    program: Callable[[Options, bool], Program]  # the second argument: on our layers
    enablers: Sequence[str]  # options that others need, in order to be valid
    incidental: Sequence[str]  # options that never tell one cause from another
    distinct: Sequence[str]  # options whose every value is a cause of its own
    ours: Callable[[Options], bool]  # which models our layers can be used for
    recent: Sequence[str] = ()  # options that older releases lack, the likeliest first

    def complete(self, spec: Spec) -> Options:
        return completed(self.options, spec)
