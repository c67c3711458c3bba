"""One module for each `tyndall coating` command, with the Python call that does the same."""
