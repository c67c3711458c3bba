"""Recipes that several tests share."""

SHARES = ["reflectance", "absorptance", "transmittance"]


def paint(thickness_um=100, host=1.49, step_um=0.06, **particles):
    pigment = {"material": "TiO2/Siefke", "diameter_um": 0.3, "volume_fraction": 0.2} | particles
    pigment = {key: value for key, value in pigment.items() if value is not None}
    return {
        "wavelengths": {"step_um": step_um},
        "layers": [{"thickness_um": thickness_um, "host": host, "particles": [pigment]}],
    }
