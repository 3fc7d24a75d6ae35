"""Summarises the results of work items by arm, feature and subject."""
