"""`mm`, `bmm`, `mv` or `dot` is given tensors with another number of axes than it takes.

If the sizes fit, the fix calls `matmul`, which takes any number of axes.
"""

from __future__ import annotations

from tensorscope.rules.linear._product import fits, operands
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
    # A batch of vectors with as many rows as columns also passes for one shared matrix.
    is_ambiguous = name == "bmm" and {left.ndim, right.ndim} == {2, 3} and left.shape[0] == right.shape[0]
    return Diagnosis(
        f"`{name}` takes {takes}, but got shapes {left.shape_text} and {right.shape_text}",
        f"The inner sizes of {left.code} and {right.code} agree, so only their numbers of axes are in the way. "
        "`matmul` takes any number of dimensions, and repeats the product over the leading ones.",
        [] if is_ambiguous else [Proposal("Use `matmul`", [edits.rename_call(scene.site, "matmul")])],
        confidence=60,
    )
