"""One module for each `tyndall sp2` command, with the Python call that does the same."""
