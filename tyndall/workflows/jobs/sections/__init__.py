"""The sections that the job machinery adds to the report of every workflow."""
