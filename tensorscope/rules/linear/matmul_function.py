"""`mm`, `bmm`, `mv` or `dot` is given tensors with another number of axes than it takes.

If the sizes fit, the fix calls `matmul`, which takes any number of axes.
"""

from __future__ import annotations

from tensorscope.rules.linear._product import as_matrices, fits, operands
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits

_TAKES = {
    "dot": ((1, 1), "two vectors"),
    "mv": ((2, 1), "a matrix and a vector"),
    "mm": ((2, 2), "two matrices"),
    "bmm": ((3, 3), "two batches of matrices, with 3 axes each"),
}


def diagnose(scene: Scene) -> Diagnosis | None:
    pair, name = operands(scene), scene.operation.name
    if pair is None or name not in _TAKES or pair[0].framework != "torch":
        return None
    (left, right), (ranks, takes) = pair, _TAKES[name]
    if (left.ndim, right.ndim) == ranks or not fits(left.shape, right.shape):
        return None
    hint = "`matmul` takes any number of dimensions, and repeats the product over the leading ones."
    proposals = [Proposal("Use `matmul`", [edits.rename_call(scene.site, "matmul")])]
    if name == "bmm":
        hint, proposals = as_matrices(scene, left, right) or (hint, proposals)
    return Diagnosis(
        f"`{name}` takes {takes}, but got shapes {left.shape_text} and {right.shape_text}",
        f"The inner sizes of {left.code} and {right.code} agree, so only their numbers of axes are in the way. {hint}",
        proposals,
        confidence=60,
    )
