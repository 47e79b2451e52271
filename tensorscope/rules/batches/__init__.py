"""Short batches and single samples."""
