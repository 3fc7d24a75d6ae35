"""Assigns each column its role in a study, and builds the `StudyTable`."""
