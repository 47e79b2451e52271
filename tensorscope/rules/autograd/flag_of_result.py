"""`requires_grad` is set on a tensor that was computed from tracked ones.

Only a leaf has that switch. To turn it off, or to start afresh in each round of a loop, the fix detaches the tensor.
Otherwise the tensor is tracked already, and the fix only makes it keep its gradient.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.effects import effects_of


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("only change requires_grad flags of leaf"):
        return None
    line = scene.site.statement
    match line.node:
        case ast.Assign(targets=[ast.Attribute(value=owner)], value=ast.Constant(value=wanted)):
            tensor = line.at(owner)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner))):
            tensor, wanted = line.at(owner), False  # `requires_grad_(True)` never fails this way
        case _:
            return None
    loop, name = line.enclosing(ast.For, ast.While), tensor.text
    if not wanted:
        title, code = f"Detach {tensor.code}", f"{name} = {name}.detach()"
    elif (
        loop
        and name in effects_of([it.node for it in loop.find(ast.Assign, ast.AugAssign) if it.start > line.end]).binds
    ):
        title, code = f"Start each round with a detached {tensor.code}", f"{name} = {name}.detach().requires_grad_()"
    else:
        title, code = f"Keep the gradient of {tensor.code}", f"{name}.retain_grad()"
    return Diagnosis(
        f"{tensor.code} is not a leaf, so its `requires_grad` cannot be set",
        "It was computed from tensors that require a gradient, and is part of their graph.",
        [Proposal(title, [edits.replace(line, code)])],
        [scene.probe.evaluate(tensor)],
    )
