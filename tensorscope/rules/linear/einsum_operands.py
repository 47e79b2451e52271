"""An `einsum` equation does not describe its operands.

Either a letter stands for two different sizes, or an operand has another number of axes than letters. The fix
exchanges two letters of one operand if exactly one such exchange fits, or adds a letter for a batch axis.
"""

from __future__ import annotations

import itertools
import string
from collections.abc import Iterator, Sequence

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import counted


def diagnose(scene: Scene) -> Diagnosis | None:
    operands = scene.operation.operands if scene.operation.name == "einsum" else []
    equation = operands[0].plain if operands else None
    if type(equation) is not str or "..." in equation:
        return None
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    tensors = [it for operand in operands[1:] for it in operand.members or [operand] if it.is_tensor]
    if len(terms) != len(tensors):
        return None
    odd = next(((term, it) for term, it in zip(terms, tensors, strict=True) if len(term) != it.ndim), None)
    if odd:
        term, tensor = odd
        headline = f"`einsum` has {counted(len(term), 'letter')} for {tensor.code}, which has {tensor.ndim} axes"
        cause = f"Each axis needs its own letter, and `{term}` does not describe shape {tensor.shape_text}."
        options = list(_batched(terms, output, tensors)) if arrow else []
    elif clash := _clash(terms, tensors):
        letter, (first, size), (second, other) = clash
        headline = f"The `einsum` letter `{letter}` is {size} in {first.code} but {other} in {second.code}"
        described = (f"`{term}` is {it.shape_text}" for term, it in zip(terms, tensors, strict=True))
        cause = f"Axes with the same letter must have the same size. Here {' and '.join(described)}."
        options = [(changed, output) for changed in _exchanged(terms) if not _clash(changed, tensors)]
    else:
        return None
    proposals = []
    if len(options) == 1 and (site := operands[0].site):
        corrected = f"{(', ' if ', ' in equation else ',').join(options[0][0])}"
        corrected += (" -> " if " ->" in equation else arrow) + options[0][1]
        written = scene.origins.source(site)
        quote = written.text[0] if written.text[0] in "'\"" else '"'
        proposals.append(Proposal(f"Use the equation `{corrected}`", [edits.replace(site, quote + corrected + quote)]))
    return Diagnosis(headline, cause, proposals, tensors)


def _clash(
    terms: Sequence[str], tensors: Sequence[Operand]
) -> tuple[str, tuple[Operand, int], tuple[Operand, int]] | None:
    seen: dict[str, tuple[Operand, int]] = {}
    for term, tensor in zip(terms, tensors, strict=True):
        for letter, size in zip(term, tensor.shape, strict=True):
            if size > 1 and seen.setdefault(letter, (tensor, size))[1] != size:
                return letter, seen[letter], (tensor, size)
    return None


def _exchanged(terms: Sequence[str]) -> Iterator[list[str]]:
    for at, term in enumerate(terms):
        for first, second in itertools.combinations(term, 2):
            yield [*terms[:at], term.translate(str.maketrans(first + second, second + first)), *terms[at + 1 :]]


def _batched(terms: Sequence[str], output: str, tensors: Sequence[Operand]) -> Iterator[tuple[list[str], str]]:
    extra = [tensor.ndim - len(term) for term, tensor in zip(terms, tensors, strict=True)]
    letter = next(letter for letter in f"bn{string.ascii_letters}" if letter not in "".join(terms))
    changed = [letter * more + term for term, more in zip(terms, extra, strict=True)]
    if set(extra) <= {0, 1} and not _clash(changed, tensors):
        yield changed, letter + output
