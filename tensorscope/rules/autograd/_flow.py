"""The code that a loss was computed by, and the training steps around it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorscope.introspect import is_user_class
from tensorscope.rules.devices._places import cells, is_layer
from tensorscope.scene import Layer, Operand, Scene
from tensorscope.source import edits
from tensorscope.source.effects import names_in, root_name
from tensorscope.source.origins import returns
from tensorscope.source.site import Site
from tensorscope.source.unit import Patch

FREED = ("second time",)
CHANGED = ("modified by an inplace operation",)
SAME_IN_TORCH = frozenset("exp log log2 log10 log1p sqrt abs sin cos tan tanh square sum mean clip stack".split())
_LARGEST_ANCESTRY = 400
_ONLY_SIZES = ("shape", "size", "device", "dtype", "ndim", "numel", "dim")


def differentiated(call: Site) -> Site | None:
    """The loss of `loss.backward()`, `torch.autograd.backward(loss)` or `torch.autograd.grad(loss, ...)`."""
    if call.called not in ("backward", "grad"):
        return None
    on_module = call.receiver is None or call.receiver.text.endswith("autograd")
    return call.argument(0, "outputs") if on_module else call.receiver if call.called == "backward" else None


def backward_calls(scope: Site) -> list[Site]:
    return [call for call in scope.find(ast.Call) if differentiated(call)]


def ancestry(scene: Scene, site: Site, through_cuts: bool = True) -> list[Site]:
    """As a trail, but through every argument, and into the `forward` methods of the models that are called."""
    found: dict[Site, None] = {}
    pending = [site]
    while pending and len(found) < _LARGEST_ANCESTRY:
        step = pending.pop()
        if step in found or getattr(step.node, "attr", "") in _ONLY_SIZES or step.called in (*_ONLY_SIZES, "len"):
            continue
        found[step] = None
        if through_cuts or not (step.called in ("detach", "item") or getattr(step.node, "attr", "") == "data"):
            pending.extend(reversed(list(inputs(scene, step))))
    return list(found)


def inputs(scene: Scene, site: Site) -> Iterator[Site]:
    node = site.node
    if bound := scene.origins.binding(site):
        if bound.value and bound.kind != "loop":
            yield from _picked(scene, bound.value, bound.picks)
        yield from _stored_in(site)
    elif isinstance(node, ast.Call):
        yield from _call_inputs(scene, site)
    elif isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        yield from [] if scene.origins.is_module(site.at(node.value)) else [site.at(node.value)]
    elif isinstance(node, ast.ListComp | ast.GeneratorExp):
        yield from (site.at(part) for part in (node.elt, *(loop.iter for loop in node.generators)))
    elif isinstance(node, ast.expr | ast.AugAssign):
        parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
        yield from (site.at(part) for part in parts if not isinstance(part, ast.Constant))


def _picked(scene: Scene, value: Site, picks: tuple[int, ...]) -> Iterator[Site]:
    """Of `a, b = f(x)`, only what `f` returns for that name."""
    ends = _ends(scene, value) if picks else []
    tuples = [
        end.at(end.node.elts[picks[0]])
        for end in ends
        if isinstance(end.node, ast.Tuple) and picks[0] < len(end.node.elts)
    ]
    yield from tuples or [value]


def _stored_in(collection: Site) -> Iterator[Site]:
    for site in collection.scope.find(ast.Call, ast.Assign):
        if isinstance(site.node, ast.Assign):
            target = site.node.targets[0]
            if isinstance(target, ast.Subscript) and site.at(target.value).text == collection.text:
                yield site.at(site.node.value)
        elif site.called == "append" and site.receiver and site.receiver.text == collection.text:
            yield from filter(None, [site.argument(0)])


def _ends(scene: Scene, call: Site) -> list[Site]:
    """What the notebook's own function, method or model returns for a call."""
    if call.callee is None:
        return []
    origins = scene.origins
    named = call.receiver and origins.method(call.receiver, call.called or "")
    function = origins.definition(call.callee) or named or origins.method(call.callee, "forward")
    return returns(function, call) if function and not isinstance(function.node, ast.ClassDef) else []


def _call_inputs(scene: Scene, call: Site) -> Iterator[Site]:
    assert isinstance(call.node, ast.Call) and call.callee
    if ends := _ends(scene, call):
        yield from ends
        return
    layer = scene.probe.look_up(call.callee)
    if is_layer(layer):
        for forward in forward_methods(scene, Layer(call.callee.text, layer, scene.probe)):
            yield from returns(forward, None)
    elif call.receiver and not scene.origins.is_module(call.receiver) and not scene.origins.binding(call.callee):
        yield call.receiver
    given = [*call.node.args, *(keyword.value for keyword in call.node.keywords)]
    yield from (call.at(part) for part in given if not isinstance(part, ast.Constant))


def forward_methods(scene: Scene, layer: Layer) -> Iterator[Site]:
    if is_user_class(type(layer.value)):
        classes = (site for cell in reversed(cells(scene)) for site in cell.find(ast.ClassDef))
        defined = next((site for site in classes if getattr(site.node, "name", "") == layer.kind), None)
        methods = defined.find(ast.FunctionDef) if defined else []
        yield from (method for method in methods if getattr(method.node, "name", "") == "forward")
    for child in layer.children:
        yield from forward_methods(scene, child)


