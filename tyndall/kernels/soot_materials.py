"""What soot in the air is made of: the defaults that the soot and SP2 workflows share."""

# Ambient black carbon, from the complex scattering amplitudes of single particles (Moteki et al.
# 2023). With it a fresh aggregate absorbs 7.4 m2/g at 550 nm, where Bond and Bergstrom (2006)
# gather 7.5 +- 1.2 m2/g from measurements.
SOOT_INDEX = 1.95 + 0.96j

# A clear coating, as of sulphate or of most organic matter.
COATING_INDEX = 1.5 + 0j

# Soot without voids (Bond and Bergstrom 2006).
SOOT_DENSITY_G_PER_CM3 = 1.8
