"""Recipes that several tests share."""

from typer.testing import CliRunner

from tyndall.cli import app
from tyndall.workflows.coating.io.recipes import load
from tyndall.workflows.coating.science.medium import stack_and_properties

SHARES = ["reflectance", "absorptance", "transmittance"]
# By volume fraction, for 345 nm silica in water at 685 nm. By E. M. Furst's group, github.com/emfurst/DWS-interactions.
SILICA_TRANSPORT_LENGTHS_UM = {0.065: 230, 0.067: 225, 0.069: 216, 0.072: 215, 0.075: 205, 0.135: 130}


def paint(thickness_um=100, host=1.49, step_um=0.06, **particles):
    pigment = {"material": "TiO2/Siefke", "diameter_um": 0.3, "volume_fraction": 0.2} | particles
    pigment = {key: value for key, value in pigment.items() if value is not None}
    return {
        "wavelengths": {"step_um": step_um},
        "layers": [{"thickness_um": thickness_um, "host": host, "particles": [pigment]}],
    }


def mixture(*spheres, **recipe):
    particles = [{"material": n, "diameter_um": d, "volume_fraction": f} for n, d, f in spheres]
    return {"layers": [{"thickness_um": 100, "host": 1.49, "particles": particles}], **recipe}


def reduced(found):
    return (found["mu_s_per_um"] * (1 - found["g"])).item()


def command(*arguments):
    """What a `tyndall` command prints, when run in this process."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def properties(recipe, wavelength_um):
    """n, mu_a, mu_s and g of the top layer, without the work of transport."""
    draft = load(recipe).only
    layers = stack_and_properties(draft.recipe(), draft.inputs, wavelength_um)[1]
    return {name: values[:, 0] for name, values in layers.items()}
