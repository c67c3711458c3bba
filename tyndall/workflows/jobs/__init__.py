"""The machinery of a job: its file, its stages, and the checks that guard what it has stored."""
