"""Terminal output. Progress goes to stderr, and results to stdout."""
