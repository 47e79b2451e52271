"""einops patterns."""
