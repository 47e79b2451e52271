"""Attention and its masks."""
