"""The single-particle soot photometer: its signals, the leading-edge fit, optics and heating."""
