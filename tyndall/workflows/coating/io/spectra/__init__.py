"""Measured spectra, as spectrophotometers export them."""
