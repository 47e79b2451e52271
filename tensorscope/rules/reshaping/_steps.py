"""The calls that a tensor went through, with its shape before and after each."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tensorscope.scene import Operand, Scene
from tensorscope.source import edits
from tensorscope.source.site import Site

RESHAPES = ("view", "reshape")
FLATTENS = (*RESHAPES, "flatten", "ravel")
REORDERS = ("permute", "transpose", "swapaxes", "movedim", "moveaxis", "t")


def in_dataset(site: Site) -> bool:
    return getattr(site.scope.node, "name", "") == "__getitem__"


def value_at(scene: Scene, site: Site) -> Operand:
    """An expression as it was when it ran. A name may have been bound again since, as in `x = x.view(...)`."""
    if in_dataset(site):  # it runs when a loader asks, and not when the dataset is made
        site = Site(site.unit, site.node)
    running = any(frame.site.statement.contains(site) for frame in scene.failure.frames)
    return scene.probe.evaluate(site) if running else scene.probe.replayed(site)


@dataclass(frozen=True)
class Step:
    """A call on one tensor, written as a method or as a function."""

    scene: Scene
    call: Site

    @cached_property
    def is_method(self) -> bool:
        return self.call.receiver is not None and not self.scene.origins.is_module(self.call.receiver)

    @property
    def subject(self) -> Site | None:
        return self.call.receiver if self.is_method else self.call.argument(0)

    @cached_property
    def before(self) -> Operand:
        return value_at(self.scene, self.subject or self.call)

    @cached_property
    def after(self) -> Operand:
        return value_at(self.scene, self.call)

    def argument(self, position: int, name: str) -> Site | None:
        """`position` counts from the first argument after the tensor."""
        return self.call.argument(position + (not self.is_method), name)

    @cached_property
    def sizes(self) -> list[Site]:
        """The sizes or axes, whether written one by one or as a tuple. Empty if they are not spelt out."""
        assert isinstance(self.call.node, ast.Call)
        named = [keyword.value for keyword in self.call.node.keywords if keyword.arg in ("shape", "newshape", "dims")]
        nodes = self.call.node.args[not self.is_method :] or named
        if len(nodes) == 1 and isinstance(nodes[0], ast.Tuple | ast.List):
            nodes = nodes[0].elts
        return [] if any(isinstance(node, ast.Starred) for node in nodes) else [self.call.at(node) for node in nodes]

    def leads_to(self, given: Operand) -> bool:
        """Whether the result has the layout of `given`. It may be a whole data set, or a dataset's one sample."""
        shape = self.after.shape
        return shape == given.shape[1:] if in_dataset(self.call) else bool(shape) and shape[1:] == given.shape[1:]

    def removed(self) -> edits.Edit:
        parent = self.call.parent
        if self.subject is None:
            return edits.IMPOSSIBLE
        if parent and isinstance(parent.node, ast.Assign) and ast.unparse(parent.node.targets[0]) == self.subject.text:
            return edits.delete(self.call)
        return edits.drop_method(self.call) if self.is_method else edits.replace(self.call, self.subject.text)

    def replaced(self, idiom: str, **settings: object) -> edits.Edit:
        """Apply an idiom to the tensor in the place of this call."""
        template = self.before.spell(idiom, **settings)
        if not template or self.subject is None:
            return edits.IMPOSSIBLE
        return edits.replace(self.call, template.replace(edits.IT, edits.atom(self.subject)))

    def one_row_per_sample(self) -> list[edits.Edit]:
        """Make this call flatten each sample, whatever the size of the batch."""
        if self.call.called in RESHAPES and len(self.sizes) == 2 and self.subject:
            rows, columns = self.sizes
            if not is_fixed(self.scene, rows):
                return [edits.replace(columns, "-1")]
            if isinstance(self.subject.node, ast.Name):
                batch = size_text(self.subject.text, 0, self.before.framework)
                return [edits.replace(rows, batch), edits.replace(columns, "-1")]
            if not self.before.spell("flatten_samples"):
                return [edits.replace(rows, "-1"), edits.replace(columns, str(math.prod(self.before.shape[1:])))]
        return [self.replaced("flatten_samples")]


def steps(scene: Scene, trail: Sequence[Site], names: Sequence[str]) -> Iterator[Step]:
    """The calls with these names in a trail. A layer such as `self.flatten` is not one."""
    for site in trail:
        if site.called in names and site.callee and not scene.origins.binding(site.callee):
            yield Step(scene, site)


def size_text(name: str, axis: int, framework: str) -> str:
    return f"{name}.size({axis})" if framework == "torch" else f"{name}.shape[{axis}]"


def is_fixed(scene: Scene, size: Site) -> bool:
    """Whether a size is a setting, and not read from a tensor."""
    source = scene.origins.source(size)
    bound = scene.origins.binding(source)
    measured = any(call.called in ("size", "len") for call in source.find(ast.Call)) or ".shape" in source.text
    return not measured and not (bound and bound.picks)


def number(scene: Scene, site: Site | None) -> int | None:
    """The value of a size, also in a function that has returned."""
    if site is None:
        return None
    source = scene.origins.source(site)
    value = source.literal
    if value is None and len(parts := factors(source)) > 1:
        values = [known for part in parts if (known := number(scene, part)) is not None]
        value = math.prod(values) if len(values) == len(parts) else None
    for place in (site, source):
        value = scene.probe.evaluate(place).plain if value is None else value
    return value if type(value) is int else None


def factors(site: Site) -> list[Site]:
    """The `a`, `b` and `c` of `a * b * c`."""
    if isinstance(site.node, ast.BinOp) and isinstance(site.node.op, ast.Mult):
        return [*factors(site.at(site.node.left)), *factors(site.at(site.node.right))]
    return [site]


def product_text(sizes: Sequence[int]) -> str:
    total = math.prod(sizes)
    return f"{' × '.join(map(str, sizes))} = {total}" if len(sizes) > 1 else str(total)


def other_uses(scene: Scene, name: Site) -> list[Site]:
    """The other reads of the same variable."""
    bound = scene.origins.binding(name)
    if bound is None:
        return []
    scope = bound.target.enclosing(ast.ClassDef) if isinstance(name.node, ast.Attribute) else bound.target.scope
    everywhere = [Site(unit, unit.tree) for unit in scene.origins.notebook.cells]
    scopes = everywhere if scope is None or isinstance(scope.node, ast.Module) else [scope]
    named = [use for scope in scopes for use in scope.find(type(name.node)) if use.text == name.text and use != name]
    reads = [use for use in named if isinstance(getattr(use.node, "ctx", None), ast.Load)]
    return [use for use in reads if (same := scene.origins.binding(use)) and same.target == bound.target]
