"""A hand-made filter, or the input of a pooling step, has too few axes.

`conv2d` wants its filter as (outputs, inputs, height, width), and pooling wants at least a channel axis.
The fix adds leading axes of size 1 to a plain filter or image.
"""

from __future__ import annotations

import re

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.wording import counted


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    digit = re.search(r"(\d)d$", operation.name) if operation.kind in ("conv", "pool") else None
    is_filter = operation.kind == "conv"
    given = operation.tensor("weight" if is_filter else "input") if digit else None
    if digit is None or given is None:
        return None
    axes = int(digit[1])
    if given.ndim in ((axes + 2,) if is_filter else (axes + 1, axes + 2)):
        return None
    leading = "output and input channel" if is_filter else "batch and channel"
    added = Proposal(f"Add the {leading} axes to {given.code}", [given.rewrite("index", index="None, None")])
    return Diagnosis(
        f"`{operation.name}` needs {axes + 2} axes in {given.code}, which has {given.ndim}",
        f"{'The filter (kernel) ' * is_filter}{given.code} has shape {given.shape_text}. "
        f"`{operation.name}` slides over the last "
        f"{counted(axes, 'dimension')}, and expects the {leading} axes before that.",
        [added] if given.ndim == axes else [],
    )
