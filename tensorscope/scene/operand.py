"""One value that takes part in an operation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tensorscope.introspect import MISSING, is_a, short_name
from tensorscope.report import Seen, Stats
from tensorscope.source import edits
from tensorscope.source.site import Site
from tensorscope.wording import code, shape_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tensorscope.scene.probe import Probe


@dataclass(frozen=True)
class Facts:
    """What is known of a tensor without reading its values. A size that is not fixed is -1."""

    framework: str
    shape: tuple[int, ...]
    dtype: str
    device: str | None = "cpu"
    requires_grad: bool = False
    contiguous: bool = True
    nbytes: int | None = None


class Shaped:
    """What follows from a tensor's facts. Anything else has no axes and no dtype."""

    facts: Facts | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.facts.shape if self.facts else ()

    @property
    def shape_text(self) -> str:
        return shape_text([size if size >= 0 else None for size in self.shape])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> str:
        return self.facts.dtype if self.facts else ""

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def is_integer(self) -> bool:
        return self.dtype.startswith(("int", "uint"))


@dataclass(eq=False)
class Operand(Shaped):
    """`site` is where the user wrote it, if they did. `value` is MISSING when unknown, and must only be read."""

    expr: str
    value: Any
    seen: Seen
    facts: Facts | None
    site: Site | None
    probe: Probe

    @property
    def code(self) -> str:
        """Its name for a message."""
        return self.expr if self.expr.startswith("the ") else code(self.expr)

    @property
    def known(self) -> bool:
        return self.value is not MISSING

    @property
    def is_tensor(self) -> bool:
        return self.facts is not None

    @property
    def is_sequence(self) -> bool:
        return is_a(self.value, (list, tuple))

    @property
    def type_name(self) -> str:
        return short_name(type(self.value))

    @property
    def plain(self) -> Any:
        """The value if it is a Python number, string, or a short tuple or list of them. Otherwise None."""
        simple = (bool, int, float, str)
        if type(self.value) in simple:
            return self.value
        members = [member.value for member in self.members] if self.is_sequence else [None]
        return tuple(members) if all(type(member) in simple for member in members) else None

    @property
    def framework(self) -> str:
        return self.facts.framework if self.facts else ""

    @property
    def device(self) -> str | None:
        return self.facts.device if self.facts else None

    @property
    def requires_grad(self) -> bool:
        return bool(self.facts and self.facts.requires_grad)

    @cached_property
    def stats(self) -> Stats | None:
        return self.probe.stats(self)

    @cached_property
    def array(self) -> NDArray[Any] | None:
        """The values, read-only. None if they cannot be read or are too many."""
        return self.probe.array(self)

    @cached_property
    def members(self) -> list[Operand]:
        """The items of a list or tuple, or the values of a dict, up to a limit."""
        return self.probe.members(self)

    @cached_property
    def trail(self) -> list[Site]:
        """The expressions that the value came from, nearest first."""
        return self.probe.origins.trail(self.site) if self.site else []

    def spell(self, idiom: str, **settings: object) -> str | None:
        """An edit template in this operand's own framework: `spell("add_axis", axis=1)`."""
        return self.probe.spell(self.framework, idiom, **settings)

    def rewrite(self, idiom: str, at: Site | None = None, **settings: object) -> edits.Edit:
        """Apply an idiom where this operand is written, or `at` an expression that it came from."""
        template = self.spell(idiom, **settings)
        return edits.wrap(at or self.site, template) if template else edits.IMPOSSIBLE
