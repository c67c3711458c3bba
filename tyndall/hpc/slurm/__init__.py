"""Slurm: its commands, batch scripts, and Dask workers in batch jobs."""
