"""Interpreting the notebook's source on copies, with only pure library code allowed to run."""
