"""A note: `model.forward(x)` is called in place of `model(x)`, which skips the model's hooks."""

from __future__ import annotations

from collections.abc import Iterator

from tensorscope.introspect import instance_dict
from tensorscope.scene.trace import Remark, Trace
from tensorscope.wording import code


def inspect(trace: Trace) -> Iterator[Remark]:
    for step in trace.named("forward"):
        owner = step.site.receiver
        model = trace.given(step, 0).value
        is_layer = "_forward_hooks" in instance_dict(model)
        if is_layer and owner and owner.called != "super":
            yield Remark(
                f"{step.site.code} skips the model's hooks. The usual call is {code(owner.text + '(...)')}.", step.site
            )
