"""One module for each `tyndall soot` command, with the Python call that does the same."""
