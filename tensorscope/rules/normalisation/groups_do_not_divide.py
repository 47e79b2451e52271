"""GroupNorm or a convolution is created with a number of groups that does not divide its channels.

If GroupNorm's two numbers were given in the wrong order, the fix swaps them. Otherwise the message lists the numbers
of groups that would work, and leaves the choice open.
"""

from __future__ import annotations

import math

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import counted, listed


def diagnose(scene: Scene) -> Diagnosis | None:
    if scene.call.name.startswith("Conv") and scene.says("divisible by groups"):
        return _convolution(scene)
    if scene.call.name != "GroupNorm" or scene.layers or not scene.says("divisible"):
        return None
    first, second = scene.site.argument(0, "num_groups"), scene.site.argument(1, "num_channels")
    groups, channels = (scene.probe.evaluate(site).plain if site else None for site in (first, second))
    if not first or not second or type(groups) is not int or type(channels) is not int or channels < 1:
        return None
    swap = Proposal(
        "Give the groups first, then the channels",
        [edits.replace(first, second.text), edits.replace(second, first.text)],
        reason="The two numbers may be in the wrong order.",
    )
    # 32 groups is the usual default, and a narrow layer with it is no sign of a swap.
    is_swapped = groups % channels == 0 and (groups != 32 or "group" in second.text.lower())
    named_right = "group" in first.text.lower() or scene.site.argument(None, "num_groups")
    return Diagnosis(
        f"GroupNorm cannot split {counted(channels, 'channel')} into {groups} equal groups",
        f"The number of groups must divide the number of channels. For {channels} it can be {_divisors(channels)}.",
        [swap] if is_swapped and not named_right else [],
    )


def _convolution(scene: Scene) -> Diagnosis | None:
    sites = (scene.site.argument(*place) for place in ((0, "in_channels"), (1, "out_channels"), (None, "groups")))
    taken, given, groups = (scene.probe.evaluate(site).plain if site else None for site in sites)
    if type(taken) is not int or type(given) is not int or type(groups) is not int:
        return None
    return Diagnosis(
        f"{scene.call.name} cannot split {taken} input and {given} output channels into {groups} equal groups",
        f"The number of groups must divide both. Here it can be {_divisors(math.gcd(taken, given))}.",
    )


def _divisors(channels: int) -> str:
    return listed((size for size in range(1, min(channels, 64) + 1) if channels % size == 0), most=8, last="or")
