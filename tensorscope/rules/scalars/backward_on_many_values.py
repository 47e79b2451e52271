"""`backward()` or `torch.autograd.grad` is called on a tensor with more than one value.

A loss is averaged, as PyTorch's own losses are, and later lines that take a number from it are mended too.
Anything else is added up, which gives each input the gradient of its own outputs.
"""

from __future__ import annotations

import ast

from tensorscope.rules.scalars._reduction import Reduction, holds, is_loss, reduction_for, unreduced_loss, why_many
from tensorscope.rules.scalars._uses import everywhere, later_reads, method_call
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.site import Site


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    if operation.name not in ("backward", "grad") or not scene.says("scalar outputs"):
        return None
    values = next(iter(operation.tensors), None)
    if values is None or values.site is None or values.size < 2:
        return None
    trains = operation.name == "backward" and (is_loss(scene, values) or _updates_weights(scene.site.scope))
    adds_up = Proposal(
        f"Add up {values.code} first",
        [values.rewrite("sum")],
        reason="Their sum gives each input the gradient of its own outputs.",
    )
    return Diagnosis(
        f"{holds(values)}, but `{operation.name}()` starts from one number",
        f"{why_many(scene, values)} A gradient says how a single number changes, so the values must be reduced first.",
        [*_own_reduction(scene, values), _average(scene, values, values.site)] if trains else [adds_up],
    )


def _updates_weights(scope: Site) -> bool:
    by_hand = any(".grad" in update.text for update in scope.find(ast.AugAssign))
    return by_hand or any(call.called == "step" for call in scope.find(ast.Call))


def _own_reduction(scene: Scene, values: Operand) -> list[Proposal]:
    """With class weights or an ignored label, a loss's own mean differs from the mean of its values."""
    made = unreduced_loss(scene, values)
    if not (made and values.site and (made.argument(None, "ignore_index") or made.argument(None, "weight"))):
        return []
    uses = [
        call
        for call in everywhere(scene, ast.Call)
        if call.callee
        and (scene.origins.creation(call.callee) == made or (call == made and len(call.find(ast.Name)) > 2))
    ]
    if scene.origins.source(values.site) not in uses or len([use for use in uses if use != made]) > 1:
        return []
    return [Proposal("Let the loss take its own mean", [edits.set_argument(made, None, "reduction", '"mean"')])]


def _average(scene: Scene, values: Operand, site: Site) -> Proposal:
    mean = Reduction("mean")
    reads = later_reads(site) if isinstance(site.node, ast.Name) else []
    bound = scene.origins.binding(site)
    if bound and bound.kind == "assign" and not bound.picks:
        reads = [read for read in later_reads(bound.target) if read != site]
    reads = [read for read in reads if scene.origins.binding(read) == bound]
    numbers = {read: number for read in reads if (number := _as_number(read))}
    ways = {read: reduction_for(scene, values, number) or mean for read, number in numbers.items()}
    title = f"Average {values.code}"
    only_means = len(numbers) == len(reads) and all(way.way == "mean" for way in ways.values())
    if numbers and only_means and bound and bound.kind == "assign" and not bound.picks:
        return Proposal(f"{title} where it is made", [mean.edit(values, bound.value)])
    return Proposal(f"{title} first", [mean.edit(values), *(way.edit(values, read) for read, way in ways.items())])


def _as_number(read: Site) -> Site | None:
    """The expression that takes one number from `read`."""
    call, parent = method_call(read), read.parent
    if call and call.called == "item":
        return call
    if parent and parent.called == "float":
        return parent
    return read if parent and isinstance(parent.node, ast.FormattedValue) and parent.node.format_spec else None
