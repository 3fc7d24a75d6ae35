"""The HTML report and its figures. This package formats stored results and computes no statistics."""
