"""Reports how many branches of Paddle's code on our path a default `check` runs.

python -m studies.reach [--missed]    with --missed, also those that it does not run, and could
"""

from __future__ import annotations

import ast
import importlib.metadata
import json
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import coverage

from studies.patching import environment_with, wrap

PADDLE = Path(str(importlib.metadata.distribution("paddlepaddle").locate_file("paddle")))
_OPTIMISERS = ("optimizer", "adam", "adamw", "sgd", "momentum", "adagrad", "rmsprop", "lamb")
# By file: the functions and classes that are our path, or none for all of them.
PATH: dict[str, tuple[str, ...]] = {
    "nn/layer/rnn.py": (),
    "nn/decode.py": (),
    "text/viterbi_decode.py": (),
    "static/nn/control_flow.py": (),
    "jit/dy2static/convert_operators.py": (),
    "nn/functional/input.py": ("embedding", "embedding_renorm_"),
    "nn/functional/loss.py": ("ctc_loss", "cross_entropy"),
    "nn/clip.py": (),
    "nn/utils/clip_grad_norm_.py": (),
    **{f"optimizer/{name}.py": () for name in _OPTIMISERS},
    "framework/io.py": (),
    "jit/api.py": ("save",),
}
_REFUSALS = r"^\s*(raise |assert |warnings\.warn|if TYPE_CHECKING|@overload)"
_OLD_FORMAT_ONLY = """
_static_clip _process_context _create_operators set_gradient_clip error_clip_callback
append_gradient_clip_ops _correct_clip_op_role_var _dynamic_decode_declarative _complete
get_inputs_outputs_in_block copy_var_to_parent_block select_input_with_buildin_type
change_none_to_undefinedvar _deal_with_undefined_var append_backward_new ConditionalBlock
BlockGuard Switch ErrorClipByValue _load_state_dict_from_save_inference_model
_load_state_dict_from_save_params _update_param_device_map"""
_UNUSED = """
_remove_no_value_return_var _check_no_undefined_var If _get_parameter
extra_repr Print convert_print"""
# Why a branch that was not run cannot be. Each is looked for in the guards that lead to it.
CANNOT_RUN = {
    "it is for another device or system": r"is_compiled_with|xpu|CUDAPlace|custom_place|darwin"
    r"|pop_dispatch",
    "it is for half precision, which does nothing on a CPU": (
        r"(?i)fp16|bf16|float16|master|\bamp\b|_amp|amp_|found_inf|precision_promotion|main_grad"
    ),
    "it needs several processes": (
        r"mesh|shard|_dist\b|_dist_|is_dist|fsdp|auto_dp|auto_parallel|DataParallel|fusion"
        r"|fused_states"
    ),
    # With FLAGS_enable_pir_api=0, 3.3.1's sum, tanh and matmul all raise.
    "it is for the graph format of before 3.0, which 3.3.1 can no longer build": (
        r": not \(.*(in_dynamic_or_pir_mode|in_pir_mode|use_pir_api)\(\)\)$|not use_pir_api"
        r"|: not in_pir_mode"
        r"|^(_create_optimization_pass|\w+_multi_tensor_op): (not .*in_dygraph|in_pir)"
        r"|^convert_\w+: isinstance\(\w+, Variable\)|DENSE_TENSOR_ARRAY"
        r"|^while_loop: not \(in_dygraph_mode|^step: .*(in_to_static_mode|not .*in_dygraph_mode)"
        rf"|^def ({'|'.join(_OLD_FORMAT_ONLY.split())})$"
    ),
    "nothing calls it, or it only prints": rf"^def ({'|'.join(_UNUSED.split())})$",
}


def _measurer(folder: str, **more: Any) -> coverage.Coverage:
    files = [str(PADDLE / name) for name in PATH]
    return coverage.Coverage(f"{folder}/data", branch=True, include=files, **more)


def measure_into(folder: str) -> None:
    """In a worker, which saves before each answer, as it is killed when it is done with."""
    own = _measurer(folder, data_suffix=True)
    own.start()

    def send(original: Any, *arguments: Any) -> Any:
        own.switch_context(Path(folder, "case").read_text())
        own.save()
        return original(*arguments)

    wrap(importlib.import_module("rnnbench_worker.channel").Channel, "send", send)


class Reach(NamedTuple):
    functions: dict[str, dict[str, Any]]  # by file and name, as coverage.py reports them
    cases: dict[str, dict[str, list[str]]]  # by file and line: those that run it
    seconds: dict[str, float]  # by case


