"""Embeddings and position tables."""
