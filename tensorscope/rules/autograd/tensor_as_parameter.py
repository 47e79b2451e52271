"""A plain tensor is assigned to a layer's weight or bias.

A layer holds its weights as `nn.Parameter`. The fix copies the values into the parameter that is there, so that an
optimizer which already has it goes on training it. Values of another shape become a new parameter.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT, NN


def diagnose(scene: Scene) -> Diagnosis | None:
    line = scene.site.statement
    if not scene.says("torch.nn.parameter or none expected") or not isinstance(line.node, ast.Assign):
        return None
    target = line.at(line.node.targets[0])
    old, new = scene.probe.evaluate(target), scene.probe.evaluate(line.at(line.node.value))
    if not (old.is_tensor and new.is_tensor):
        return None
    cause = f"A layer holds its weights as `nn.Parameter`. {new.code} is a plain tensor of shape {new.shape_text}."
    if getattr(line.scope.node, "name", "") == "forward":
        cause += " To compute with changed weights, keep them in a local variable and use the layer's function."
        proposals = []
    elif (old.shape, old.device) == (new.shape, new.device):
        copied = edits.replace(line, f"{target.text}.data.copy_({new.expr})")
        proposals = [Proposal(f"Copy the values into {target.code}", [copied])]
    else:
        proposals = [Proposal(f"Make {new.code} a parameter", [edits.wrap(new.site, f"{NN}.Parameter({IT})")])]
    return Diagnosis(f"{target.code} is a parameter, and cannot be set to a tensor", cause, proposals, [new, old])