def feeds_backward(scene: Scene, site: Site) -> bool:
    losses = (differentiated(call) for cell in cells(scene) for call in backward_calls(cell))
    return any(site in ancestry(scene, loss, through_cuts=False) for loss in losses if loss)


def loops_around(site: Site) -> list[Site]:
    """Innermost first, within the same function."""
    return [
        around
        for around in site.ancestors()
        if isinstance(around.node, ast.For | ast.While) and around.scope == site.scope
    ]


def first_line(loop: Site) -> Site:
    assert isinstance(loop.node, ast.For | ast.While)
    return loop.at(loop.node.body[0])


def steps_in(scope: Site) -> list[Site]:
    calls = (call for call in scope.find(ast.Call) if call.called == "step" and call.receiver)
    return [call for call in calls if not call.argument(0) and "sched" not in call.text]


def trained_by(scene: Scene, step: Site) -> set[str]:
    """The names whose parameters the optimizer of a `step()` was given."""
    made = step.receiver and scene.origins.creation(step.receiver)
    given = made and made.argument(0, "params")
    if given is None:
        return set()
    source = scene.origins.source(given) if isinstance(given.node, ast.Name) else given
    return (names_in(source.node) | names_in(given.node)) - {"list", "itertools", "chain"}


def is_tracked(value: Operand) -> bool:
    """Whether a tensor, or a tuple of them, is part of a graph."""
    return any(part.requires_grad for part in (value, *value.members[:8]))


def is_leaf(scene: Scene, tensor: Operand) -> bool:
    return scene.probe.attempt("x.is_leaf", x=tensor).plain is not False


def without_retaining(call: Site) -> list[edits.Edit]:
    """`retain_graph=True` hides a graph that is reused by mistake, and keeps its memory."""
    given = call.argument(None, "retain_graph")
    return [edits.drop_argument(call, None, "retain_graph")] if given and given.literal is True else []


def under_no_grad(site: Site) -> Site | None:
    """The `with` item or decorator that switches gradients off around a site, in its function or a caller."""
    for around in site.ancestors():
        items = [item.context_expr for item in around.node.items] if isinstance(around.node, ast.With) else []
        for guard in map(around.at, [*items, *getattr(around.node, "decorator_list", [])]):
            if any(word in guard.text for word in ("no_grad", "inference_mode", "set_grad_enabled(False)")):
                return guard
    return under_no_grad(site.caller) if site.caller else None


def margin(statement: Site) -> str:
    return statement.unit.raw_lines[statement.location.line - 1][: statement.location.column]


def in_block(statements: list[Site], header: str, lines: list[str] | None = None) -> edits.Edit:
    """Indent neighbouring statements under a new `with` or `if`, with `lines` as their new text if given."""
    indent, unit = margin(statements[0]), statements[0].unit
    spans = [span for statement in statements if (span := statement.span)]
    if indent.strip() or len(spans) != len(statements):
        return edits.IMPOSSIBLE
    step = "\t" if "\t" in indent else "    "
    text = (unit.newline + indent).join(lines) if lines else unit.raw[spans[0][0] : spans[-1][1]]
    body = text.replace("\n", f"\n{step}")
    return edits.Edit(unit, (Patch(spans[0][0], spans[-1][1], f"{header}:{unit.newline}{indent}{step}{body}"),))


def failing_loss(scene: Scene, *phrases: str) -> Site | None:
    """The loss of the failing `backward` or `grad`, if its error says one of these."""
    return differentiated(scene.site) if scene.says(*phrases) else None


def seen(scene: Scene, site: Site) -> Operand:
    """A value from the one replay of its cell, or from the live frame. Cheap enough to ask of a whole ancestry."""
    then = scene.probe.replayed(site)
    return then if then.known else live(scene, site)


def live(scene: Scene, site: Site) -> Operand:
    return scene.probe.describe(scene.probe.look_up(site), site.text, site)


def names_behind(scene: Scene, site: Site) -> set[str]:
    """The variables, models included, that a value is computed from."""
    behind = ancestry(scene, site, through_cuts=False)
    return {name for step in behind if (name := root_name(step.node))}


def recomputation(scene: Scene, value: Site, learners: set[str], before: Site) -> list[Site]:
    """The assignments ahead of `before` that lead from the learners to a value, in the order they ran."""
    cells_run = scene.origins.notebook.cells
    found: dict[Site, None] = {}
    for step in ancestry(scene, value, through_cuts=False):
        bound = scene.origins.binding(step) if isinstance(step.node, ast.Name) else None
        if not (bound and bound.value and bound.kind in ("assign", "update")) or step.text in learners:
            continue
        line = bound.target.statement
        reachable = line.scope == before.scope or isinstance(line.scope.node, ast.Module)
        earlier = line.unit is not before.unit or line.end <= before.start
        if reachable and earlier and line.unit in cells_run and names_behind(scene, bound.value) & learners:
            found[line] = None
    return sorted(found, key=lambda line: (cells_run.index(line.unit), line.start))


def flush_text(statements: list[Site]) -> str:
    """Statements as they are written, without their common indentation."""
    return "\n".join(line.text.replace(f"\n{margin(line)}", "\n").replace("\r", "") for line in statements)
