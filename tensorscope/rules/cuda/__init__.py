"""Running out of GPU memory, and asserts on the GPU."""
