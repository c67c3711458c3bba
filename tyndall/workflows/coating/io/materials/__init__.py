"""Refractive indices by wavelength: a number, an n,k file, or a page of the refractiveindex.info database."""
