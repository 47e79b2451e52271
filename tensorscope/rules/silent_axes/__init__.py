"""Axes that are mixed up without an error."""
