"""TorchMetrics: the metrics that need nothing but their arguments. Others download models or start processes."""

from __future__ import annotations

import types
from typing import Any

import torchmetrics

from tensorscope.frameworks.adapter import Adapter, Meter, Unknowable, signatures
from tensorscope.introspect import MISSING, instance_dict, is_a, module_name, short_name

_PURE_MODULES = tuple(
    f"torchmetrics.{part}"
    for part in """classification regression functional.classification functional.regression metric aggregation
    collections utilities.data utilities.enums""".split()
)
_CLOSURES = ("update", "compute", "_update_signature")


class TorchmetricsAdapter(Adapter):
    libraries = ("torchmetrics",)
    operations = signatures(("metric", "Metric MetricCollection", "preds target"))

    def allows(self, thing: Any) -> bool:
        return module_name(thing).startswith(_PURE_MODULES) and not short_name(thing).endswith("plot")

    def copy(self, value: Any, meter: Meter) -> Any:
        """A metric stores `update` and `compute` as closures over itself, so a copy needs its own."""
        if type(value) is types.FunctionType and value.__globals__.get("__name__") == "torchmetrics.metric":
            if "self" in value.__code__.co_freevars:
                raise Unknowable
            return MISSING
        if not is_a(value, torchmetrics.Metric):
            return MISSING
        kind = meter.admit(type(value))
        if not is_a(kind, type):
            raise Unknowable
        state = {name: meter.admit(part) for name, part in instance_dict(value).items() if name not in _CLOSURES}
        copied = object.__new__(kind)
        copied.__setstate__({**state, "_to_sync": False, "dist_sync_on_step": False})
        return copied


ADAPTER = TorchmetricsAdapter()
