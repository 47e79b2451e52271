"""A loss class is called with the tensors themselves, as in `nn.MSELoss(output, target)`.

Its constructor takes them for settings and tests one for truth, so PyTorch reports an ambiguous Boolean value.
The fix creates the loss first, where the class is named.
"""

from __future__ import annotations

import ast

from tensorscope.introspect import is_a, short_name
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT


def diagnose(scene: Scene) -> Diagnosis | None:
    callee = scene.site.callee
    if callee is None or len(scene.call.tensors) < 2 or not scene.library_frame("legacy_get_string"):
        return None
    loss_class = scene.probe.look_up(callee)
    if not is_a(loss_class, type):
        return None
    named = scene.origins.source(callee)
    first, second = scene.call.tensors[:2]
    cause = (
        f"Calling the class `{short_name(loss_class)}` creates a loss, and takes {first.code} and {second.code} for "
        "its settings. Create the loss with `()` first, then call that with the tensors."
    )
    if named != callee and isinstance(named.node, ast.Attribute | ast.Name):
        cause += f" The brackets are missing in {named.where}."
    return Diagnosis(
        f"{callee.code} is a loss class, not yet a loss",
        cause,
        [Proposal(f"Create the loss: `{named.text}()`", [edits.wrap(named, f"{IT}()")])],
        confidence=85,
    )
