"""Every difference between Paddle's releases, found by feature.

Paddle is imported inside the functions, because the harness reads modules that import this one.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import os
from types import SimpleNamespace
from typing import Any, Collection, Iterator, Sequence

import numpy as np

from rnnbench_workloads.declare import Unsupported

compilers: set[str] = set()  # that `to_static` has chosen in this process, as it does on CUDA


def on_gpu() -> bool:
    return os.environ.get("RNNBENCH_DEVICE") == "gpu"


def find(name: str) -> Any:
    """Return `paddle.NAME`, or None where this build has no such thing."""
    found: Any = importlib.import_module("paddle")
    top = name.partition(".")[0]
    if top in ("fluid", "inference") and importlib.util.find_spec("paddle." + top):
        importlib.import_module("paddle." + top)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


class Absent(Unsupported, AttributeError):
    pass


def require(name: str) -> Any:
    if name == "jit.to_static":  # without `full_graph`, of 2.6, parts may quietly stay eager
        require("base.core")
    found = find(name)
    if found is None:
        raise Absent(f"this build has no paddle.{name}")
    return found


class _Module:
    """Paddle, imported when first used. What a build lacks of it raises `Unsupported`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if self._prefix + name == "fluid.layers":
            fluid()
        elif not self._prefix and name != "fluid":
            modern()
        found = require(self._prefix + name)
        return _Module(f"{self._prefix}{name}.") if inspect.ismodule(found) else found


class _Fixed:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(kernels(), name)


# For code that repro scripts show. There these are `paddle` and `rnnbench_kernels.nn` themselves.
paddle: Any = _Module("")
fixed: Any = _Fixed()


def taking(name: str, arguments: Collection[str]) -> Any:
    """Return `paddle.NAME`, if it has all these arguments."""
    modern()
    found = require(name)
    if not arguments:
        return found
    own = inspect.signature(found.__init__ if inspect.isclass(found) else found).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in own.values()):
        for argument in sorted(set(arguments) - set(own)):
            raise Unsupported(f"this build's paddle.{name} has no argument {argument}")
    return found


def core() -> Any:
    return find("base.core") or find("fluid.core")


def unknown_flags(names: list[str]) -> list[str]:
    """Paddle ignores a flag that it does not have. Before 2.6 it lists only some of its own."""
    if not find("base.core"):
        return []
    return [name for name in names if "FLAGS_" + name not in core().globals()]


def modern() -> Any:
    """Return `paddle`, if it has the API of 2.0. The alpha and the beta have only parts of it."""
    for name in ("to_tensor", "static.nn.while_loop", "nn.LSTM"):
        require(name)
    return importlib.import_module("paddle")


def fluid() -> Any:
    """Return `paddle.fluid`, if it still has its layers."""
    require("fluid.layers.DynamicRNN")
    return find("fluid")


def kernels() -> Any:
    """Return `rnnbench_kernels.nn`, if this build is new enough for it."""
    require("base.core")  # came with 2.6
    return importlib.import_module("rnnbench_kernels.nn")


def graph_api(legacy: bool) -> SimpleNamespace:
    """Switch to static mode and gather the few functions that every graph needs."""
    if find("enable_static"):
        find("enable_static")()
    native = core()
    if legacy:
        module = fluid()
        maths = module.layers
        total, multiply = maths.reduce_sum, maths.elementwise_mul
    else:
        module, maths = modern().static, modern()
        total, multiply = maths.sum, maths.multiply
    return SimpleNamespace(
        module=module,
        total=total,
        multiply=multiply,
        create_parameter=find("create_parameter") or maths.create_parameter,
        place=native.CUDAPlace(0) if on_gpu() else native.CPUPlace(),
        Scope=native.Scope,
        Tensor=getattr(native, "DenseTensor", None) or native.LoDTensor,
    )


def operator_inputs(name: str) -> list[str]:
    """Empty if the build has no such operator."""
    holder = (find("base.framework") or find("fluid.framework")).OpProtoHolder.instance()
    return [own.name for own in getattr(holder.op_proto_map.get(name), "inputs", ())]


def keep_in_scope(variable: Any, label: str) -> str:
    """Have a run leave it in the scope, on its device. Returns its name there."""
    if hasattr(variable.block, "has_var"):
        variable.persistable = True
        return str(variable.name)
    copy = modern().assign(variable)  # one of an operator's several outputs cannot be kept itself
    copy.persistable = True
    require("_pir_ops.set_persistable_value")(copy, label)
    return label


def operator_names(program: Any) -> set[str]:
    """Name the top-level operators of an old-style or a PIR program."""
    ops = program.global_block().ops
    return {op.name().split(".")[-1] if hasattr(op, "name") else op.type for op in ops}


