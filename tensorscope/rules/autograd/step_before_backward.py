"""The optimizer steps between the forward pass and its `backward`.

The step changes the weights in place, and `backward` needs the old ones. The fix swaps the two.
"""

from __future__ import annotations

from tensorscope.rules.autograd import _flow
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    loss, site = _flow.failing_loss(scene, *_flow.CHANGED), scene.site
    if loss is None:
        return None
    block = site.statement.parent
    if block is None or any(call.start < site.start for call in _flow.backward_calls(block)):
        return None
    for step in (step for step in _flow.steps_in(block) if step.start < site.start):
        if _flow.recomputation(scene, loss, _flow.trained_by(scene, step), step):
            return Diagnosis(
                f"{step.code} runs before {site.code}",
                f"The step in {step.where} changes the weights in place, but `backward` needs the ones that computed "
                f"{loss.code}. The order is forward pass, `backward`, then `step`.",
                [Proposal("Step after `backward`", [edits.delete(step), edits.insert_after(site, step.text)])],
                confidence=75,
            )
    return None
