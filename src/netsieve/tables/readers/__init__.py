"""Parses each supported file format into a `Table`."""
