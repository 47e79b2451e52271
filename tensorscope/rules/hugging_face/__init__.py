"""Hugging Face tokenizers, models and `Trainer`."""
