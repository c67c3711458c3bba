"""One module for each `tyndall regimes` command, with the Python call that does the same."""
