"""Reads input files into one typed table. Within netsieve, it depends only on `common`."""
