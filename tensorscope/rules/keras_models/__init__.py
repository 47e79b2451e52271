"""Keras models: their inputs, layers, labels and losses."""
