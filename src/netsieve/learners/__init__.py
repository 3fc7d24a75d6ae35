"""Models that are fitted to preprocessed inputs: the built-in networks, or any scikit-learn estimator."""
