"""A note: a training loop takes its batches from a `DataLoader` that does not shuffle."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorscope.scene.trace import Remark, Trace


def inspect(trace: Trace) -> Iterator[Remark]:
    for line in (line for line in trace.lines if line.name == "backward" and line.rounds > 1):
        loop = line.site.enclosing(ast.For)
        if loop is None or not isinstance(loop.node, ast.For):
            continue
        loader = next(
            (site for site in trace.origins.trail(loop.at(loop.node.iter)) if site.called == "DataLoader"), None
        )
        if loader is None or loader.argument(3, "sampler") or loader.argument(4, "batch_sampler"):
            continue
        shuffle = loader.argument(2, "shuffle")
        if shuffle is None or shuffle.literal is False:
            yield Remark("The training loader does not shuffle, so every epoch sees the same batches in order.", loader)
