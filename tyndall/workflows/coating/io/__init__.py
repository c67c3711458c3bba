"""Readers and writers of the files that are particular to `coating`."""
