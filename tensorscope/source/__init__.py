"""Cells, spans, edits and origins: everything that is known from source text alone."""
