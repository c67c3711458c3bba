"""Rows in memory or in Dask: blocks, batches, scaling and scores."""
