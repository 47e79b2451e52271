"""Losses and their labels."""
