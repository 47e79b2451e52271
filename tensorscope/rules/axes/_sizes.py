"""Sizes as the source spells them, and the place at which to change one."""

from __future__ import annotations

import ast
from typing import NamedTuple

from tensorscope.scene import Operand, Scene
from tensorscope.source import edits
from tensorscope.source.bindings import Binding
from tensorscope.source.site import Site
from tensorscope.source.unit import Patch
from tensorscope.wording import counted

FILLED = ("zeros", "ones", "empty", "randn", "rand", "full", "new_zeros", "new_ones", "new")
_FOLLOW_A_SIZE = ("print", "view", "reshape", "format", "sqrt", "zeros")
_LONGEST_CHAIN = 12
_SPECIAL_TOKENS = 5


class SizeRead(NamedTuple):
    """`x.size(1)`, `x.shape[1]`, `len(x)`, or a name that was unpacked from `x.shape`."""

    site: Site
    tensor: Site
    axis: int

    def with_axis(self, axis: int) -> edits.Edit:
        spelling = f"size({axis})" if self.site.called == "size" else f"shape[{axis}]"
        return edits.replace(self.site, f"{edits.atom(self.tensor)}.{spelling}")


def axes_text(operand: Operand) -> str:
    return counted(operand.ndim, "axis", "axes") if operand.ndim else "no axes"


def shape_owner(site: Site) -> Site | None:
    """`x` for `x.shape` and `x.size()`."""
    match site.node:
        case ast.Attribute(value=tensor, attr="shape"):
            return site.at(tensor)
        case ast.Call(func=ast.Attribute(value=tensor, attr="size"), args=[], keywords=[]):
            return site.at(tensor)
    return None


def size_read(scene: Scene, size: Site) -> SizeRead | None:
    site = scene.origins.source(size)
    bound = scene.origins.binding(site)
    if bound and bound.value and len(bound.picks) == 1 and (owner := shape_owner(bound.value)):
        return SizeRead(site, owner, bound.picks[0])
    if site.called == "len" and (owner := site.argument(0)):
        return SizeRead(site, owner, 0)
    owner, axis = None, None
    if site.called == "size":
        owner, axis = site.receiver, site.argument(0, "dim")
    elif isinstance(site.node, ast.Subscript):
        owner, axis = shape_owner(site.at(site.node.value)), site.at(site.node.slice)
    number = axis and axis.literal
    return SizeRead(site, owner, number) if owner and type(number) is int else None


def size_arguments(call: Site) -> list[Site]:
    """The sizes in `zeros(a, b)`, `zeros((a, b))` and `full((a, b), value)`."""
    assert isinstance(call.node, ast.Call)
    first = call.argument(0, "size")
    listed = first.node.elts if first and isinstance(first.node, ast.Tuple | ast.List) else call.node.args
    return [] if any(isinstance(node, ast.Starred) for node in listed) else [call.at(node) for node in listed]


def add_arguments(beside: Site, before: str = "", after: str = "") -> edits.Edit:
    """Write further arguments, with their commas, around one that is there."""
    span = beside.span
    if span is None:
        return edits.IMPOSSIBLE
    patches = (Patch(span[0], span[0], before), Patch(span[1], span[1], after))
    return edits.Edit(beside.unit, tuple(patch for patch in patches if patch.text))


def index_parts(subscript: Site) -> list[Site]:
    """What stands between the commas of `x[a, b]`."""
    assert isinstance(subscript.node, ast.Subscript)
    index = subscript.node.slice
    return [subscript.at(node) for node in (index.elts if isinstance(index, ast.Tuple) else [index])]


def uses(scene: Scene, bound: Binding) -> list[Site]:
    """Every place that reads what one assignment or parameter bound."""
    name = bound.target.node.arg if isinstance(bound.target.node, ast.arg) else bound.target.text
    scopes = [bound.target.scope]
    if isinstance(bound.target.node, ast.Attribute):
        scopes = [bound.target.enclosing(ast.ClassDef) or bound.target.scope]
    elif isinstance(bound.target.scope.node, ast.Module):
        scopes = [Site(unit, unit.tree) for unit in scene.origins.notebook.cells]
    named = (site for scope in scopes for site in scope.find(ast.Name, ast.Attribute) if site.text == name)
    read = (site for site in named if isinstance(getattr(site.node, "ctx", None), ast.Load))
    return [site for site in read if (found := scene.origins.binding(site)) and found.target == bound.target]


def in_reach(scene: Scene, name: Site, place: Site) -> bool:
    """Whether `name` is a variable that already has its value when the code at `place` runs."""
    bound = scene.origins.binding(name) if isinstance(name.node, ast.Name) else None
    if bound is None:
        return False
    made, cells = bound.target, scene.origins.notebook.cells
    if made.unit is place.unit:
        done = bound.value if bound.kind == "assign" and bound.value else made
        return made.scope == place.scope and done.end <= place.start
    at_top = made.scope.parent is None and place.scope.parent is None
    return at_top and place.unit in cells and made.unit in cells[: cells.index(place.unit)]


def resize(scene: Scene, argument: Site | None, old: int, new: int, text: str | None = None) -> edits.Edit:
    """Change a layer's size where it is defined, or nearer to the layer if the definition also serves other ends."""
    if argument is None:
        return edits.IMPOSSIBLE
    for _ in range(_LONGEST_CHAIN):
        bound = scene.origins.binding(argument)
        if not (bound and bound.value and bound.kind in ("assign", "parameter")) or bound.picks:
            break
        if not _only_sizes_layers(uses(scene, bound)):
            break
        argument = bound.value
    is_counted = new == old + 1 or (argument.called == "len" and old < new <= old + _SPECIAL_TOKENS)
    if text is None and is_counted and not isinstance(argument.node, ast.Constant):
        return edits.wrap(argument, f"{edits.IT} + {new - old}")
    return edits.replace(argument, text or str(new))


def _only_sizes_layers(places: list[Site]) -> bool:
    calls = [place.parent and place.parent.enclosing(ast.Call, ast.stmt) for place in places]
    names = [call.called for call in calls if call and call.called]
    layers = [call for call in calls if call and (call.called or "")[:1].isupper()]
    return len(set(layers)) == len(layers) and all(name[0].isupper() or name in _FOLLOW_A_SIZE for name in names)
