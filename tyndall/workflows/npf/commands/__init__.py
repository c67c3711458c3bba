"""One module for each `tyndall npf` command, with the Python call that does the same."""