def to_static(function: Any, input_spec: Any = None) -> Any:
    """Convert the whole of `function`."""
    converted = paddle.jit.to_static(function, input_spec=input_spec, full_graph=True)
    options = getattr(getattr(converted, "forward", converted), "_kwargs", {})
    if getattr(options.get("backend"), "name", "") == "CINN":
        compilers.add("CINN")
    return converted


def input_spec(array: Any, open_axes: Sequence[int], name: str) -> Any:
    shape = [None if axis in open_axes else size for axis, size in enumerate(array.shape)]
    return modern().static.InputSpec(shape, array.dtype.name, name)


@contextlib.contextmanager
def restoring() -> Iterator[None]:
    """Afterwards Paddle is eager again and as it was, for the next model in this process."""
    flags = core().globals()
    onednn = flags["FLAGS_use_mkldnn"]
    try:
        yield
    finally:
        flags["FLAGS_use_mkldnn"] = onednn
        paddle.set_default_dtype("float32")
        paddle.disable_static()


def drop_gradient(tensor: Any) -> None:
    try:
        tensor.clear_gradient(False)  # frees it, where the default would fill it with zeros
    except TypeError:
        tensor.clear_gradient()


def gradient(tensor: Any) -> Any:
    """Return an eager tensor's gradient as an array, or None if it got none."""
    grad = tensor.grad
    if grad is None or isinstance(grad, np.ndarray):
        return grad
    return grad.numpy()


def has_sparse_gradient(tensor: Any) -> bool:
    grad = tensor._grad_ivar()
    if hasattr(grad, "is_selected_rows"):
        return bool(grad.is_selected_rows())
    return grad is not None and "SELECTED_ROWS" in str(grad.type)


def backward(outputs: list[Any], cotangents: list[Any]) -> None:
    # Before 2.6 (no `base`), `autograd.backward` is absent or fails on two outputs of one op.
    if find("base.core"):
        find("autograd.backward")(outputs, cotangents)
    else:
        modern().add_n([(y * dy).sum() for y, dy in zip(outputs, cotangents)]).backward()


def synchronize() -> None:
    native = core()
    if hasattr(native, "_device_synchronize"):
        native._device_synchronize(0)
    elif hasattr(native, "_cuda_synchronize"):
        native._cuda_synchronize(native.CUDAPlace(0))
    # Older builds run graphs only, and their executor waits for the device when it fetches.


def gradients(api: SimpleNamespace, loss: Any, variables: list[Any]) -> list[Any]:
    """Add the backward pass as training does; None for a variable that it does not reach."""
    if not hasattr(loss, "block") or not hasattr(loss.block, "has_var"):
        return list(api.module.gradients([loss], variables))
    (find("static.append_backward") or api.module.backward.append_backward)(loss)
    names = [variable.name + "@GRAD" for variable in variables]
    return [loss.block.var(name) if loss.block.has_var(name) else None for name in names]


def converted_operator(converted: Any, arguments: list[Any], name: str) -> str:
    """Prove that `to_static` made a graph with the operator `name` in it."""
    program = converted.get_concrete_program(*arguments)[0].main_program
    if name not in operator_names(program):
        raise RuntimeError(f"to_static left no {name} operator in the graph: it did not convert")
    return f"{name} op"


def tensor_arrays() -> SimpleNamespace:
    module = find("tensor") if find("tensor.array_write") else fluid().layers
    join = find("tensor.manipulation.tensor_array_to_tensor") or require(
        "fluid.layers.tensor_array_to_tensor"
    )
    return SimpleNamespace(
        create_array=module.create_array,
        array_read=module.array_read,
        array_write=module.array_write,
        stack=lambda array: join(array, axis=0, use_stack=True)[0],
    )


def lstm_operator(lstm: Any) -> str:
    if not getattr(lstm, "could_use_cudnn", False):
        return "cell ops"
    return "rnn op (cuDNN)" if on_gpu() else "rnn op"


def first_moment(adam: Any, parameter: Any) -> Any:
    """Return Adam's first moment, or None if the parameter never had a gradient."""
    return adam._accumulators["moment1"].get(parameter.name)


def keeps_gradients_sparse(program: Any) -> bool:
    """PIR programs accept `sparse=True` and then compute a dense gradient."""
    updates = [op for op in program.global_block().ops if hasattr(op, "operand_source")]
    return all(op.operand_source(1).is_selected_row_type() for op in updates if "adam" in op.name())


def rows_of_stored(tensor: Any, ids: Any) -> Any:
    """Of a matrix in a graph's scope, without copying all of it."""
    if not hasattr(tensor, "_slice"):
        return np.asarray(tensor)[ids]
    rows = (tensor._slice(int(row), int(row) + 1) for row in ids)
    # On 3.x, making an array of a slice copies all the memory that it lies in.
    return np.concatenate([r._copy(r._place()) if hasattr(r, "_copy") else r for r in rows])
