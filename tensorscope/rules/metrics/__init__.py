"""Metrics and logging: scikit-learn, TorchMetrics and Lightning."""
