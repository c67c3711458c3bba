"""One folder a method, and what they share: the job file, its stages, tables and reports."""
