"""A tensor or a list is treated as a NumPy array.

`astype` and `copy` are NumPy's spellings, `np.sum` and `np.mean` pass
options that tensors do not take, and `torch.from_numpy` takes nothing but arrays. The fix uses
PyTorch's spelling.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits

_DTYPES = {"float": "float32", "int": "int64", "bool_": "bool", "double": "float64"}
_REDUCTIONS = ("sum", "mean", "max", "min", "std", "var", "prod", "any", "all", "amax", "amin")


def diagnose(scene: Scene) -> Diagnosis | None:
    call = scene.call
    if scene.error_name not in ("TypeError", "AttributeError") or not call.operands:
        return None
    given = call.operands[0]
    if call.name == "from_numpy" and scene.says("expected np.ndarray") and given.known and given.framework != "pandas":
        return _from_numpy(scene, given)
    if given.framework != "torch":
        return None
    site = scene.site.parent if call.kind == "attribute" else scene.site
    if site is None or not isinstance(site.node, ast.Call):
        return None
    if call.library == "numpy" and call.name in _REDUCTIONS and scene.says("'axis'", "axis=", "'out'", "out="):
        proposal = Proposal(f"Hand {given.code} to NumPy as an array", [edits.wrap(given.site, f"{edits.IT}.numpy()")])
        return _diagnosis(given, site.callee.code if site.callee else "", [] if given.requires_grad else [proposal])
    if call.name == "astype" and (wanted := site.argument(0, "dtype")):
        name = str(wanted.literal or wanted.text.rpartition(".")[2])
        template = given.spell("cast", dtype=_DTYPES.get(name, name)) or edits.IT
        cast = edits.replace(site, template.replace(edits.IT, edits.atom(site.receiver or site)))
        return _diagnosis(given, "`astype`", [Proposal(f"Cast {given.code} in PyTorch's way", [cast])])
    if call.name == "copy":
        return _diagnosis(given, "`copy`", [Proposal("Call `clone`", [edits.rename_call(site, "clone")])])
    return None


def _diagnosis(tensor: Operand, what: str, proposals: list[Proposal]) -> Diagnosis:
    return Diagnosis(
        f"{tensor.code} is a PyTorch tensor, not a NumPy array",
        f"{what} works on NumPy arrays, and {tensor.code} is a tensor of shape {tensor.shape_text}.",
        proposals,
    )


def _from_numpy(scene: Scene, given: Operand) -> Diagnosis:
    if given.framework == "torch":
        proposal = Proposal(f"Use {given.code} as it is", [edits.replace(scene.site, given.expr)])
    else:
        proposal = Proposal("Convert it with `torch.tensor`", [edits.rename_call(scene.site, "tensor")])
    what = "already a tensor" if given.framework == "torch" else f"a {given.type_name}"
    return Diagnosis(
        f"`from_numpy` needs a NumPy array, but {given.code} is {what}",
        "`torch.from_numpy` shares an array's memory, so it takes nothing else.",
        [proposal],
    )
