"""pandas tables on their way to arrays and tensors."""
