"""Plotting, and handing tensors to NumPy."""
