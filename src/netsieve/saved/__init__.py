"""model.json: its schema, its migrations, and predicting from it without Numba or scikit-learn."""
