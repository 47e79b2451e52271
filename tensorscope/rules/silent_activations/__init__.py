"""Activations that do not suit the loss."""
