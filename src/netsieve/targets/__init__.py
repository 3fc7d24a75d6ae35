"""Target types and their metrics. scikit-learn is imported lazily, so that `predict` does not load it."""
