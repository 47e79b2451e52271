"""Lightning under its older name."""

from tensorscope.frameworks.lightning import ADAPTER

__all__ = ["ADAPTER"]
