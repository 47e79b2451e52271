"""Axes and indexing."""
