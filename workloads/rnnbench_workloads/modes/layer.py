"""Writes the program that takes a recurrent layer through its sequence of calls, in each mode."""

from __future__ import annotations

from rnnbench_workloads.declare import Arrays
from rnnbench_workloads.models import layer
from rnnbench_workloads.models.family import Options
from rnnbench_workloads.models.sequences import SEQUENCES, Turns
from rnnbench_workloads.modes.helpers import HELPERS
from rnnbench_workloads.modes.program import Code, Program, block, call, input_spec, settings


class _Writer(Turns):
    """Has the methods that a sequence calls. Each adds its lines to the program."""

    def __init__(self, o: Options) -> None:
        super().__init__()
        self.o, self.lines = o, [*settings(o), "found = {}"]
        self.names: Arrays = {"WEIGHTS": layer.first_weights(o)}
        self.outputs = ["out", *layer.state_names(o)]
        self.trained = layer.needing_gradients(o, self.names["WEIGHTS"])
        self.start()

    def start(self) -> None:
        raise NotImplementedError

    def add(self, *lines: str) -> None:
        self.lines += lines

    def batch(self, number: int) -> tuple[Code, Arrays]:
        name = Code(f"BATCH_{number}" if number else "BATCH")
        return name, self.names.setdefault(name, layer.given_batch(self.o, number))

    def open_axes(self, name: str) -> list[int]:
        axes = {"x": [0, 1], "d_out": [0, 1], "lengths": [0]}
        return axes.get(name, [1]) if self.o["open_shapes"] else []

    def input_specs(self) -> list[Code]:
        _, batch = self.batch(0)
        return [input_spec(k, batch[k], self.open_axes(k)) for k in layer.arguments(self.o)]

    def note(self, values: dict[str, str], batch: str = "") -> None:
        if batch and self.o["form"] == "wrapper" and self.o["lengths"]:
            values["out"] = f"np.where({batch}['live'], {values['out']}, 0)"
        self.add(*(f"found[{self.turn(name)!r}] = {value}" for name, value in values.items()))

    def find_weights(self) -> None:
        frozen = sorted(set(self.names["WEIGHTS"]) & set(self.o["frozen"].split()))
        self.add("weights = weights_of(model.rnn, WEIGHTS)")
        self.add(*(f"weights[{name!r}].stop_gradient = True" for name in frozen))

    def set_weights(self, line: str) -> None:
        """What an initialiser sets is left to it."""
        names = [name for name in self.names["WEIGHTS"] if not layer.has_attr(self.o, name)]
        self.add(block(f"for name in {names if self.o['attr'] else 'WEIGHTS'}:", line))


