"""Physics on arrays. Needs only NumPy, SciPy and numba, reads no data files and prints nothing."""
