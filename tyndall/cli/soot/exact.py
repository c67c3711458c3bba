"""Commands that make aggregates and solve them."""

from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli import values
from tyndall.cli.console import progress_bars
from tyndall.cli.indices import index_or_table
from tyndall.cli.options import Output, Plot, Wavelengths

app = typer.Typer()

_MONOMERS = typer.Option("--monomers", "-n", help="The number of spheres.")
_DIMENSION = typer.Option("--fractal-dimension", "--df", help="From about 1.5 (open) to 2.9 (compact).")
_COATING = typer.Option(help="The shell's share of each monomer's volume.")
_CORE = typer.Option(help="The radius of a monomer's soot core. The default is 15.")
_PREFACTOR = typer.Option(help="Of the fractal law. The default is 1.2.")
Method = Annotated[str | None, typer.Option(help="cluster-cluster (the default up to Df 2.3) or particle-cluster.")]
Seed = Annotated[int, typer.Option(help="Fixes the random aggregate.")]
Layout = Annotated[str | None, typer.Option(help="The position file's columns: mstm4, mstm3 or fracval.")]
Indices = Annotated[
    str, typer.Option(help="ambient (1.95+0.96i in a clear coating of 1.5) or paper. Both hold for 350-1100 nm.")
]
CoreIndex = Annotated[
    str | None, typer.Option(help="Your own for the soot: such as 1.95+0.79i, or a table of wavelength_nm, n and k.")
]
ShellIndex = Annotated[str | None, typer.Option(help="Likewise, for the coating.")]


@app.command()
def aggregate(
    monomers: Annotated[int, _MONOMERS],
    fractal_dimension: Annotated[float, _DIMENSION],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=".pos for MSTM, .dat for FracVAL, or .csv, .nc or .zarr.")
    ] = None,
    plot: Plot = None,
    coating_percent: Annotated[float, _COATING] = 0.0,
    core_radius_nm: Annotated[float, _CORE] = 15.0,
    prefactor: Annotated[float, _PREFACTOR] = 1.2,
    method: Method = None,
    seed: Seed = 0,
    layout: Layout = None,
    wavelength_nm: Annotated[float | None, typer.Option(help="Put the indices at this into an MSTM file.")] = None,
    indices: Indices = "ambient",
) -> None:
    """Make a random fractal aggregate, as positions in nm and a picture."""
    from tyndall.workflows import soot

    made = soot.aggregate(
        monomers,
        fractal_dimension,
        coating_percent=coating_percent,
        core_radius_nm=core_radius_nm,
        prefactor=prefactor,
        method=method,
        seed=seed,
        output=output,
        layout=layout,
        wavelength_nm=wavelength_nm,
        indices=indices,
        plot=plot,
    )
    print(f"{monomers:,} spheres of radius {made['radius_nm'][0]:.4g} nm, by {made.method} growth with seed {seed}.")
    print(f"Rg is {made.gyration_radius_nm:.5g} nm, and the fractal law's is {made.law_radius_nm:.5g} nm.")


@app.command()
def solve(
    positions: Annotated[Path | None, typer.Argument(help="An MSTM or FracVAL position file.")] = None,
    wavelength_nm: Wavelengths = "467,530,660",
    monomers: Annotated[int | None, _MONOMERS] = None,
    fractal_dimension: Annotated[float | None, _DIMENSION] = None,
    coating_percent: Annotated[float | None, _COATING] = None,
    realisations: Annotated[int, typer.Option(help="How many random aggregates to average over.")] = 1,
    compare: Annotated[bool, typer.Option("--compare", help="Add core-shell Mie and Rayleigh-Debye-Gans.")] = False,
    angles_deg: Annotated[str | None, typer.Option(help="Add the scattering matrix at these, such as 0:180:5.")] = None,
    output: Output = None,
    plot: Plot = None,
    indices: Indices = "ambient",
    m_core: CoreIndex = None,
    m_shell: ShellIndex = None,
    core_radius_nm: Annotated[float | None, _CORE] = None,
    prefactor: Annotated[float | None, _PREFACTOR] = None,
    method: Method = None,
    seed: Seed = 0,
    unit_nm: Annotated[
        float | None, typer.Option(help="The position file's unit of length, if it is not 1 nm.")
    ] = None,
    layout: Layout = None,
    order: Annotated[int | None, typer.Option(help="A fixed multipole order, instead of converging.")] = None,
    magnetic_order: Annotated[int | None, typer.Option(help="By default the same as --order.")] = None,
    tolerance: Annotated[float, typer.Option(help="The relative error allowed in absorption.")] = 0.01,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Exact optics in random orientation, of a position file or of random aggregates."""
    from tyndall.workflows import soot

    with progress_bars() as progress:
        found = soot.solve(
            positions,
            values.numbers(wavelength_nm),
            monomers=monomers,
            fractal_dimension=fractal_dimension,
            coating_percent=coating_percent,
            core_radius_nm=core_radius_nm,
            prefactor=prefactor,
            method=method,
            realisations=realisations,
            seed=seed,
            unit_nm=unit_nm,
            layout=layout,
            indices=indices,
            m_core=index_or_table(m_core),
            m_shell=index_or_table(m_shell),
            compare=compare,
            output=output,
            plot=plot,
            progress=progress,
            order=order,
            magnetic_order=magnetic_order,
            tolerance=tolerance,
            device=device,
            angles_deg=values.numbers(angles_deg) if angles_deg else None,
        )
    names = ["q_abs", "q_sca", "g", "ssa", "mac_m2_per_g", *(["q_back", "depolarisation"] if angles_deg else [])]
    rows = {"T-matrix": "{}"} | ({"  spread": "{}_std"} if realisations > 1 else {})
    rows |= {"core-shell Mie": "mie_{}", "RDG": "rdg_{}"} if compare else {}
    print(f"{'nm':>6}{'':17}" + "".join(f"{name:>15}" for name in names))
    for wavelength in found["wavelength_nm"].values:
        here = found.sel(wavelength_nm=wavelength)
        for label, form in rows.items():
            cells = (f"{here[key].item():15.5g}" for name in names if (key := form.format(name)) in here)
            print(f"{wavelength:6g}  {label:15}" + "".join(cells))
    if "shell_k" in found and found["shell_k"].any():
        shares = (found["mac_coating_m2_per_g"] / found["mac_m2_per_g"]).values
        print(f"The coating's own share of that absorption: {', '.join(f'{share:.1%}' for share in shares)}.")
    print(f"Soot index: {found.soot_index}. Shell index: {found.shell_index}.")
    print(f"Efficiencies are over pi r^2, with r = {found.volume_radius_nm:.5g} nm.", end=" ")
    print(f"Order {order}, not converged." if order else f"Converged: q_abs within {found['error'].max():.2%}.")
    if "method" in found.attrs:
        print(f"{realisations} of {monomers:,} spheres, by {found.method} growth from seed {seed}.")
