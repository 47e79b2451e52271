"""Explains tensor errors in notebooks, and offers checked fixes. Start with `%load_ext tensorscope`."""

from __future__ import annotations

from typing import Any

__version__ = "0.1.0"


def load_ipython_extension(shell: Any) -> None:
    from tensorscope.shell import extension

    extension.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from tensorscope.shell import extension

    extension.unload(shell)
