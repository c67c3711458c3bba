"""A job whose database grows in rounds. `hpc.grown` stores them, and `workflows.growth` has the settings."""
