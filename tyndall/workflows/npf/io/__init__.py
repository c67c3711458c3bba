"""Readers of size distributions, one module a format, and of the lists that label days."""
