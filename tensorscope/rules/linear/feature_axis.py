"""The features that a Linear layer expects are not on the last axis of its input.

One value per sample needs a column, (N, 1), and not a vector. Data stored as features by samples needs
transposing, which is offered only where the labels, an earlier run or a stray transposition say so.
"""

from __future__ import annotations

import ast

from tensorscope.rules.linear._feed import Feed, conv_axes
from tensorscope.rules.linear._misfit import Misfit
from tensorscope.rules.reshaping._steps import REORDERS
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    misfit = Misfit.of(scene)
    if misfit is None:
        return None
    feed, given, expected = misfit.feed, misfit.given, misfit.expected
    cause = (
        f"{feed.subject.code} has shape {given.shape_text}, and a Linear layer reads the last axis as the features. "
    )
    step = feed.step(*REORDERS)
    if step and step.before.shape[-1:] == (expected,) and step.leads_to(given):
        cause += f"They were there until {step.call.code} moved them in {step.call.where}."
        proposals = [Proposal(f"Remove the `{step.call.called}`", [step.removed()])]
    elif expected == 1 and feed.is_data and (given.ndim == 1 or _is_row_of_samples(feed)):
        cause += f"Its {given.size} values look like {given.size} samples of one feature: a column, ({given.size}, 1)."
        as_column = f"{edits.IT}.{'unsqueeze(-1)' if given.ndim == 1 else 'reshape(-1, 1)'}"
        proposals = feed.at_layer(
            "Make the input a column", lambda it, one: edits.wrap(None if one else it.site, as_column)
        )
    elif given.ndim == 2 and given.shape[0] == expected and feed.is_data and _samples_are_columns(feed):
        cause += f"Its {expected} features are on the first axis, with one sample in each column."
        proposals = feed.at_layer(
            "Transpose the input", lambda it, one: edits.IMPOSSIBLE if one else it.rewrite("transpose")
        )
    elif given.ndim == 3 and given.shape[1] == expected and (conv_axes(feed.producer) or feed.is_data):
        cause += (
            f"The {expected} that it expects is on axis 1. Swapping the last two axes gives one result per position, "
            "and pooling over the last axis gives one per sample."
        )
        swap = given.rewrite("swap_axes", first=1, second=2)
        proposals = [Proposal(f"Move the features of {given.code} to the last axis", [swap])] if feed.is_data else []
    else:
        return None
    return Diagnosis(misfit.headline, cause, proposals, [feed.entry], {given: [given.ndim - 1]}, confidence=65)


def _lengths_nearby(feed: Feed) -> set[int]:
    """The lengths of the other tensors that the calling code names, such as the labels."""
    names = [site for site in feed.model_call.scope.find(ast.Name) if site.text not in feed.entry.expr.split(".")]
    others = (feed.scene.probe.describe(feed.scene.probe.look_up(site), site.text) for site in names)
    return {other.shape[0] for other in others if other.shape and other.shape != feed.given.shape}


def _is_row_of_samples(feed: Feed) -> bool:
    return feed.given.ndim == 2 and feed.given.shape[0] == 1 and _samples_are_columns(feed)


def _samples_are_columns(feed: Feed) -> bool:
    rows, columns = feed.given.shape
    lengths = _lengths_nearby(feed)
    if rows in lengths or columns in lengths:
        return rows not in lengths
    return feed.proven is not None or not any(site.called == "DataLoader" for site in feed.trail)
