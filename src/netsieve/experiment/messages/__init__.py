"""Formats a study's verdict, comparisons and findings as sentences."""
