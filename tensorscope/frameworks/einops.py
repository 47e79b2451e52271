"""einops."""

from __future__ import annotations

from typing import Any

from tensorscope.frameworks.adapter import Adapter, signatures
from tensorscope.introspect import module_name

_PURE_MODULES = ("einops.einops", "einops.packing", "einops.parsing", "einops.layers")


class EinopsAdapter(Adapter):
    libraries = ("einops",)
    operations = signatures(
        ("pattern", "rearrange repeat Rearrange Reduce", "input pattern"),
        ("pattern", "reduce", "input pattern reduction"),
    )

    def allows(self, thing: Any) -> bool:
        return module_name(thing).startswith(_PURE_MODULES)


ADAPTER = EinopsAdapter()
