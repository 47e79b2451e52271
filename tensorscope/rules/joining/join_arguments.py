"""`cat` or `stack` is not given a list of tensors.

Separate arguments and generators are put into a list. Python numbers become a tensor directly, and NumPy arrays are
converted one by one. A tensor that is already joined, and a list that was never filled, are explained.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT, TORCH
from tensorscope.wording import code


def diagnose(scene: Scene) -> Diagnosis | None:
    given = scene.operation.arguments.get("tensors")
    if scene.operation.kind not in ("concat", "stack") or given is None or given.site is None:
        return None
    name = code(scene.operation.name)
    separate = [operand for operand in scene.operation.operands if operand.is_tensor and operand.site]
    if given.is_tensor and len(separate) > 1:
        merged = [edits.replace(given.site, f"[{', '.join(operand.expr for operand in separate)}]")]
        merged += [edits.drop_argument(scene.site, at) for at in range(1, len(separate))]
        return Diagnosis(
            f"{name} takes one list of tensors, not separate arguments",
            f"Its second argument is the axis to join along, so {separate[1].code} was read as an axis.",
            [Proposal("Put the tensors in a list", merged)],
            confidence=75,
        )
    if scene.operation.library != "torch" and not (given.is_sequence and not given.members):
        return None
    if isinstance(given.site.node, ast.GeneratorExp) or given.type_name in ("generator", "map", "dict_values", "deque"):
        return Diagnosis(
            f"{name} takes a list or tuple, and {given.code} is neither",
            "A generator, a view of a dict or any other collection must be turned into a list first.",
            [Proposal("Make it a list", [_as_list(given)])],
        )
    if given.is_tensor:
        cause = f"{given.code} has shape {given.shape_text}. If it was a list, an earlier line or run has already joined it."
        return Diagnosis(f"{name} takes a list of tensors, but {given.code} is a single tensor", cause, confidence=35)
    return _members(scene, name, given) if given.is_sequence else None


def _as_list(given: Operand) -> edits.Edit:
    site = given.site
    if site is None or not isinstance(site.node, ast.GeneratorExp):
        return edits.wrap(site, f"list({IT})")
    shares_brackets = site.parent is not None and site.parent.end == site.end
    listed = f"[{site.text[1:-1]}]"
    return edits.replace(site, f"({listed})" if shares_brackets else listed)


def _members(scene: Scene, name: str, given: Operand) -> Diagnosis | None:
    members = given.members
    if not members:
        made = given.site and scene.origins.source(given.site)
        where = f" It was created in {made.where}." if made and made != given.site else ""
        cause = f"Nothing was added to it: the loop that fills it ran no rounds, or its condition never held.{where}"
        return Diagnosis(f"{given.code} is an empty list, so {name} has nothing to join", cause, confidence=40)
    odd = next((member for member in members if member.framework != "torch"), None)
    if odd is None or not odd.known:
        return None
    proposals = []
    if all(type(member.value) in (int, float, bool) for member in members):
        direct = edits.replace(scene.site, f"{TORCH}.tensor({given.expr})")
        proposals = [Proposal(f"Make a tensor of {given.code} directly", [direct])]
    elif odd.is_tensor or (odd.is_sequence and odd.plain):
        strangers = [member for member in members if member.framework != "torch"]
        each = [edits.wrap(given.site, f"[{TORCH}.as_tensor(member) for member in {IT}]")]
        written = [edits.wrap(member.site, f"{TORCH}.as_tensor({IT})") for member in strangers]
        proposals = [Proposal("Convert the members to tensors", written if odd.site else each)]
    return Diagnosis(
        f"{name} joins tensors, but {odd.code} is of type {code(odd.type_name)}",
        f"Every member of {given.code} must already be a PyTorch tensor; {name} converts nothing.",
        proposals,
        confidence=48 if proposals else 30,
    )
