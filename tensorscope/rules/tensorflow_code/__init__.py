"""TensorFlow's own tensors and functions."""
