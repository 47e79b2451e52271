"""The input of scikit-learn estimators."""
