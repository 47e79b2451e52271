"""Where a Keras model is written: its layers in order, its input shape and its `compile` call."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tensorscope.introspect import library_name
from tensorscope.scene import Probe
from tensorscope.source import edits
from tensorscope.source.origins import Origins, returns
from tensorscope.source.site import COMPREHENSIONS, FUNCTIONS, Site
from tensorscope.source.unit import Patch

_INPUTS = ("Input", "InputLayer")
_WRAPPERS = ("Bidirectional", "TimeDistributed")
_LONGEST_FLOW = 300


@dataclass(frozen=True)
class Written:
    """`made` is a layer's constructor call. `used` is the list item, `add` call or application that places it."""

    made: Site
    used: Site

    def core(self, origins: Origins) -> Site:
        """The constructor inside `Bidirectional(...)` or `TimeDistributed(...)`."""
        inner = self.made.argument(0, "layer") if self.made.called in _WRAPPERS else None
        return origins.source(inner) if inner else self.made

    @property
    def is_placed_once(self) -> bool:
        around = self.used.enclosing(ast.For, ast.While, ast.If, ast.IfExp, ast.Starred, *COMPREHENSIONS, *FUNCTIONS)
        return around is None or isinstance(around.node, FUNCTIONS)

    def preceded_by(self, layer: str) -> edits.Edit:
        """Put a new layer before this one, in the style in which the model is written."""
        if self.used.called == "add" and self.used.receiver:
            return edits.insert_before(self.used, f"{self.used.receiver.text}.add({layer})")
        if self.used.parent and isinstance(self.used.parent.node, ast.List) and (span := self.used.span):
            own_line = self.used.unit.newline + " " * self.used.location.column
            text = f"{layer},{' ' if self.used.excerpt.before else own_line}"
            return edits.Edit(self.used.unit, (Patch(span[0], span[0], text),))
        return edits.wrap(self.used.argument(0, "inputs"), f"{layer}({edits.IT})")

    def followed_by(self, layer: str) -> edits.Edit:
        if self.used.called == "add" and self.used.receiver:
            return edits.insert_after(self.used, f"{self.used.receiver.text}.add({layer})")
        return edits.wrap(self.used if self.used != self.made else None, f"{layer}({edits.IT})")


def written_model(origins: Origins, model: Site) -> list[Written]:
    """The layers from the input to the output, `Input` included."""
    made = origins.creation(model)
    if made.called == "Sequential":
        return [*_listed(origins, made), *_added(origins, made)]
    if forward := origins.method(model, "call"):
        ends = returns(forward, None)
        flow = written_flow(origins, ends[0]) if len(ends) == 1 else []
        # Anything after the last layer, such as `tf.nn.softmax`, would go unseen.
        return flow if flow and flow[-1].used == origins.source(ends[0]) and flow[-1].is_placed_once else []
    output = made.argument(1, "outputs") if made.called == "Model" else None
    return written_flow(origins, output) if output else []


def written_flow(origins: Origins, tensor: Site) -> list[Written]:
    """The layers that a tensor of the functional API went through, along first inputs."""
    found: list[Written] = []
    visited: set[tuple[Site, Site | None]] = set()
    site: Site | None = tensor
    while site and len(visited) < _LONGEST_FLOW:
        site = origins.source(site)
        if (site, site.caller) in visited:
            break
        visited.add((site, site.caller))
        if isinstance(site.node, ast.List | ast.Tuple):
            site = site.at(site.node.elts[0]) if site.node.elts else None
        elif (callee := site.callee) is None:
            break
        elif site.called in _INPUTS:
            return [Written(site, site), *found]
        elif (function := origins.definition(callee)) and isinstance(function.node, FUNCTIONS):
            site = next(iter(returns(function, site)), None)
        else:
            if isinstance((made := origins.source(callee)).node, ast.Call):
                found.insert(0, Written(made, site))
            site = site.argument(0, "inputs")
    return found


def longest_flow_through(origins: Origins, application: Site) -> list[Written]:
    """As `written_flow`, and on through the lines below, which have not run."""
    flow = written_flow(origins, application)
    for call in application.scope.find(ast.Call):
        longer = written_flow(origins, call) if call.start >= application.start else []
        if len(longer) > len(flow) and any(layer.used == application for layer in longer):
            flow = longer
    return flow


def is_input(layer: Written) -> bool:
    return layer.made.called in _INPUTS


def declared_shape(origins: Origins, written: list[Written]) -> Site | None:
    """The expression that gives the shape of one sample."""
    if not written:
        return None
    first = written[0]
    places = [first.made.argument(0, "shape")] if is_input(first) else []
    places += [call.argument(None, "input_shape") for call in (first.made, first.core(origins))]
    places += [first.made.argument(None, "input_dim")] if first.made.called == "Dense" else []
    return next(filter(None, places), None)


def calls_on(origins: Origins, model: Site, *methods: str) -> Iterator[Site]:
    """The calls of these methods on the same model, in the order of the notebook."""
    made = origins.creation(model)
    cells = (Site(unit, unit.tree) for unit in origins.notebook.cells)
    # These two come with their callers, through which a parameter leads to the model.
    entered = {call: call for scope in (made.scope, model.scope) for call in scope.find(ast.Call)}
    for call in (entered.get(call, call) for cell in cells for call in cell.find(ast.Call)):
        if call.called in methods and call.receiver and origins.creation(call.receiver) == made:
            yield call


def keras_name(probe: Probe, path: str, like: Site | None = None) -> str:
    """How the notebook would write `keras.<path>`. `like` is a neighbour from the same module."""
    name, variables = path.rpartition(".")[2], probe.variables()
    if like and isinstance(like.node, ast.Attribute):
        return f"{like.at(like.node.value).text}.{name}"
    if library_name(variables.get(name)) == "keras":
        return name
    if "keras" not in variables and "tf" in variables:
        return f"tf.keras.{path}"
    return f"{'keras' if 'keras' in variables else edits.module('keras')}.{path}"


def _listed(origins: Origins, sequential: Site) -> Iterator[Written]:
    given = sequential.argument(0, "layers")
    members = given and origins.source(given)
    if members and isinstance(members.node, ast.List):
        yield from (Written(origins.source(item), item) for item in map(members.at, members.node.elts))


def _added(origins: Origins, sequential: Site) -> Iterator[Written]:
    for call in calls_on(origins, sequential, "add"):
        if layer := call.argument(0, "layer"):
            yield Written(origins.source(layer), call)
