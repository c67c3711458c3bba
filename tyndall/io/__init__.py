"""The files that users bring and get: tables, dates, settings and results."""
