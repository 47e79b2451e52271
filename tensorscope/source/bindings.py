"""Which statement last gave a name its value."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tensorscope.source.notebook import Notebook
from tensorscope.source.site import COMPREHENSIONS, FUNCTIONS, Site


@dataclass(frozen=True)
class Binding:
    """`picks` are the positions taken when `value`, or each item of it in a loop, was unpacked."""

    kind: Literal["assign", "update", "loop", "parameter", "define"]
    target: Site
    value: Site | None
    picks: tuple[int, ...] = ()


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run in a scope, without the insides of the functions and classes that it defines."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef)):
            yield from own_nodes(child)


def binding_of(notebook: Notebook, name: str, use: Site) -> Binding | None:
    """The binding of `name` that reaches `use`. Of several branches, the last one written wins."""
    for around in use.ancestors():
        if isinstance(around.node, COMPREHENSIONS):
            for loop in around.node.generators:
                if not use.at(loop.iter).contains(use):
                    for item in _unpacked("loop", use.at(loop.target), use.at(loop.iter)):
                        if _name(item) == name:
                            return item
    place = use
    while isinstance(place.scope.node, FUNCTIONS):
        if local := _last(place.scope, name, place) or _parameter(place.scope, name):
            return local
        place = place.scope
    if place is not use:  # a global is read when the function runs, not where it is defined
        entry = use.caller
        return binding_of(notebook, name, entry) if entry and not use.unit.path else _global(notebook, name, use)
    if found_here := _last(use.scope, name, use):
        return found_here
    cells = notebook.cells
    earlier = cells[: cells.index(use.unit)] if use.unit in cells else []
    return next((found for unit in reversed(earlier) if (found := _last(Site(unit, unit.tree), name))), None)


def attribute_binding(scope: Site, text: str) -> Binding | None:
    """The last assignment to an attribute such as `self.head` within a function or cell."""
    return _last(scope, text)


def _global(notebook: Notebook, name: str, use: Site) -> Binding | None:
    units = [use.unit] if use.unit.path else reversed(notebook.cells)
    return next((found for unit in units if (found := _last(Site(unit, unit.tree), name))), None)


def _last(scope: Site, name: str, before: Site | None = None) -> Binding | None:
    index = scope.unit.cached((scope.node, "bindings"), lambda: _index(Site(scope.unit, scope.node)))
    for found in reversed(index.get(name, ())):
        done = (found.value or found.target).end if found.kind != "define" else found.target.start
        if before is None or (done <= before.start and not _other_branch(found.target, before)):
            value = scope.at(found.value.node) if found.value else None
            return Binding(found.kind, scope.at(found.target.node), value, found.picks)
    return None


def _index(scope: Site) -> dict[str, list[Binding]]:
    index: dict[str, list[Binding]] = {}
    for node in own_nodes(scope.node):
        for found in _bindings(scope.at(node)):
            index.setdefault(_name(found), []).append(found)
    return index


def _name(binding: Binding) -> str:
    node = binding.target.node
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else ast.unparse(node)


def _other_branch(target: Site, use: Site) -> bool:
    for site in target.ancestors():
        branch = site.parent
        taken = branch.node if branch and isinstance(branch.node, ast.If) else None
        if taken and site.node in taken.body and any(site.at(other).contains(use) for other in taken.orelse):
            return True
    return False


def _bindings(site: Site) -> Iterator[Binding]:
    match site.node:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from _unpacked("assign", site.at(target), site.at(value))
        case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
            yield from _unpacked("assign", site.at(target), site.at(value))
        case ast.AugAssign(target=target):
            yield Binding("update", site.at(target), site)
        case ast.For(target=target, iter=value):
            yield from _unpacked("loop", site.at(target), site.at(value))
        case ast.withitem(optional_vars=ast.expr() as target, context_expr=value):
            yield from _unpacked("assign", site.at(target), site.at(value))
        case ast.FunctionDef() | ast.ClassDef():
            yield Binding("define", site, None)


def _unpacked(
    kind: Literal["assign", "loop"], target: Site, value: Site, picks: tuple[int, ...] = ()
) -> Iterator[Binding]:
    if not isinstance(target.node, ast.Tuple | ast.List):
        yield Binding(kind, target, value, picks)
        return
    members = target.node.elts
    given = value.node.elts if isinstance(value.node, ast.Tuple | ast.List) else []
    paired = kind == "assign" and not picks and len(given) == len(members)
    for position, member in enumerate(members):
        if paired:
            yield from _unpacked(kind, target.at(member), value.at(given[position]))
        else:
            yield from _unpacked(kind, target.at(member), value, (*picks, position))


def _parameter(function: Site, name: str) -> Binding | None:
    assert isinstance(function.node, FUNCTIONS)
    signature, call = function.node.args, function.caller
    positional = [*signature.posonlyargs, *signature.args]
    declared = next((arg for arg in [*positional, *signature.kwonlyargs] if arg.arg == name), None)
    if declared is None:
        return None
    if call is None or not isinstance(call.node, ast.Call):
        return Binding("parameter", function.at(declared), None)
    is_method = function.parent is not None and isinstance(function.parent.node, ast.ClassDef)
    position = positional.index(declared) - is_method if declared in positional else None
    if position == -1:
        instance = call.callee if getattr(function.node, "name", "") != call.called else call.receiver
        return Binding("parameter", function.at(declared), instance)
    defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
    default = defaults.get(declared) or dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True)).get(
        declared
    )
    return Binding(
        "parameter", function.at(declared), call.argument(position, name) or (function.at(default) if default else None)
    )
