"""What `%%tscope` records while a cell runs."""