class _Eager(_Writer):
    def start(self) -> None:
        self.add("model = Model()")
        self.adopt(loading=True)

    def adopt(self, loading: bool = False) -> None:
        self.find_weights()
        if loading:
            self.set_weights("weights[name].set_value(WEIGHTS[name])")
        if self.o["mode"] == "to_static":
            specs = {"input_spec": self.input_specs()} if self.o["open_shapes"] else {}
            converted = call("paddle.jit.to_static", Code("model"), **specs, full_graph=True)
            self.add(f"model = {converted}")
        self.add("model.eval()" * self.o["eval_mode"])
        self.has_optimizer = False

    def forward(self, v: str, end: str = "", *more: str) -> str:
        given = [f"{v}[{name!r}]" for name in layer.arguments(self.o)]
        if self.o["strided"]:
            given[0] = f"paddle.stack([{given[0]}, {given[0]} + 1], 3)[:, :, :, 0]"
        return f"{', '.join(k + end for k in self.outputs)} = model({', '.join([*given, *more])})"

    def train(self, *numbers: int) -> None:
        calls, terms = [("_2" * n, *self.batch(number)) for n, number in enumerate(numbers)], []
        for end, name, batch in calls:
            self.add(f"v{end} = {call('tensors', name, *layer.needing_gradients(self.o, batch))}")
            self.add(self.forward("v" + end, end))
            terms += [
                f"({k}{end} * v{end}['d_{k}']).sum()" for k in self.outputs if "d_" + k in batch
            ]
        self.add(f"({' + '.join(terms)}).backward()")
        for end, name, batch in calls:
            wrt = layer.needing_gradients(self.o, batch)
            gradients = {"grad " + k: f"gradient(v{end}[{k!r}])" for k in wrt}
            self.note({**{k: f"{k}{end}.numpy()" for k in self.outputs}, **gradients}, name)
            self.add(f"require_unchanged(v{end}, {name})")

    def infer(self, number: int, from_last_state: bool = False) -> None:
        name, last = self.batch(number)[0], layer.state_names(self.o) * from_last_state
        states = "".join(f", '{k}0': found[{k!r}]" for k in last)
        self.add(f"batch = {{**{name}{states}}}", "v = tensors(batch)", "model.eval()")
        more = [] if self.o["initial_states"] else [f"v['{k}0']" for k in last]
        self.add(block("with paddle.no_grad():", self.forward("v", "", *more)))
        self.add("model.train()" * (not self.o["eval_mode"]), "require_unchanged(v, batch)")
        self.note({k: f"{k}.numpy()" for k in self.outputs}, name)

    def collect(self) -> None:
        self.note({"grad " + name: f"gradient(weights[{name!r}])" for name in self.trained})
        self.add("model.clear_gradients()" * (self.o["sequence"] != "once"))

    def descend(self) -> None:
        if not self.has_optimizer:
            rate, self.has_optimizer = layer.descent_rate(self.o), True
            self.add(f"sgd = paddle.optimizer.SGD({rate}, list(weights.values()))")
        self.add("sgd.step()", "sgd.clear_grad()")

    def scale_weights(self, factor: float, route: str = "set_value") -> None:
        each = "for weight in weights.values():"
        in_place = block("with paddle.no_grad():", f"paddle.assign(weight * {factor}, weight)")
        state = f"{{k: v.numpy() * {factor} for k, v in model.state_dict().items()}}"
        routes = {
            "set_value": block(each, f"weight.set_value(weight.numpy() * {factor})"),
            "in place": block(each, in_place),
            "set_state_dict": f"model.set_state_dict({state})",
        }
        self.add(routes[route])

    def reload(self) -> None:
        self.add("saved, model = through_a_file(model.state_dict()), Model()")
        self.add("model.set_state_dict(saved)")
        self.adopt()

    def become_a_copy(self) -> None:
        self.add("model = copy.deepcopy(model)")
        self.scale_weights(0.0)  # the original's, which the copy must not share
        self.adopt()


class _Exported(_Writer):
    def start(self) -> None:
        self.add("model = Model()")
        self.find_weights()
        self.set_weights("weights[name].set_value(WEIGHTS[name])")
        self.add(f"predictor = export(model, {self.input_specs()})")

    def train(self, number: int) -> None:
        name, _ = self.batch(number)
        self.add(f"{', '.join(self.outputs)} = serve(predictor, {name})")
        self.note({k: k for k in self.outputs}, name)

    def collect(self) -> None:
        """It has no gradients."""


class _Static(_Writer):
    def start(self) -> None:
        _, batch = self.batch(0)
        leaves = layer.needing_gradients(self.o, batch)
        self.add(
            f"graph = Graph({{**BATCH, **WEIGHTS}}, { {k: self.open_axes(k) for k in batch} })"
        )
        outside, self.lines = self.lines, ["model = Model()"]
        if self.o["eval_mode"]:
            self.add(block("for part in model.sublayers():", "part.training = False"))
        self.find_weights()
        self.set_weights("graph.parameters[name] = weights[name]")
        self.add(f"graph.wrt.update({{name: weights[name] for name in {self.trained}}})")
        fed = (
            call("graph.leaf" if k in leaves else "graph.data", k) for k in layer.arguments(self.o)
        )
        self.add(f"{', '.join(self.outputs)} = {call('model', *fed)}")
        self.add(call("graph.differentiate", **{k: Code(k) for k in self.outputs}))
        self.lines = [*outside, block("with graph.building():", *self.lines)]

    def train(self, number: int) -> None:
        name, batch = self.batch(number)
        wrt = dict.fromkeys(layer.needing_gradients(self.o, batch), name)
        wrt.update(dict.fromkeys(self.trained, Code("WEIGHTS")))
        gradients = {
            f"grad {k}": f"got.get('grad {k}', np.zeros_like({own}[{k!r}]))"
            for k, own in wrt.items()
        }
        self.add(f"got = graph.run(**{name})")
        self.note({**{k: f"got[{k!r}]" for k in self.outputs}, **gradients}, name)

    def collect(self) -> None:
        """A graph gives the weights' gradients with the rest."""


def program(o: Options, ours: bool = False) -> Program:
    writer = {"static": _Static, "export": _Exported}.get(o["mode"], _Eager)(o)
    SEQUENCES[o["sequence"]](writer)
    text = layer.model_class(o, ours) + "\n" + block("def run():", *writer.lines, "return found")
    needs = ["jit.to_static"] if o["mode"] == "export" else []
    return Program(text, {**HELPERS, **writer.names}, needs)
