"""Rows in memory or in Dask: blocks, batches and scores."""
