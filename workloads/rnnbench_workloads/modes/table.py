"""Writes the program that trains an embedding table, or serves it, in each mode."""

from __future__ import annotations

from rnnbench_workloads.models import optimiser, table
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.optimiser import RATE, SHARE
from rnnbench_workloads.modes.helpers import HELPERS
from rnnbench_workloads.modes.program import (
    RESTORE,
    SAME_NAMES,
    SAVE,
    Code,
    Program,
    block,
    input_spec,
    settings,
)


def _parameters(o: Options) -> dict[str, Code]:
    every = {"idle": "model.idle", "table": "model.table.weight", "bias": "model.bias"}
    return {name: Code(own) for name, own in every.items() if name != "idle" or o["idle"]}


def _loaded(o: Options) -> list[str]:
    return [f"{own}.set_value(START[{name!r}])" for name, own in _parameters(o).items()]


def _made(o: Options, ours: bool) -> list[str]:
    schedule = (
        f"schedule = paddle.optimizer.lr.ExponentialDecay(learning_rate={RATE}, gamma={SHARE})"
    )
    made = optimiser.constructor(o, _parameters(o), ours)
    return ["model = Model()", schedule * (o["rate"] == "scheduled"), f"optimizer = {made}"]


def _eager(o: Options, ours: bool) -> list[str]:
    made, lookups = [*_made(o, ours), *_loaded(o)], range(o["lookups"])
    made += ["model = paddle.jit.to_static(model, full_graph=True)"] * (o["mode"] == "to_static")
    step = "optimizer.step()" if o["update"] == "step" else "optimizer.minimize(loss)"
    before, after = [], []
    if o["sequence"] == "save then load":
        made, step = [block(SAME_NAMES, *made)], block(SAME_NAMES, step)
        after = [SAVE, *made, RESTORE] * (2 if o["reload"] == "twice over" else 1)
        before = after * (o["reload"] == "before the first step")
    if o["reload"] == "after one more step":
        after = [SAVE, "loss = model(v['ids0']).sum()", "loss.backward()", step]
        after += ["optimizer.clear_grad()", RESTORE]
    terms = [f"(out{n} * v['d_rows{n}']).sum()" for n in lookups]
    terms += ["(model.table.weight * v['d_table']).sum()"] * o["tied"]
    backward = block(
        "for v in map(tensors, batches):",
        *(f"out{n} = model(v['ids{n}'])" for n in lookups),
        f"loss = {' + '.join(terms)}",
        "loss.backward()",
        *(f"rows.append(out{n}.numpy())" for n in lookups),
    )
    freed = _parameters(o).values() if o["sequence"] == "freed gradients" else ()
    loop = block(
        "for step, batches in enumerate(BATCHES):"
        if o["rate"] == "set"
        else "for batches in BATCHES:",
        backward,
        optimiser.clipping_call(o, Code("model.parameters()")),
        f"optimizer.set_lr({RATE} * {SHARE}**step)" * (o["rate"] == "set"),
        step,
        "optimizer.clear_grad()",
        *(f"drop_gradient({own})" for own in freed),
        "schedule.step()" * (o["rate"] == "scheduled"),
        *after,
    )
    return [*made, *before, loop]


def _static(o: Options, ours: bool) -> list[str]:
    outputs = {f"rows{n}": Code(f"model(graph.data('ids{n}', 0))") for n in range(o["lookups"])}
    model, *made = _made(o, ours)
    used = "{**graph.fetches, 'table': model.table.weight}" if o["tied"] else "graph.fetches"
    building = block(
        "with graph.building():",
        model,
        f"graph.parameters.update({_parameters(o)})",
        f"graph.fetches.update({outputs})",
        f"loss = graph.loss({used})",
        *made,
        "optimizer.minimize(loss)",
    )
    stepping = "rows += graph.run(**batch).values()", "schedule.step()" * (o["rate"] == "scheduled")
    graph = "graph = Graph({**START, **BATCHES[0][0]}" + ", {'d_table': []}" * o["tied"] + ")"
    return [graph, building, block("for (batch,) in BATCHES:", *stepping)]


def _exported(o: Options, ours: bool) -> list[str]:
    spec = input_spec("ids", table.batches(o)[0][0]["ids0"], [0])
    served = (f"rows += serve(predictor, {{'ids': batch['ids{n}']}})" for n in range(o["lookups"]))
    exported = f"predictor = export(model, [{spec}])"
    return ["model = Model()", *_loaded(o), exported, block("for (batch,) in BATCHES:", *served)]


def program(o: Options, ours: bool = False) -> Program:
    lines = {"static": _static, "export": _exported}.get(o["mode"], _eager)(o, ours)
    value = "np.array(graph.stored({}))" if o["mode"] == "static" else "{}.numpy()"
    found = {
        f"update of {k}": Code(f"{value.format(p)} - START[{k!r}]")
        for k, p in _parameters(o).items()
    }
    found["rows"] = Code("np.concatenate([each.ravel() for each in rows])")
    run = block("def run():", *settings(o), "rows = []", *lines, f"return {found}")
    names = {**HELPERS, "START": table.first_values(o), "BATCHES": table.batches(o)}
    needs = ["jit.to_static"] if o["mode"] == "export" else optimiser.needs(o)
    return Program(table.model_class(o, ours) + "\n" + run, names, needs)