def _check_each_case(folder: str) -> dict[str, float]:
    # Not at the top, since workers import this module and have no use for the harness.
    from rnnbench.catalogue import cases
    from rnnbench.checking.check import check
    from rnnbench.records.settings import Settings
    from rnnbench.targets.build import Build

    start = f"lambda _: __import__('studies.reach').reach.measure_into({folder!r})"
    hook = f"import studies.patching as p; p.after_import({start})"
    settings, seconds = Settings(size="tiny"), {}
    with Build(environment_with(Path(folder, "build"), hook), settings) as build:
        for case in cases.about_paddle(settings, ()):
            if not case.implementation.kernels:  # what our own layers run is no check of Paddle's
                Path(folder, "case").write_text(case.id)
                began = time.monotonic()
                check(build, case)
                seconds[str(case.id)] = time.monotonic() - began
    return seconds


def measure() -> Reach:
    with tempfile.TemporaryDirectory() as folder:
        found, own = Reach({}, {}, _check_each_case(folder)), _measurer(folder)
        own.exclude(_REFUSALS)
        own.combine()
        own.json_report([str(PADDLE / name) for name in PATH], outfile=f"{folder}/report.json")
        files = json.loads(Path(folder, "report.json").read_text())["files"]
        for name, chosen in PATH.items():
            every = next(own for k, own in files.items() if k.endswith("/" + name))["functions"]
            found.functions[name] = {
                k: v for k, v in every.items() if k and (not chosen or k.split(".")[0] in chosen)
            }
            by_line = own.get_data().contexts_by_lineno(str(PADDLE / name))
            found.cases[name] = {str(line): ids for line, ids in by_line.items()}
    return found


Guard = tuple[int, str]  # a line, and what holds below it, as `function: condition`


def _guard(node: ast.If, holds: bool, function: str) -> Guard:
    text = ast.unparse(node.test)
    opposite = text[4:] if isinstance(node.test, ast.UnaryOp) else f"not ({text})"
    return node.lineno, f"{function}: {text if holds else opposite}"


def _guarded(
    node: ast.AST, function: str = "", above: tuple[Guard, ...] = ()
) -> Iterator[tuple[ast.stmt, str, tuple[Guard, ...]]]:
    """Each statement, with its function and all that must hold for it to run."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        function, above = node.name, (*above, (node.lineno, "def " + node.name))
    for field, children in ast.iter_fields(node):
        own = above
        if isinstance(node, ast.If):
            own = (*above, _guard(node, field == "body", function))
        for child in children if isinstance(children, list) else ():
            if isinstance(child, ast.stmt):
                yield child, function, own
            if isinstance(child, ast.AST):
                yield from _guarded(child, function, own)
            if isinstance(child, ast.If) and isinstance(child.body[-1], ast.Return | ast.Continue):
                own = (*own, _guard(child, False, function))


class Reasons:
    """Why a line or a branch of a file cannot run. A guard that was ever passed is no reason."""

    def __init__(self, reach: Reach, file: str) -> None:
        found = _guarded(ast.parse((PADDLE / file).read_text()))
        self._statements = {own[0].lineno: own for own in found}
        ran = {line for own in reach.functions[file].values() for line in own["executed_lines"]}
        self._passed = {
            guard for n in ran & set(self._statements) for guard in self._statements[n][2]
        }

    def never_passed(self, line: int, to: int | None = None) -> list[str]:
        node, function, above = self._statements.get(line, (None, "", ()))
        if to and isinstance(node, ast.If):
            above = (*above, _guard(node, to == node.body[0].lineno, function))
        return [guard[1] for guard in above if guard not in self._passed]

    def of(self, line: int, to: int | None = None) -> str:
        guards = "\n".join(self.never_passed(line, to))
        return next((why for why, sign in CANNOT_RUN.items() if re.search(sign, guards, re.M)), "")


def show(reach: Reach, missed: bool = False) -> None:
    ran = every = 0
    set_aside: Counter[str] = Counter()
    for name, functions in reach.functions.items():
        reasons = Reasons(reach, name)
        why = {
            (a, b): reasons.of(a, b)
            for own in functions.values()
            for a, b in own["missing_branches"]
        }
        set_aside.update(filter(None, why.values()))
        holes = [branch for branch, reason in why.items() if not reason]
        own_ran = sum(own["summary"]["covered_branches"] for own in functions.values())
        ran, every = ran + own_ran, every + own_ran + len(holes)
        print(f"{name:40}{own_ran:5} of {own_ran + len(holes)}")
        if missed and holes:
            print("   ", *(f"{a}>{b}" for a, b in holes))
    print(f"{ran} of {every} branches: {ran / every:.1%}. Not counted:")
    print(*(f"{count:5}  {reason}" for reason, count in set_aside.most_common()), sep="\n")


if __name__ == "__main__":
    show(measure(), "--missed" in sys.argv)
