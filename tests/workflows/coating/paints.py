"""Recipes that several tests share."""

from typer.testing import CliRunner

from tyndall.cli import app
from tyndall.workflows.coating.io.recipes import load
from tyndall.workflows.coating.science.medium import stack_and_properties

SHARES = ["reflectance", "absorptance", "transmittance"]


def paint(thickness_um=100, host=1.49, step_um=0.06, **particles):
    pigment = {"material": "TiO2/Siefke", "diameter_um": 0.3, "volume_fraction": 0.2} | particles
    pigment = {key: value for key, value in pigment.items() if value is not None}
    return {
        "wavelengths": {"step_um": step_um},
        "layers": [{"thickness_um": thickness_um, "host": host, "particles": [pigment]}],
    }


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
