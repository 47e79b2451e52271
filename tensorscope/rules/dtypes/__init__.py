"""Number types, and arrays against tensors."""
