"""Members of different sizes."""
