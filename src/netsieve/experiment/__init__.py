"""Study planning, execution and analysis, and external validation of a saved model."""
