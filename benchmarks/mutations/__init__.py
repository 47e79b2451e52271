"""Correct notebooks, broken as people break them, to measure how often the first fix is right."""
