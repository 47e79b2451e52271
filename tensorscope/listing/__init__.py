"""Reports on values that the user asks to see: one tensor, a structure of them, or the notebook's."""
