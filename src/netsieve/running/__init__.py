"""Execution of work items on local cores or a Dask cluster, with a journal for resuming."""
